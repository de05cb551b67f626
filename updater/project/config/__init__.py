"""Reading and editing the [tool.updater] table."""
