"""Reading hand-written Bazel files, without running Bazel.

`scanner.Scanner` runs Starlark over its constants and collects the calls that a `calls.Query` asks for.
`downloads.find_downloads` is the query behind `updater archive verify`; `updater init` has its own.
"""
