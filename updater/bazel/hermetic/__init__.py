"""Hubs in which every wheel is a Bazel download, with no pip and no index."""
