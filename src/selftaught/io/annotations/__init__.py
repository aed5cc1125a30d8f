"""Labels in the formats of other tools, and the rows of our own tables."""
