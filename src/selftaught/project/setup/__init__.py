"""Making and upgrading a project, and choosing its settings."""
