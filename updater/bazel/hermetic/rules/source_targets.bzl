"""Building a source archive, as an action whose inputs are the archive, its locked tools and an interpreter."""

load(":hub_targets.bzl", "condition")
load(":package_targets.bzl", "by_target", "package_tags", "package_targets")

_TOOLCHAIN = Label("@rules_python//python:toolchain_type")
_C_TOOLCHAIN = Label("@bazel_tools//tools/cpp:toolchain_type")
_DIST_INFO_FILES = ["METADATA", "RECORD", "WHEEL", "entry_points.txt"]
_DATA_FOLDERS = ["bin", "data", "include"]
_PLATFORM_TAGS = {
    "linux-aarch64": "linux_aarch64",
    "linux-x86_64": "linux_x86_64",
    "macos-arm64": "macosx_11_0_arm64",
    "macos-x86_64": "macosx_10_9_x86_64",
    "windows-arm64": "win_arm64",
    "windows-x86_64": "win_amd64",
}

_HostInfo = provider("The Python and the C compiler that run where the action does.", fields = ["compiler", "files", "python"])

def _host_impl(ctx):
    runtime = ctx.toolchains[_TOOLCHAIN].py3_runtime
    files = [depset([runtime.interpreter]), runtime.files] if runtime.interpreter else []
    compiler = {}
    toolchain = ctx.toolchains[_C_TOOLCHAIN]
    if toolchain:
        cc = getattr(toolchain, "cc", toolchain)
        compiler = {"ar": cc.ar_executable, "cc": cc.compiler_executable, "sysroot": cc.sysroot}
        files.append(cc.all_files)
    python = runtime.interpreter.path if runtime.interpreter else runtime.interpreter_path
    return [_HostInfo(compiler = compiler, files = depset(transitive = files), python = python)]

_host = rule(implementation = _host_impl, toolchains = [_TOOLCHAIN, config_common.toolchain_type(_C_TOOLCHAIN, mandatory = False)])

def wheel_name(name, version, target):
    """Returns the file name of the wheel that is built for a target.

    Bazel must know the name before the build has shown whether the wheel is pure, so it has the target's own tags.

    Args:
      name: the package's name.
      version: its version.
      target: a target such as 3.12/linux-x86_64.

    Returns:
      The file name.
    """
    python, _, platform = target.removesuffix("-musl").partition("/")
    abi = "cp" + python.replace(".", "")
    tags = [abi.removesuffix("t"), abi + ("m" if python == "3.7" else ""), _PLATFORM_TAGS.get(platform, "any")]
    return "-".join([name.replace("-", "_"), version] + tags) + ".whl"

def _built_wheel_impl(ctx):
    host = ctx.attr.host[_HostInfo]
    job = json.decode(ctx.attr.job)
    target = ctx.attr.target[config_common.FeatureFlagInfo].value
    wheel = ctx.actions.declare_file(wheel_name(job["package"], job["version"], target))
    site_packages = ctx.actions.declare_directory("site-packages")
    data = [ctx.actions.declare_directory(name) for name in _DATA_FOLDERS]
    dist_info = [ctx.actions.declare_file("dist-info/" + name) for name in _DIST_INFO_FILES]
    job.update(
        archive = ctx.file.archive.path,
        compiler = host.compiler,
        dist_info = [file.path for file in dist_info],
        patches = [patch.path for patch in ctx.files.patches],
        target = target,
        tools = [tool.path for tool in ctx.files.tools],
        wheel = wheel.path,
    )
    ctx.actions.run(
        executable = host.python,
        arguments = ["-I", "-B", ctx.file._script.path, json.encode(job)],
        inputs = depset([ctx.file._script, ctx.file.archive] + ctx.files.tools + ctx.files.patches, transitive = [host.files]),
        outputs = [wheel, site_packages] + data + dist_info,
        execution_requirements = {"block-network": "1"},
        mnemonic = "BuildWheel",
        progress_message = "Building a wheel from " + ctx.file.archive.basename,
        # A build may run the host's programs, such as make.
        use_default_shell_env = True,
    )
    return [
        DefaultInfo(files = depset([site_packages] + data)),
        OutputGroupInfo(data = data, dist_info = dist_info, site_packages = [site_packages], whl = [wheel]),
    ]

