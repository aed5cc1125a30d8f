"""The `selftaught` command: its arguments, and the commands that print tables."""
