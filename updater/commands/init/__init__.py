"""`updater init`: starting a project, or adopting one. `plan.plan_init` runs these stages in turn.

1. `readers` collect what the project's files state, each fact with its file and line.
2. `sets`, `conflicts`, `settings` and `indexes` turn the facts into a `draft`. Where they disagree, Bazel's win.
3. `platform_support` and `dry_run` try the draft against the index, and stop `init` if a pin would be lost.
4. `bazel` works out which of the project's Bazel calls the generated files can replace.
"""
