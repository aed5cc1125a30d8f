"""Using a trained model: its file, its answers, and whether the pictures have changed."""
