"""Scripts that run inside the venv under test. They may import only the standard library."""
