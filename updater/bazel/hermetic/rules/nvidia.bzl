"""Letting wheels find NVIDIA's libraries.

A library names the others by a path such as $ORIGIN/../../nvjitlink/lib, which assumes that all wheels share one
site-packages. Under Bazel each has its own, so NVIDIA's files are linked into each of those in the runfiles.
"""

def _site_packages(target):
    """Returns the path of a wheel's site-packages, from the root of the runfiles."""
    return target.label.workspace_name + "/site-packages"

def _files_by_path(target):
    prefix = "../{}/".format(_site_packages(target))
    return {file.short_path.removeprefix(prefix): file for file in target.files.to_list()}

def _nvidia_links_impl(ctx):
    provided = {}
    for provider in ctx.attr.providers:
        for path, file in _files_by_path(provider).items():
            provided[path] = (_site_packages(provider), file)
    links = {}
    for user in ctx.attr.users:
        own = _files_by_path(user)
        if not own:
            continue
        folder = _site_packages(user)
        for path, (home, file) in provided.items():
            if home != folder and path not in own:
                links["{}/{}".format(folder, path)] = file
    return [DefaultInfo(runfiles = ctx.runfiles(root_symlinks = links))]

nvidia_links = rule(
    implementation = _nvidia_links_impl,
    doc = "Runfiles in which each wheel that has a shared library also has NVIDIA's files.",
    attrs = {
        "providers": attr.label_list(doc = "The `_nvidia_files` of NVIDIA's wheels."),
        "users": attr.label_list(doc = "The `_shared_libraries` of all wheels that may load them."),
    },
)
