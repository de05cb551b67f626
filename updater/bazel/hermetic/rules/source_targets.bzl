"""Building a source archive, as an action whose inputs are the archive, its locked tools and an interpreter."""

load("@rules_python//python:py_library.bzl", "py_library")
load(":hub_targets.bzl", "condition")

_TOOLCHAIN = Label("@rules_python//python:toolchain_type")
_DIST_INFO_FILES = ["METADATA", "RECORD", "WHEEL", "entry_points.txt"]

_InterpreterInfo = provider("A Python that runs where the action does.", fields = ["files", "path"])

def _interpreter_impl(ctx):
    runtime = ctx.toolchains[_TOOLCHAIN].py3_runtime
    if runtime.interpreter:
        return [_InterpreterInfo(path = runtime.interpreter.path, files = depset([runtime.interpreter], transitive = [runtime.files]))]
    return [_InterpreterInfo(path = runtime.interpreter_path, files = depset())]

_interpreter = rule(implementation = _interpreter_impl, toolchains = [_TOOLCHAIN])

def _built_wheel_impl(ctx):
    interpreter = ctx.attr.interpreter[_InterpreterInfo]
    folders = {name: ctx.actions.declare_directory(name) for name in ["site-packages", "dist", "prefix"]}
    dist_info = [ctx.actions.declare_file("dist-info/" + name) for name in _DIST_INFO_FILES]
    job = dict(
        json.decode(ctx.attr.backend),
        archive = ctx.file.archive.path,
        dist_info = [file.path for file in dist_info],
        output = folders["dist"].dirname,
        patch_strip = ctx.attr.patch_strip,
        patches = [patch.path for patch in ctx.files.patches],
        target = ctx.attr.target[config_common.FeatureFlagInfo].value,
        tools = [tool.path for tool in ctx.files.tools],
    )
    ctx.actions.run(
        executable = interpreter.path,
        arguments = ["-I", "-B", ctx.file._script.path, json.encode(job)],
        inputs = depset([ctx.file._script, ctx.file.archive] + ctx.files.tools + ctx.files.patches, transitive = [interpreter.files]),
        outputs = folders.values() + dist_info,
        execution_requirements = {"block-network": "1"},
        mnemonic = "BuildWheel",
        progress_message = "Building a wheel from " + ctx.file.archive.basename,
        # A compiled package needs the host's compiler.
        use_default_shell_env = True,
    )
    installed = [folders["site-packages"], folders["prefix"]]
    return [
        DefaultInfo(files = depset(installed), runfiles = ctx.runfiles(installed)),
        OutputGroupInfo(data = [folders["prefix"]], dist_info = dist_info, whl = [folders["dist"]]),
    ]

_built_wheel = rule(
    implementation = _built_wheel_impl,
    attrs = {
        "archive": attr.label(allow_single_file = True),
        "backend": attr.string(doc = "How to call the build backend, as JSON."),
        "interpreter": attr.label(cfg = "exec"),
        "patch_strip": attr.int(),
        "patches": attr.label_list(allow_files = True),
        "target": attr.label(),
        "tools": attr.label(cfg = "exec"),
        "_script": attr.label(default = Label(":build_wheel.py"), allow_single_file = True),
    },
)

# buildifier: disable=unnamed-macro
def source_targets(archive, build, imports, patches, patch_strip):
    """Declares the targets that an unpacked wheel has, for a wheel that is yet to be built.

    Args:
      archive: the label of the source archive.
      build: its table in `builds`, with the tools as labels.
      imports: its folders for sys.path.
      patches: the patches to apply to the built wheel.
      patch_strip: the number in patch's -p option.
    """
    tools = {condition(target): labels for target, labels in build["tools"].items()}
    tools_by_target = {}
    for number, (target, labels) in enumerate(tools.items()):
        # The tools run on the host. If the host has no lock, those of the target are tried.
        tools_by_target[target] = "tools_{}".format(number)
        native.filegroup(name = tools_by_target[target], srcs = select(tools | {"//conditions:default": labels}))

    _interpreter(name = "interpreter")
    _built_wheel(
        name = "extracted_whl_files",
        archive = archive,
        backend = json.encode({key: value for key, value in build.items() if key != "tools"}),
        interpreter = ":interpreter",
        patch_strip = patch_strip,
        patches = patches,
        target = "//:current_target",
        tools = select(
            tools_by_target or {"//:never": None},
            no_match_error = "{} has no build tools for this Python and platform".format(build["package"]),
        ),
    )
    for name in ["data", "dist_info", "whl"]:
        native.filegroup(name = name, srcs = [":extracted_whl_files"], output_group = name)
    py_library(
        name = "pkg",
        srcs = ["updater_startup/sitecustomize.py"],
        data = [":extracted_whl_files"],
        imports = imports,
    )
    native.filegroup(name = "shared_libraries")
    native.filegroup(name = "nvidia_files")
