"""From the files that people have to arrays. `source.open_source` is the way in."""
