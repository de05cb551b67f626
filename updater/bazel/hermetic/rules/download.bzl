"""A repository for each locked file. Bazel fetches it only when a build needs it."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "read_netrc", "read_user_netrc", "use_netrc")
load(":unpack.bzl", "unpack_wheel")

def _local_url(ctx):
    # These rules are in bazel/hermetic, two folders below the root of their module.
    root = ctx.path(Label(":BUILD.bazel")).dirname.dirname.dirname
    path = "{}/{}".format(root, ctx.attr.path)
    for character, escape in [("%", "%25"), (" ", "%20"), ("#", "%23"), ("?", "%3F")]:
        path = path.replace(character, escape)
    return "file:///" + path.lstrip("/")

def _logins(ctx, urls):
    path = ctx.os.environ.get("NETRC")
    netrc = read_netrc(ctx, path) if path and ctx.path(path).exists else read_user_netrc(ctx)
    return use_netrc(netrc, urls, {})

def _locked_file_impl(ctx):
    filename = ctx.attr.filename
    urls = [_local_url(ctx)] if ctx.attr.path else ctx.attr.urls
    if not urls:
        fail("{} has no verified mirror and no origin. To see what to do, run: updater check".format(filename))
    ctx.download(urls, filename, sha256 = ctx.attr.sha256, auth = _logins(ctx, urls))
    if ctx.attr.unpack:
        unpack_wheel(ctx, ".", filename, json.decode(ctx.attr.settings))
    else:
        ctx.file("BUILD.bazel", 'filegroup(name = "file", srcs = [%r], visibility = ["//visibility:public"])\n' % filename)

    # This lets Bazel share the unpacked files between workspaces.
    return ctx.repo_metadata(reproducible = True) if hasattr(ctx, "repo_metadata") else None

locked_file = repository_rule(
    implementation = _locked_file_impl,
    doc = "Downloads one file and checks its hash. The target `file` is that file.",
    attrs = {
        "filename": attr.string(mandatory = True),
        "path": attr.string(doc = "For a file in the workspace, its path. It then has no URLs."),
        "settings": attr.string(doc = "The package's build content and patches, as JSON."),
        "sha256": attr.string(mandatory = True),
        "unpack": attr.bool(doc = "Whether it is a wheel of a hub, rather than a source archive or a build tool."),
        "urls": attr.string_list(),
    },
)
