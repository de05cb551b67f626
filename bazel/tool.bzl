"""Builds the tool with its own Python, whatever flags the user's build has."""

PYTHON = "3.11"

_FLAGS = "@rules_python//python/config_settings:"

# buildifier: disable=canonical-repository
_IS_BZLMOD = str(Label("//:unused")).startswith("@@")

_SETTINGS = {
    # The default bootstrap needs a python3 on PATH.
    _FLAGS + "bootstrap_impl": "script",
    _FLAGS + "py_freethreaded": "no",
    _FLAGS + "python_version": PYTHON,
    _FLAGS + "venvs_site_packages": "no",
}
_TOOLCHAINS = "//command_line_option:extra_toolchains"

def _own_python_impl(settings, _attr):
    # In a WORKSPACE build the user's toolchain would match whatever the flags say.
    own = [] if _IS_BZLMOD else ["@hermetic_updater_python_toolchains//:all"]
    return _SETTINGS | {_TOOLCHAINS: settings[_TOOLCHAINS] + own}

_own_python = transition(
    implementation = _own_python_impl,
    inputs = [_TOOLCHAINS],
    outputs = _SETTINGS.keys() + [_TOOLCHAINS],
)

def _tool_impl(ctx):
    binary = ctx.attr.binary[0][DefaultInfo]

    # The target's own name is that of the Python package.
    executable = ctx.actions.declare_file("hermetic-updater")
    ctx.actions.symlink(output = executable, target_file = binary.files_to_run.executable, is_executable = True)
    return [DefaultInfo(executable = executable, runfiles = binary.default_runfiles)]

tool = rule(
    implementation = _tool_impl,
    attrs = {"binary": attr.label(cfg = _own_python)},
    executable = True,
)
