"""Which modules of a wheel to import, importing them, and telling a broken module from an optional one."""
