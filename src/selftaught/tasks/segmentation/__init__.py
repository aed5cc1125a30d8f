"""Segmentation: outlining each class, and measuring it."""
