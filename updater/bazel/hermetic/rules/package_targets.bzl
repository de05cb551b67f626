"""What the repositories of wheels and of source archives have in common: the links to other packages."""

load("@rules_python//python:py_library.bzl", "py_library")
load(":hub_targets.bzl", "condition")
load(":nvidia.bzl", "nvidia_links")
load(":plan.bzl", "EVERY_TARGET", "folder")

def if_venv(file, value, otherwise):
    """Returns a select on whether binaries get one site-packages for all wheels, by venvs_site_packages=yes."""
    return select({"@{}//:uses_venv".format(file["hub"]): value, "//conditions:default": otherwise})

def by_target(file, values, no_match_error = ""):
    """Returns a select with a value for each target of the file's hub."""
    branches = {"@" + file["hub"] + condition(target): value for target, value in values.items()}
    return select(branches or {"@{}//:never".format(file["hub"]): None}, no_match_error = no_match_error)

def _linked(file, key, name):
    """Returns the targets of this name in the packages that one of the file's lists of links has."""
    labels = {
        target: ["@{}//{}:{}".format(file["hub"], folder(package), name) for package in links.get(key, [])]
        for target, links in file["links"].items()
    }
    return labels[EVERY_TARGET] if EVERY_TARGET in labels else by_target(file, labels)

def _has_links(file, key):
    return any([key in links for links in file["links"].values()])

def package_tags(file):
    """Returns the tags by which tools tell the package that a target belongs to."""
    return ["pypi_name=" + file["name"], "pypi_version=" + file["version"]]

def package_targets(name, file, contents):
    """Declares a package's library with its dependencies, `_no_deps` without them, and `whl`.

    Args:
      name: the name of the library.
      file: the attribute of `locked_file`.
      contents: the arguments of py_library that give it the package's own files.
    """
    deps = _linked(file, "deps", "pkg")
    if _has_links(file, "cycle"):
        py_library(name = "_no_deps", tags = package_tags(file), **contents)
        deps = [":_no_deps"] + _linked(file, "cycle", "_no_deps") + deps

        # These make them this target's own files too, for a genrule or a type checker.
        contents = {key: contents[key] for key in ["pyi_srcs", "srcs"] if key in contents}
    if _has_links(file, "nvidia"):
        nvidia_links(
            name = "_nvidia_links",
            providers = _linked(file, "nvidia", "_nvidia_files"),
            users = _linked(file, "closure", "_shared_libraries"),
        )
        contents = contents | {"data": if_venv(file, [], [":_nvidia_links"]) + contents.get("data", [])}
    py_library(name = name, deps = deps, tags = package_tags(file), **contents)
    native.filegroup(
        name = "whl",
        srcs = [":_whl_file"],
        data = _linked(file, "cycle", "_whl_file") + _linked(file, "deps", "whl"),
    )
