"""A data set's images, stored once by id, and divided into training and test sets."""
