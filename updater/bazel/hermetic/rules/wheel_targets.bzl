"""The targets of one unpacked wheel, without its dependencies. The hub adds those."""

load("@rules_python//python:py_library.bzl", "py_library")

# buildifier: disable=unnamed-macro
def wheel_targets(filename, imports, exclude):
    """Declares the targets of the wheel that is unpacked in this package.

    Args:
      filename: the wheel's file name.
      imports: its folders for sys.path.
      exclude: patterns for files to leave out.
    """

    def files(patterns, but_not = []):
        return native.glob(patterns, exclude + ["**/__pycache__/**"] + but_not, allow_empty = True)

    package, version = filename.split("-")[:2]
    native.filegroup(name = "file", srcs = [filename])
    native.filegroup(name = "whl", srcs = [filename])
    native.filegroup(name = "dist_info", srcs = files(["site-packages/*.dist-info/**"]))
    native.filegroup(name = "data", srcs = files(["bin/**", "data/**", "include/**"]))
    native.filegroup(name = "extracted_whl_files", srcs = files(["site-packages/**"]) + [":data"])
    py_library(
        name = "pkg",
        srcs = files(["site-packages/**/*.py", "updater_startup/*.py"]),
        data = files(["site-packages/**"], but_not = ["**/*.py"]) + [":data"],
        imports = imports,
        tags = ["pypi_name=" + package, "pypi_version=" + version],
    )

    # nvidia.bzl uses these two.
    native.filegroup(name = "shared_libraries", srcs = files(["site-packages/**/*.so", "site-packages/**/*.so.*"]))
    native.filegroup(
        name = "nvidia_files",
        srcs = files(
            ["site-packages/nvidia/**", "site-packages/**/lib*.so", "site-packages/**/lib*.so.*"],
            but_not = ["**/*.py", "**/include/**"],
        ),
    )
