"""The labelling page: a thin server over `labeling`, and its static files."""
