"""Reading hand-written Bazel files, without running Bazel."""
