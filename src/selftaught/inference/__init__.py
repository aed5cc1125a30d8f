"""Using a trained model: its file, its answers, and sorted folders."""
