"""A repository for each locked file and each local wheel. Bazel fetches it only when a build needs it."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "read_netrc", "read_user_netrc", "use_netrc")
load(":build_file.bzl", "escape", "write", "write_package_build_file")
load(":inputs.bzl", "module_root")
load(":unpack.bzl", "add_startup_hook", "unpack_wheel")

# Bazel 7 has a PyInfo of its own, which its native rules need. Later releases do not know that name.
_SOURCE_RULES = """\
load("@rules_python//python:py_info.bzl", RulesPyInfo = "PyInfo")
load("{macros}", "library_with_files", _source_targets = "source_targets")

source_library = library_with_files([RulesPyInfo{builtin}])

def source_targets(**arguments):
    _source_targets(source_library = source_library, **arguments)
"""

def _logins(ctx, urls):
    path = ctx.os.environ.get("NETRC")
    netrc = read_netrc(ctx, path) if path and ctx.path(path).exists else read_user_netrc(ctx)
    return use_netrc(netrc, urls, {})

def _download(ctx, file):
    urls = file.get("urls")
    if "path" in file:
        urls = ["file:///" + escape("{}/{}".format(module_root(ctx), file["path"]), " #?").lstrip("/")]
    if not urls:
        fail("{} has no verified mirror and no origin. To see what to do, run: updater check".format(file["filename"]))
    ctx.download(urls, file["filename"], sha256 = file["sha256"], auth = _logins(ctx, urls))

def _prepare_build(ctx, file):
    """Writes the targets that build a source archive."""
    patches = []
    for label in file["settings"].get("patches", []):
        patches.append("{}.patch".format(len(patches)))
        write(ctx, patches[-1], ctx.read(Label(label)))
    builtin = ", PyInfo" if native.bazel_version.startswith("7.") else ""
    write(ctx, "rules.bzl", _SOURCE_RULES.format(macros = Label(":source_targets.bzl"), builtin = builtin))
    arguments = {"imports": ["site-packages", add_startup_hook(ctx)], "patches": patches}
    write_package_build_file(ctx, file, ":rules.bzl", "source_targets", arguments)

def _locked_file_impl(ctx):
    file = json.decode(ctx.attr.file)
    filename = file["filename"]
    if "local" in file:
        if hasattr(ctx, "watch"):
            ctx.watch(file["local"])
        ctx.symlink(file["local"], filename)
    else:
        _download(ctx, file)

    if "build" in file:
        _prepare_build(ctx, file)
    elif "links" in file:
        layout = unpack_wheel(ctx, filename, file["settings"])
        write_package_build_file(ctx, file, Label(":wheel_targets.bzl"), "wheel_targets", layout)
    else:
        write(ctx, "BUILD.bazel", 'filegroup(name = "_whl_file", srcs = [%r], visibility = ["//visibility:public"])\n' % filename)

    # This lets Bazel share the unpacked files between workspaces.
    return ctx.repo_metadata(reproducible = "local" not in file) if hasattr(ctx, "repo_metadata") else None

locked_file = repository_rule(
    implementation = _locked_file_impl,
    doc = "Downloads one file and checks its hash. A wheel is unpacked, unless it is a build tool.",
    attrs = {
        "file": attr.string(
            doc = "As JSON, what `plan_hub` gives for the file, with its `hub`, its package's `settings`, and FLAGS as `flags`.",
            mandatory = True,
        ),
    },
)
