"""Explaining why there is no solution, or why a package is not at a newer version."""
