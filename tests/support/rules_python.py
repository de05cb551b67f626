"""A stand-in for rules_python, with the real names of what generated files call.

A hub of pip.parse is a copy of each lock that it was given, as @HUB//:VERSION.txt, and an empty library for each pin.
py_binary and py_test do run, always on the interpreter of the tests, whichever Python the build selects.
With venvs_site_packages=yes, the files of the libraries that ask for it are linked into one folder, `venv`.
"""

import os
import sys

_HUB = r"""
PIP_ATTRS = {
    "download_only": attr.bool(),
    "envsubst": attr.string_list(),
    "experimental_requirement_cycles": attr.string_list_dict(),
    "extra_pip_args": attr.string_list(),
    "requirements_by_platform": attr.label_keyed_string_dict(),
    "requirements_lock": attr.label(),
}

_PACKAGE = '''
load("@rules_python//python:defs.bzl", "py_library")
[py_library(name = name, visibility = ["//visibility:public"]) for name in %r]
'''

def read_lock(ctx, given):
    return ctx.read(given.requirements_lock or given.requirements_by_platform.keys()[0])

def _fill(ctx, locks):
    for version, text in locks.items():
        ctx.file(version + ".txt", text)
        for line in text.splitlines():
            if line[:1].isalpha():
                name = line.split("==")[0].split("[")[0].replace("-", "_")
                targets = [name, "pkg", "whl", "data", "dist_info", "extracted_whl_files"]
                ctx.file(name + "/BUILD", _PACKAGE % targets)
    ctx.file("BUILD", 'exports_files(glob(["*.txt"]))')
    ctx.file("requirements.bzl", "all_requirements, all_data_requirements, all_whl_requirements = [], [], []\ndef install_deps():\n    pass\n")

hub = repository_rule(lambda ctx: _fill(ctx, ctx.attr.locks), attrs = {"locks": attr.string_dict()})
pip_parse = repository_rule(
    lambda ctx: _fill(ctx, {"selected": read_lock(ctx, ctx.attr)}),
    attrs = PIP_ATTRS | {"python_interpreter_target": attr.label(mandatory = True)},
)
"""

_PIP = """
load("//python:pip.bzl", "PIP_ATTRS", "hub", "read_lock")

def _pip(ctx):
    hubs = {}
    for tag in [tag for module in ctx.modules for tag in module.tags.parse]:
        if tag.python_version in hubs.setdefault(tag.hub_name, {}):
            fail("a hub takes each version once")
        hubs[tag.hub_name][tag.python_version] = read_lock(ctx, tag)
    for name, locks in hubs.items():
        hub(name = name, locks = locks)

pip = module_extension(_pip, tag_classes = {"parse": tag_class(PIP_ATTRS | {
    "experimental_index_url_overrides": attr.string_dict(),
    "hub_name": attr.string(mandatory = True),
    "python_version": attr.string(mandatory = True),
    "simpleapi_skip": attr.string_list(),
    "target_platforms": attr.string_list(),
})})
"""

_PYTHON = """
def _default(ctx):
    ctx.file("BUILD")
    ctx.file("version.bzl", "VERSION = %r" % ctx.attr.version)

default = repository_rule(_default, attrs = {"version": attr.string()})

def _python(ctx):
    versions = [tag.python_version for tag in ctx.modules[0].tags.defaults]
    default(name = "default_python", version = "".join(versions))

python = module_extension(_python, tag_classes = {
    "defaults": tag_class({"python_version": attr.string()}),
    "toolchain": tag_class({
        "ignore_root_user_error": attr.bool(),
        "is_default": attr.bool(),
        "python_version": attr.string(mandatory = True),
    }),
})
"""

_REPOSITORIES = """
load("//python/extensions:python.bzl", "default")

def py_repositories():
    default(name = "default_python")

def _host(ctx):
    ctx.file("python", ctx.attr.version)
    ctx.file("BUILD", 'exports_files(["python"])')

host = repository_rule(_host, attrs = {"version": attr.string()})

def python_register_toolchains(name, python_version, ignore_root_user_error = False, register_toolchains = True):
    host(name = name + "_host", version = python_version)
    host(name = name + "_toolchains", version = python_version)
    if register_toolchains:
        native.register_toolchains("@rules_python//python:toolchain")
"""

