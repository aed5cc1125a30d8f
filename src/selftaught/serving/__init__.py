"""A model at work: sorting, the folder watcher, the server, and the record of its answers."""
