"""A lockfile manager for Python under Bazel."""

__version__ = "0.2.0"
