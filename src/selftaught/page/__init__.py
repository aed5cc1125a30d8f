"""The labelling page: a thin server over `advice`, and its static files."""
