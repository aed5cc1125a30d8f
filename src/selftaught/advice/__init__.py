"""Helping a person to label: what to ask next, which labels to doubt, and where we stand."""
