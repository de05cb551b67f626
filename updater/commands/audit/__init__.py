"""`updater audit`: looking up the pins in the OSV vulnerability database."""
