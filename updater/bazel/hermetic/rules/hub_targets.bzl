"""The targets of a hub. Each selects among wheels by the lock's target, such as 3.12/linux-x86_64."""

load("@rules_python//python:py_library.bzl", "py_library")
load(":nvidia.bzl", "nvidia_links")

_DEFAULT = "//conditions:default"
_PYTHON_SETTINGS = "@rules_python//python/config_settings:"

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

def condition(target):
    """Returns the label of the config_setting that matches a target."""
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
    native.filegroup(name = "no_files")
    py_library(name = "no_library")

def hub_package(name, choices, aliases):
    """Declares the targets of one locked package.

    Args:
      name: the package's name in the hub, such as typing_extensions.
      choices: for each target on which the package is locked, a dictionary with these keys:
        wheel: the Bazel package of its unpacked wheel.
        cycle: those of the wheels that it is in a dependency cycle with.
        deps: the hub's packages that it, or any member of that cycle, depends on.
        nvidia: the wheels of NVIDIA's among all that it leads to.
        closure: if there are such, all wheels that it leads to.
      aliases: the targets of its build content that the hub has too.
    """
    error = "{} is not locked for this Python and platform, only for {}. Change python or platforms in [tool.updater], or the build's flags.".format(
        name,
        ", ".join(choices) or "other Pythons",
    )

    def choose(values):
        # A select needs a branch, even in a WORKSPACE build of a Python that does not have the package.
        branches = {condition(locked): value for locked, value in values.items()}
        return select(branches or {"//:never": None}, no_match_error = error)

    def labels(target, *keys):
        """Returns a select of the targets with this name, in the packages that these keys list."""
        branches = {}
        for locked, choice in choices.items():
            packages = []
            for key in keys:
                packages += [choice[key]] if key == "wheel" else choice[key]
            branches[locked] = ["{}:{}".format(package, target) for package in packages]
        return choose(branches)

    data = []
    if any([choice["nvidia"] for choice in choices.values()]):
        data.append(":nvidia_links")
        nvidia_links(
            name = "nvidia_links",
            providers = labels("nvidia_files", "nvidia"),
            users = labels("shared_libraries", "closure"),
        )
    py_library(name = "pkg", deps = labels("pkg", "wheel", "cycle", "deps"), data = data)
    native.filegroup(name = "whl", srcs = labels("whl", "wheel"), data = labels("whl", "cycle", "deps"))
    for target in ["data", "dist_info", "extracted_whl_files"] + aliases:
        actual = {locked: "{}:{}".format(choice["wheel"], target) for locked, choice in choices.items()}
        native.alias(name = target, actual = choose(actual))
    if not native.existing_rule(name):
        native.alias(name = name, actual = ":pkg")

    # all_requirements and its like name these for a package that only some targets have.
    for target, otherwise in [("pkg", "//:no_library"), ("whl", "//:no_files"), ("data", "//:no_files")]:
        actual = {condition(locked): target for locked in choices}
        actual[_DEFAULT] = otherwise
        native.alias(name = target + "_if_locked", actual = select(actual))