_RULES = r"""
load("//python/config_settings:flag.bzl", "Value")

PyInfo = provider(fields = ["imports", "transitive_pyi_files", "venv_files"])
_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [PyInfo]),
    "experimental_venvs_site_packages": attr.label(),
    "imports": attr.string_list(),
    "pyi_srcs": attr.label_list(allow_files = True),
    "srcs": attr.label_list(allow_files = [".py"]),
}
_BINARY_ATTRS = _ATTRS | {"legacy_create_init": attr.int(default = 1), "main": attr.label(allow_files = True)}

def _contents(ctx):
    folder = (ctx.label.workspace_name or ctx.workspace_name) + "/" + ctx.label.package
    imports, venv_files = [folder + "/" + path for path in ctx.attr.imports], []
    if ctx.attr.experimental_venvs_site_packages and ctx.attr.experimental_venvs_site_packages[Value].value == "yes":
        if len(imports) != 1:
            fail("a library in a venv takes exactly one value of imports")
        imports, venv_files = [], ctx.files.srcs + ctx.files.data
    own = {"imports": imports, "transitive_pyi_files": ctx.files.pyi_srcs, "venv_files": venv_files}
    info = PyInfo(**{key: depset(own[key], transitive = [getattr(dep[PyInfo], key) for dep in ctx.attr.deps]) for key in own})
    others = [target[DefaultInfo].default_runfiles for target in ctx.attr.deps + ctx.attr.data]
    return info, ctx.runfiles(ctx.files.srcs + ctx.files.data).merge_all(others)

def _library(ctx):
    info, runfiles = _contents(ctx)
    return [info, DefaultInfo(files = depset(ctx.files.srcs), runfiles = runfiles)]

def _empty_init_files(ctx, runfiles):
    # As the real rules do by default, this makes a regular package of every folder above a module.
    empty = ctx.actions.declare_file(ctx.label.name + ".empty")
    ctx.actions.write(empty, "")
    paths = [file.short_path[3:] for file in runfiles.files.to_list() if file.short_path.startswith("../")]
    links = {}
    for parts in [path.split("/") for path in paths if path.endswith((".py", ".so"))]:
        links.update({"/".join(parts[:end] + ["__init__.py"]): empty for end in range(1, len(parts))})
    return ctx.runfiles(root_symlinks = {path: file for path, file in links.items() if path not in paths})

def _binary(ctx):
    info, runfiles = _contents(ctx)
    python = ctx.toolchains["//python:toolchain_type"].py3_runtime.interpreter_path
    if ctx.attr.legacy_create_init:
        runfiles = runfiles.merge(_empty_init_files(ctx, runfiles))
    venv = {"venv/" + file.short_path.split("/", 2)[2]: file for file in reversed(info.venv_files.to_list())}
    venv["venv/bin/python3"] = ctx.actions.declare_file(ctx.label.name + ".python3")
    ctx.actions.write(venv["venv/bin/python3"], '#!/bin/sh\nIN_VENV=1 exec "%s" -B "$@"\n' % python, is_executable = True)
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(launcher, is_executable = True, content = _LAUNCHER.format(
        main = (ctx.files.main or ctx.files.srcs)[0].short_path,
        path = ":".join(['"$root/%s"' % path for path in ["venv/site-packages"] + info.imports.to_list()]),
        python = python,
        workspace = ctx.workspace_name,
    ))
    return [DefaultInfo(executable = launcher, runfiles = runfiles.merge(ctx.runfiles(root_symlinks = venv)))]

_LAUNCHER = ("#!/bin/sh\nroot=${{RUNFILES_DIR:-$0.runfiles}}\n" +
             'PYTHONPATH={path}${{EXTRA_PATH:+:$EXTRA_PATH}} exec "{python}" -B "$root/{workspace}/{main}" "$@"\n')

def _runtime(ctx):
    version = struct(minor = int(ctx.attr.version[Value].value.split(".")[1]) if ctx.attr.version[Value].value else None)
    runtime = struct(abi_flags = "", files = depset(), interpreter = None, interpreter_path = ctx.attr.path, interpreter_version_info = version)
    return [platform_common.ToolchainInfo(py3_runtime = runtime)]

py_library = rule(_library, attrs = _ATTRS)
py_binary = rule(_binary, attrs = _BINARY_ATTRS, executable = True, toolchains = ["//python:toolchain_type"])
py_test = rule(_binary, attrs = _BINARY_ATTRS, test = True, toolchains = ["//python:toolchain_type"])
runtime = rule(_runtime, attrs = {"path": attr.string(), "version": attr.label(default = "//python/config_settings:python_version")})
"""

_TOOLCHAIN = f"""
load(":defs.bzl", "runtime")
package(default_visibility = ["//visibility:public"])
toolchain_type(name = "toolchain_type")
runtime(name = "runtime", path = {os.path.realpath(sys.executable)!r})
toolchain(name = "toolchain", toolchain = ":runtime", toolchain_type = ":toolchain_type")
"""

_FLAG_RULES = """
Value = provider(fields = ["value"])
flag = rule(lambda ctx: [Value(value = ctx.build_setting_value)], build_setting = config.string(flag = True))

def _major_minor(ctx):
    return [config_common.FeatureFlagInfo(value = ".".join(ctx.attr.version[Value].value.split(".")[:2]))]

major_minor = rule(_major_minor, attrs = {"version": attr.label()})
"""

_FLAGS = """
load(":flag.bzl", "flag", "major_minor")
load("@default_python//:version.bzl", "VERSION")
package(default_visibility = ["//visibility:public"])
flag(name = "bootstrap_impl", build_setting_default = "system_python")
flag(name = "venvs_site_packages", build_setting_default = "no")
flag(name = "py_freethreaded", build_setting_default = "no")
flag(name = "py_linux_libc", build_setting_default = "glibc")
flag(name = "python_version", build_setting_default = VERSION)
major_minor(name = "python_version_major_minor", version = ":python_version")
"""

_MODULE = """
module(name = "rules_python")
bazel_dep(name = "package_metadata")
use_repo(use_extension("//python/extensions:python.bzl", "python"), "default_python")
register_toolchains("//python:toolchain")
"""

FILES = {
    "MODULE.bazel": _MODULE,
    "WORKSPACE": "",
    "python/BUILD": _TOOLCHAIN,
    "python/defs.bzl": _RULES,
    **{
        f"python/{rule}.bzl": f'load(":defs.bzl", _rule = "{rule}")\n{rule} = _rule\n'
        for rule in ("py_binary", "py_library", "py_test")
    },
    "python/py_info.bzl": 'load(":defs.bzl", _PyInfo = "PyInfo")\nPyInfo = _PyInfo\n',
    "python/pip.bzl": _HUB,
    "python/repositories.bzl": _REPOSITORIES,
    "python/extensions/BUILD": "",
    "python/extensions/pip.bzl": _PIP,
    "python/extensions/python.bzl": _PYTHON,
    "python/config_settings/flag.bzl": _FLAG_RULES,
    "python/config_settings/BUILD": _FLAGS,
}
