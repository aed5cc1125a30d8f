"""Labels from other tools, and back. Each format is a small function to or from `statements`."""
