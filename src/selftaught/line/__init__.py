"""A model at work: sorting, watching a folder, serving, and the record of it all."""
