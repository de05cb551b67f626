"""Rules that run the updater."""

# For target_compatible_with. Only with bzlmod does the text of a label start with @@.
# buildifier: disable=canonical-repository
ONLY_WITH_BZLMOD = [] if str(Label("//:BUILD")).startswith("@@") else ["@platforms//:incompatible"]

_SCRIPT = """\
#!/usr/bin/env bash
set -euo pipefail
runfiles=$PWD
export RUNFILES_DIR=${{RUNFILES_DIR:-$(dirname "$runfiles")}}
{path}cd {folder}
unset BUILD_WORKING_DIRECTORY
command=({command})
if ! command -v "${{command[0]}}" >/dev/null; then
  echo "${{command[0]}} is not on PATH. Add the module hermetic_updater, install it, or set updater in [tool.updater.bazel]." >&2
  exit 3
fi
IFS= pattern={pattern}
exec "${{command[@]}}" {arguments} $pattern "$@"
"""

_INHERITED = [
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "HTTPS_PROXY",
    "LD_LIBRARY_PATH",
    "NO_PROXY",
    "PATH",
    "SSL_CERT_FILE",
    "UPDATER_INDEX_URL",
    "UPDATER_PYTHON",
    "XDG_CACHE_HOME",
    "https_proxy",
    "no_proxy",
]

_VERSION_FLAG = "@rules_python//python/config_settings:python_version"

_PythonInfo = provider("An interpreter from a toolchain.", fields = ["interpreter", "version"])

def _with_version_impl(settings, attr):
    return {_VERSION_FLAG: attr.version or settings[_VERSION_FLAG]}

_with_version = transition(implementation = _with_version_impl, inputs = [_VERSION_FLAG], outputs = [_VERSION_FLAG])

def _updater_python_impl(ctx):
    runtime = ctx.toolchains["@rules_python//python:toolchain_type"].py3_runtime
    info = runtime.interpreter_version_info
    version = "3.{}{}".format(info.minor, "t" if "t" in runtime.abi_flags else "") if info.minor else None
    return [
        _PythonInfo(interpreter = runtime.interpreter, version = version),
        DefaultInfo(runfiles = ctx.runfiles([runtime.interpreter] if runtime.interpreter else [], transitive_files = runtime.files)),
    ]

updater_python = rule(
    implementation = _updater_python_impl,
    doc = "A Python of the project's, for the updater to find on PATH.",
    attrs = {
        "version": attr.string(doc = "If empty, it is the one that the build has selected."),
        "_allowlist_function_transition": attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist"),
    },
    cfg = _with_version,
    toolchains = ["@rules_python//python:toolchain_type"],
)

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _runfile(file):
    return '"$runfiles"/' + _quote(file.short_path)

def _add_to_path(interpreter):
    """A venv outlives the runfiles, so this names the folder that the toolchain really is in."""
    return 'export PATH="$(dirname "$(readlink -f %s)"):$PATH"\n' % _runfile(interpreter) if interpreter else ""

def _folder(ctx):
    if ctx.attr.workspace:
        return '"$runfiles"/' + _quote("/".join(ctx.files.workspace[0].short_path.split("/")[:2]))
    up = "../" * len(ctx.label.package.split("/"))
    return '"$(dirname "$(readlink -f %s)")"/%s' % (_runfile(ctx.file.anchor), up)

def _updater_impl(ctx):
    wheels = [file for file in ctx.files.wheel if file.extension == "whl"]
    runfiles = ctx.runfiles(files = ctx.files.anchor + ctx.files.workspace + wheels)
    command = [_quote(word) for word in ctx.attr.command]
    if ctx.attr.tool:
        command = [_runfile(ctx.executable.tool)]
        runfiles = runfiles.merge(ctx.runfiles([ctx.executable.tool]))
        runfiles = runfiles.merge(ctx.attr.tool[DefaultInfo].default_runfiles)
    arguments = [_quote(word) for word in ctx.attr.arguments] + [_runfile(file) for file in wheels]
    pythons = ctx.attr.other_pythons + ([ctx.attr.python] if ctx.attr.python else [])
    runfiles = runfiles.merge_all([python[DefaultInfo].default_runfiles for python in pythons])
    if ctx.attr.python and ctx.attr.python[_PythonInfo].version:
        arguments.append("--python=" + ctx.attr.python[_PythonInfo].version)
    if ctx.attr.wheel or ctx.attr.wheel_pattern:
        arguments.append('${XML_OUTPUT_FILE:+"--junit=$XML_OUTPUT_FILE"}')
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, is_executable = True, content = _SCRIPT.format(
        arguments = " ".join(arguments),
        command = " ".join(command),
        folder = _folder(ctx),
        path = "".join([_add_to_path(python[_PythonInfo].interpreter) for python in pythons]),
        pattern = _quote(ctx.attr.wheel_pattern),
    ))
    return [DefaultInfo(executable = script, runfiles = runfiles)]

def _updater_test_impl(ctx):
    return _updater_impl(ctx) + [RunEnvironmentInfo(inherited_environment = _INHERITED)]

_ATTRS = {
    "anchor": attr.label(doc = "A source file here, whose link leads to the workspace.", allow_single_file = True),
    "arguments": attr.string_list(),
    "command": attr.string_list(doc = "The updater, as a command to run in the workspace's root."),
    "other_pythons": attr.label_list(doc = "Pythons to put on PATH.", providers = [_PythonInfo]),
    "python": attr.label(doc = "A Python to put on PATH, and to name with --python.", providers = [_PythonInfo]),
    "tool": attr.label(doc = "The updater, as a target.", allow_files = True, cfg = "target", executable = True),
    "wheel": attr.label(doc = "The wheel to test.", allow_files = True),
    "wheel_pattern": attr.string(doc = "The wheels to test, as a pattern for paths in the workspace."),
    "workspace": attr.label(doc = "A repository of files to run among, in place of the anchor's workspace."),
}

updater_binary = rule(implementation = _updater_impl, attrs = _ATTRS, executable = True)

updater_test = rule(implementation = _updater_test_impl, attrs = _ATTRS, test = True)
