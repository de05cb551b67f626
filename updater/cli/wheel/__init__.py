"""The command line of `wheel test`, `wheelhouse` and `matrix`, and their reports."""
