"""Reading the files that people have. `source.open_source` is the way in."""
