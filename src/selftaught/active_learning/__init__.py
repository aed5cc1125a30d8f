"""Helping a person to label: what to ask next, which labels look wrong, and when to stop."""
