"""Writing and reading Bazel files. No I/O."""
