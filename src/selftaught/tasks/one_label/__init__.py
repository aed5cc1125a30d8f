"""Each image has one class."""
