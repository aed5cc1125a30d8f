"""Measuring a classifier, and drawing what was measured."""
