"""Making a project and keeping it current: `init`, `preset` and `upgrade`."""
