"""For a WORKSPACE build, what MODULE.bazel declares. The generated files call this."""

load("@rules_python//python:pip.bzl", "pip_parse")
load("@rules_python//python:repositories.bzl", "python_register_toolchains")
load(":tool.bzl", "PYTHON")

def hermetic_updater_repositories(**toolchain):
    """Declares the tool's Python and its hub. Then call `install_deps` of @hermetic_updater_pypi.

    Args:
      **toolchain: more arguments for python_register_toolchains, such as base_url.
    """
    python_register_toolchains(
        name = "hermetic_updater_python",
        python_version = PYTHON,
        register_toolchains = False,
        **toolchain
    )
    pip_parse(
        name = "hermetic_updater_pypi",
        python_interpreter_target = "@hermetic_updater_python_host//:python",
        requirements_lock = Label("//:lockfiles/requirements_lock_3_11.txt"),
    )
