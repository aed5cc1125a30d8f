"""A part passes or is rejected, by what good parts look like."""
