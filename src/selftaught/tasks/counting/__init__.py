"""Counting objects, from a click on each in a few images."""
