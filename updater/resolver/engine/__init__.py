"""Running uv or pip-tools against an index of stand-in releases."""
