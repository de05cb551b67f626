"""`updater add` and `updater remove`: one change to the inputs, the locks and the Bazel files."""
