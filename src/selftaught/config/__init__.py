"""A project's parameters, and the paths of its files."""
