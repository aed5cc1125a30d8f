"""An image may have any number of classes, or none."""
