"""Generating the Bazel files from the configuration and the locks."""
