"""`updater python`: adding, removing and listing Pythons."""
