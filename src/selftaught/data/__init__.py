"""A data set: its images stored once, and a split of their row numbers."""
