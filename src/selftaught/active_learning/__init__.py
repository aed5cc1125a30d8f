"""Active learning: which images to label next, which labels look wrong, and when to stop."""
