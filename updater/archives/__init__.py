"""Pinning, verifying and mirroring the archives that Bazel downloads."""
