"""Replacing a project's own calls of rules_python with the generated files, where that loses nothing."""
