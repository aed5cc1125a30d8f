"""A project's tables of labels: reading, changing and importing them without loss."""
