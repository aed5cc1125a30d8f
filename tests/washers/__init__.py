"""Whole projects on drawn washers, with the real backbone."""
