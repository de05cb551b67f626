"""The files that Bazel downloads for a hermetic hub and its interpreters: their addresses, mirrors and build tools."""
