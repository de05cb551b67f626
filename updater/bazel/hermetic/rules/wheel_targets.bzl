"""The targets of one unpacked wheel."""

load(":package_targets.bzl", "if_venv", "package_targets")

def _placed_files_impl(ctx):
    files = []
    for source, path in ctx.attr.paths.items():
        files.append(ctx.actions.declare_file(path))
        ctx.actions.symlink(output = files[-1], target_file = source.files.to_list()[0])
    return [DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))]

_placed_files = rule(
    implementation = _placed_files_impl,
    doc = "Gives files the paths that they need in the runfiles, and cannot have in the repository.",
    attrs = {"paths": attr.label_keyed_string_dict(allow_files = True)},
)

def _place(name, sources):
    """Returns the labels that give these files, each of which is a key with its source as the value."""
    if not sources:
        return []
    _placed_files(name = name, paths = {source: path for path, source in sources.items()})
    return [":" + name]

def _shared_inits_impl(ctx):
    files = [ctx.actions.declare_file(folder + "/__init__.py") for folder in ctx.attr.folders]
    for file in files:
        ctx.actions.expand_template(template = ctx.file._template, output = file)
    return [DefaultInfo(files = depset(files))]

# These must be outputs, and copies. Where a runfiles tree had a link and now needs an empty __init__.py, as when
# venvs_site_packages is turned on, Bazel empties the file that the link leads to.
_shared_inits = rule(
    implementation = _shared_inits_impl,
    doc = "An __init__.py for each of some packages that other wheels may have a part of.",
    attrs = {
        "folders": attr.string_list(),
        "_template": attr.label(default = Label(":shared_init.py"), allow_single_file = True),
    },
)

def _is_library(path):
    name = path.rpartition("/")[2]
    return name.endswith(".so") or ".so." in name

def _is_nvidia_file(path):
    is_named_library = _is_library(path) and path.rpartition("/")[2].startswith("lib")
    return (path.startswith("site-packages/nvidia/") or is_named_library) and "/include/" not in path

# buildifier: disable=unnamed-macro
def wheel_targets(file, dist_info, imports, namespaces, unusable):
    """Declares the targets of the wheel that is unpacked in this repository.

    Args:
      file: the attribute of `locked_file`.
      dist_info: its .dist-info folder.
      imports: its folders for sys.path.
      namespaces: the folders of its packages that have no __init__.py. Outside a venv, each needs one.
      unusable: patterns for the files that Bazel cannot have.
    """
    excluded = ["site-packages/" + pattern + below for pattern in file["settings"].get("exclude", []) for below in ["", "/**"]]
    left_out = unusable + ["**/__pycache__/**"] + excluded + ["build_files/" + pattern for pattern in excluded]

    def glob(*patterns):
        return native.glob(patterns, left_out, allow_empty = True)

    files = glob("site-packages/**")
    metadata = [path for path in files if path.startswith(dist_info + "/")]
    build_files = _place("_build_files", {path[len("build_files/"):-len("/content")]: path for path in glob("build_files/**")})

    # Each Python script has a second version, for a venv.
    scripts = {path.removeprefix("venv/"): path for path in glob("venv/bin/**")}
    other_data = [path for path in glob("bin/**", "data/**", "include/**") if path not in scripts]
    native.filegroup(name = "_whl_file", srcs = [file["filename"]])
    native.filegroup(name = "dist_info", srcs = metadata)
    native.filegroup(name = "data", srcs = other_data + if_venv(file, _place("_venv_scripts", scripts), scripts.keys()))
    native.filegroup(name = "extracted_whl_files", srcs = files + build_files + [":data"])

    namespaces = [folder for folder in namespaces if any([path.startswith(folder + "/") for path in files])]
    if namespaces:
        _shared_inits(name = "_shared_inits", folders = namespaces)
    code = [path for path in files if not path.startswith(dist_info + "/")]
    sources = [path for path in code if path.endswith(".py")]
    resources = [path for path in code if not path.endswith(".py")]
    contents = {
        # rules_python takes the last METADATA for the package's own, and a wheel may have those of vendored ones.
        "data": resources + build_files + [":data"] + if_venv(file, [], glob("updater_startup/*.py")) + metadata,
        "imports": if_venv(file, imports[:1], imports),
        "srcs": sources + if_venv(file, [], [":_shared_inits"] if namespaces else []),
    }
    if file["flags"]["has_stubs"]:
        contents["pyi_srcs"] = [path for path in resources if path.endswith(".pyi")]
    if file["flags"]["has_venvs"]:
        contents["experimental_venvs_site_packages"] = Label("@rules_python//python/config_settings:venvs_site_packages")
    package_targets("pkg", file, contents)

    nvidia_files = [path for path in resources if _is_nvidia_file(path)] if file["name"].startswith("nvidia-") else []
    native.filegroup(name = "_nvidia_files", srcs = nvidia_files)
    native.filegroup(name = "_shared_libraries", srcs = [path for path in resources if _is_library(path)])
