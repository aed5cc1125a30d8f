"""The `selftaught` command."""
