"""Multiclass classification: one label an image. This is the exercise's task."""
