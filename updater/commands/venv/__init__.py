"""`updater venv`: a virtual environment that has exactly the packages of one lock."""
