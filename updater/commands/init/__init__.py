"""`updater init`: starting a project, or adopting one."""
