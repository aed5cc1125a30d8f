"""What the seven stages and `selftaught.fit` share. Nothing here knows of DVC or Git."""
