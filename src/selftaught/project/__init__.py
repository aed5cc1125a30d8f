"""A project folder: all that knows of DVC and Git."""
