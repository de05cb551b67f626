"""A stand-in for rules_python, with the real names of what generated files call.

A hub of pip.parse is a copy of each lock that it was given, as @HUB//:VERSION.txt, and an empty package for each pin.
py_binary and py_test do run, always on the interpreter of the tests, whichever Python the build selects.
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

def read_lock(ctx, given):
    return ctx.read(given.requirements_lock or given.requirements_by_platform.keys()[0])

def _fill(ctx, locks):
    for version, text in locks.items():
        ctx.file(version + ".txt", text)
        for line in text.splitlines():
            if line[:1].isalpha():
                name = line.split("==")[0].replace("-", "_")
                targets = [name, "pkg", "whl", "data", "dist_info"]
                ctx.file(name + "/BUILD", '[filegroup(name = n, visibility = ["//visibility:public"]) for n in %r]' % targets)
    ctx.file("BUILD", 'exports_files(glob(["*.txt"]))')
    ctx.file("requirements.bzl", "all_requirements = []\ndef install_deps():\n    pass\n")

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
    for tag in ctx.modules[0].tags.parse:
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

def python_register_toolchains(name, python_version, ignore_root_user_error = False):
    host(name = name + "_host", version = python_version)
    native.register_toolchains("@rules_python//python:toolchain")
"""

_RULES = r"""
PyInfo = provider(fields = ["imports"])
_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [PyInfo]),
    "imports": attr.string_list(),
    "srcs": attr.label_list(allow_files = [".py"]),
}

def _contents(ctx):
    folder = (ctx.label.workspace_name or ctx.workspace_name) + "/" + ctx.label.package
    imports = depset([folder + "/" + path for path in ctx.attr.imports], transitive = [dep[PyInfo].imports for dep in ctx.attr.deps])
    others = [target[DefaultInfo].default_runfiles for target in ctx.attr.deps + ctx.attr.data]
    return imports, ctx.runfiles(ctx.files.srcs + ctx.files.data).merge_all(others)

def _library(ctx):
    imports, runfiles = _contents(ctx)
    return [PyInfo(imports = imports), DefaultInfo(runfiles = runfiles)]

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
    imports, runfiles = _contents(ctx)
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(launcher, is_executable = True, content = '#!/bin/sh\nPYTHONPATH={} exec "{}" -B {}\n'.format(
        ":".join(['"$(dirname "$PWD")/%s"' % path for path in imports.to_list()]),
        ctx.toolchains["//python:toolchain_type"].py3_runtime.interpreter_path,
        ctx.files.srcs[0].short_path,
    ))
    return [DefaultInfo(executable = launcher, runfiles = runfiles.merge(_empty_init_files(ctx, runfiles)))]

def _runtime(ctx):
    return [platform_common.ToolchainInfo(py3_runtime = struct(interpreter = None, interpreter_path = ctx.attr.path))]

py_library = rule(_library, attrs = _ATTRS)
py_binary = rule(_binary, attrs = _ATTRS, executable = True, toolchains = ["//python:toolchain_type"])
py_test = rule(_binary, attrs = _ATTRS, test = True, toolchains = ["//python:toolchain_type"])
runtime = rule(_runtime, attrs = {"path": attr.string()})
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
flag(name = "py_freethreaded", build_setting_default = "no")
flag(name = "py_linux_libc", build_setting_default = "glibc")
flag(name = "python_version", build_setting_default = VERSION)
major_minor(name = "python_version_major_minor", version = ":python_version")
"""

_MODULE = """
module(name = "rules_python")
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
    "python/pip.bzl": _HUB,
    "python/repositories.bzl": _REPOSITORIES,
    "python/extensions/BUILD": "",
    "python/extensions/pip.bzl": _PIP,
    "python/extensions/python.bzl": _PYTHON,
    "python/config_settings/flag.bzl": _FLAG_RULES,
    "python/config_settings/BUILD": _FLAGS,
}
