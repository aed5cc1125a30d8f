"""The plumbing around the scripts in stages/: their files, progress and reports."""