_built_wheel = rule(
    implementation = _built_wheel_impl,
    attrs = {
        "archive": attr.label(allow_single_file = True),
        "host": attr.label(cfg = "exec"),
        "job": attr.string(doc = "The part of build_wheel.py's job that is the same in every configuration, as JSON."),
        "patches": attr.label_list(allow_files = True),
        "target": attr.label(),
        "tools": attr.label(cfg = "exec"),
        "_script": attr.label(default = Label(":build_wheel.py"), allow_single_file = True),
    },
)

def library_with_files(providers):
    """Returns a rule that is like the one library in its `deps`, but has `srcs` as its files.

    A py_library's files are only those that end in .py, and a built package is a folder.

    Args:
      providers: the kinds of PyInfo that this Bazel and rules_python have.

    Returns:
      The rule.
    """

    def implementation(ctx):
        library = ctx.attr.deps[0]
        infos = [library[provider] for provider in {provider: None for provider in providers} if provider in library]
        return infos + [DefaultInfo(files = depset(ctx.files.srcs), runfiles = library[DefaultInfo].default_runfiles)]

    return rule(implementation = implementation, attrs = {"deps": attr.label_list(), "srcs": attr.label_list()})

# buildifier: disable=unnamed-macro
def source_targets(file, imports, patches, source_library):
    """Declares the targets that an unpacked wheel has, for a wheel that is yet to be built.

    Args:
      file: the attribute of `locked_file`.
      imports: its folders for sys.path.
      patches: the patches to apply to the built wheel.
      source_library: the rule that `library_with_files` gave.
    """
    build = file["build"]
    tools = {target: ["@{}//:_whl_file".format(tool) for tool in names] for target, names in build["tools"].items()}
    tools_of_host = {"@" + file["hub"] + condition(target): labels for target, labels in tools.items()}
    tools_by_target = {}
    for target, labels in tools.items():
        # The tools run on the host. If the host has no lock, those of the target are tried.
        tools_by_target[target] = "_tools_{}".format(len(tools_by_target))
        native.filegroup(name = tools_by_target[target], srcs = select(tools_of_host | {"//conditions:default": labels}))

    job = {key: value for key, value in build.items() if key != "tools"} | {
        "exclude": file["settings"].get("exclude", []),
        "package": file["name"],
        "patch_strip": file["settings"].get("patch_strip", 1),
        "version": file["version"],
    }
    _host(name = "_host")
    _built_wheel(
        name = "extracted_whl_files",
        archive = file["filename"],
        host = ":_host",
        job = json.encode(job),
        patches = patches,
        target = "@{}//:current_target".format(file["hub"]),
        tools = by_target(file, tools_by_target, "{} has no build tools for this Python and platform".format(file["name"])),
    )
    groups = {"_site_packages": "site_packages", "_whl_file": "whl", "data": "data", "dist_info": "dist_info"}
    for name, group in groups.items():
        native.filegroup(name = name, srcs = [":extracted_whl_files"], output_group = group)
    if "links" not in file:
        return

    contents = {"data": [":extracted_whl_files", "updater_startup/sitecustomize.py"], "imports": imports}
    if file["flags"]["has_stubs"]:
        contents["pyi_srcs"] = [":_site_packages"]
    package_targets("_library", file, contents)
    source_library(name = "pkg", srcs = [":_site_packages"], deps = [":_library"], tags = package_tags(file))
    native.filegroup(name = "_shared_libraries")
    native.filegroup(name = "_nvidia_files")
