"""A data set's images, stored once and known by their content."""
