"""The labelling page: a thin server over `active_learning`, and its static files."""
