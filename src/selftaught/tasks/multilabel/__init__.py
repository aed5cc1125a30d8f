"""Multilabel classification: an image has any number of classes."""
