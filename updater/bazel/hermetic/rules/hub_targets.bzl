"""The targets of a hub. Each selects among wheels by the lock's target, such as 3.12/linux-x86_64."""

load("@rules_python//python:py_library.bzl", "py_library")

_DEFAULT = "//conditions:default"
_PYTHON_SETTINGS = "@rules_python//python/config_settings:"

# The targets of a package's own repository. Those with an underscore are for the repositories of other packages.
_LIBRARIES = ["pkg", "_no_deps"]
_FILEGROUPS = ["data", "dist_info", "extracted_whl_files", "whl", "_nvidia_files", "_shared_libraries", "_whl_file"]

# Every module sees @bazel_tools. To name @platforms, MODULE.bazel would need another bazel_dep.
_PLATFORMS = {
    "@bazel_tools//src/conditions:darwin_arm64": "macos-arm64",
    "@bazel_tools//src/conditions:darwin_x86_64": "macos-x86_64",
    "@bazel_tools//src/conditions:linux_aarch64": "linux-aarch64",
    "@bazel_tools//src/conditions:linux_x86_64": "linux-x86_64",
    "@bazel_tools//src/conditions:windows_arm64": "windows-arm64",
    "@bazel_tools//src/conditions:windows_x64": "windows-x86_64",
    _DEFAULT: "other",
}

def _current_target_impl(ctx):
    python = ctx.attr.python + ("t" if ctx.attr.free_threaded else "")
    is_musl = ctx.attr.musl and ctx.attr.platform.startswith("linux")
    platform = ctx.attr.platform + ("-musl" if is_musl else "")
    return [config_common.FeatureFlagInfo(value = "{}/{}".format(python, platform))]

_current_target = rule(
    implementation = _current_target_impl,
    doc = "Gives the target of this build as a value that a config_setting can match.",
    attrs = {
        "free_threaded": attr.bool(),
        "musl": attr.bool(),
        "platform": attr.string(),
        "python": attr.string(),
    },
)

def _failure_impl(ctx):
    fail(ctx.attr.message)

_failure = rule(
    implementation = _failure_impl,
    doc = "Stops the builds that depend on it, and no others.",
    attrs = {"message": attr.string()},
)

def condition(target):
    """Returns the label of the config_setting that matches a target, within the hub."""
    return "//:is_" + target.replace("/", "_")

def _by_flag(flag, results, otherwise):
    """Returns a select with a result for each value of one of rules_python's flags."""
    branches = {_DEFAULT: otherwise}
    for value, result in results.items():
        name = "{}_is_{}".format(flag, value)
        native.config_setting(name = name, flag_values = {Label(_PYTHON_SETTINGS + flag): value})
        branches[name] = result
    return select(branches)

# buildifier: disable=unnamed-macro
def hub_root(targets, python, flags):
    """Declares a config_setting for each target.

    Args:
      targets: the targets that the hub has locks for.
      python: in a WORKSPACE build, the one Python. Empty if rules_python's flags tell.
      flags: FLAGS in packages.bzl.
    """
    if python:
        version = python.removesuffix("t")
        free_threaded = python.endswith("t")
    else:
        version = _by_flag(flags["version_flag"], flags["versions"], "other")
        free_threaded = flags["has_free_threading"] and _by_flag("py_freethreaded", {"yes": True}, False)
    _current_target(
        name = "current_target",
        python = version,
        free_threaded = free_threaded,
        platform = select(_PLATFORMS),
        musl = flags["has_libc"] and _by_flag("py_linux_libc", {"musl": True}, False),
    )
    for target in targets:
        native.config_setting(name = condition(target).removeprefix("//:"), flag_values = {":current_target": target})
    native.config_setting(name = "never", flag_values = {":current_target": "never"})
    venv_flag = {Label(_PYTHON_SETTINGS + "venvs_site_packages"): "yes"}
    native.config_setting(name = "uses_venv", flag_values = venv_flag if flags["has_venvs"] else {":current_target": "never"})
    native.exports_files(["requirements.bzl"])
    native.filegroup(name = "no_files")
    py_library(name = "no_library")

def _actual(target, choice, name):
    """Returns the label that one of a package's aliases leads to on a target."""
    if "repository" in choice:
        return "@{}//:{}".format(choice["repository"], name)
    if "problem" in choice:
        return ":_problem_" + target.replace("/", "_")
    return choice["label"] if name in _LIBRARIES else "//:no_files"

def hub_package(name, choices, aliases):
    """Declares the aliases of one package.

    Args:
      name: the package's name in the hub, such as typing_extensions.
      choices: what each target takes for it, as `plan_hub` describes.
      aliases: the targets of its build content that the hub has too.
    """
    error = "{} is not locked for this Python and platform, only for {}. Change python or platforms in [tool.updater], or the build's flags.".format(
        name,
        ", ".join(choices) or "other Pythons",
    )
    for target, choice in choices.items():
        if "problem" in choice:
            _failure(name = _actual(target, choice, "pkg").removeprefix(":"), message = choice["problem"], tags = ["manual"])

    for alias in {alias: None for alias in _LIBRARIES + _FILEGROUPS + aliases}:
        branches = {condition(target): _actual(target, choice, alias) for target, choice in choices.items()}
        native.alias(
            name = alias,
            # A select needs a branch, even in a WORKSPACE build of a Python that does not have the package.
            actual = select(branches or {"//:never": "//:no_files"}, no_match_error = error),
            tags = ["manual"] if alias.startswith("_") else [],
        )
    if not native.existing_rule(name):
        native.alias(name = name, actual = ":pkg")

    # all_requirements and its like name these for a package that only some targets have.
    for alias, otherwise in [("pkg", "//:no_library"), ("whl", "//:no_files"), ("data", "//:no_files")]:
        actual = {condition(target): alias for target in choices}
        actual[_DEFAULT] = otherwise
        native.alias(name = alias + "_if_locked", actual = select(actual))
