"""Small helpers that every part of the library uses."""
