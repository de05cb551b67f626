"""`updater build`."""
