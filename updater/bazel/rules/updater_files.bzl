"""Gathers the files that a wheel test needs."""

def _updater_files_impl(ctx):
    root = ctx.path(Label("//bazel:updater_repositories.bzl")).dirname.dirname
    pending, files = list(ctx.attr.paths), []

    # Starlark has no recursion, so each round goes one folder deeper.
    for _ in range(32):
        folders = [path for path in pending if root.get_child(path).is_dir]
        files += [path for path in pending if path not in folders and root.get_child(path).exists]
        pending = [
            (folder + "/" + child.basename).removeprefix("./")
            for folder in folders
            for child in root.get_child(folder).readdir()
            if child.basename not in ["BUILD", "BUILD.bazel", "__pycache__"]
            if not child.basename.startswith((".", "bazel-"))
        ]
    files = sorted(depset(files).to_list())
    for path in files:
        ctx.symlink(root.get_child(path), path)
    ctx.file("BUILD.bazel", 'filegroup(name = "files", srcs = %r, visibility = ["//visibility:public"])\n' % files)

updater_files = repository_rule(
    implementation = _updater_files_impl,
    doc = "Gathers what a wheel test reads, from any package, so that the test can run on another host.",
    attrs = {"paths": attr.string_list(doc = "Files and folders, relative to the workspace.")},
    local = True,
)
