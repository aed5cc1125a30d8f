"""The user's images, their labels and groups, and the split into training and test sets."""
