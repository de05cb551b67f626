"""A stand-in for rules_python, with the real names of what generated files call.

A hub is a copy of each lock that it was given, as @HUB//:VERSION.txt, and an empty package for each pin.
"""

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
python = module_extension(lambda ctx: None, tag_classes = {
    "defaults": tag_class({"python_version": attr.string()}),
    "toolchain": tag_class({
        "ignore_root_user_error": attr.bool(),
        "is_default": attr.bool(),
        "python_version": attr.string(mandatory = True),
    }),
})
"""

_REPOSITORIES = """
def py_repositories():
    pass

def _host(ctx):
    ctx.file("python", ctx.attr.version)
    ctx.file("BUILD", 'exports_files(["python"])')

host = repository_rule(_host, attrs = {"version": attr.string()})

def python_register_toolchains(name, python_version, ignore_root_user_error = False):
    host(name = name + "_host", version = python_version)
"""

FILES = {
    "MODULE.bazel": 'module(name = "rules_python")',
    "WORKSPACE": "",
    "python/BUILD": "",
    "python/pip.bzl": _HUB,
    "python/repositories.bzl": _REPOSITORIES,
    "python/extensions/BUILD": "",
    "python/extensions/pip.bzl": _PIP,
    "python/extensions/python.bzl": _PYTHON,
    "python/config_settings/flag.bzl": "flag = rule(lambda ctx: [], build_setting = config.string(flag = True))",
    "python/config_settings/BUILD": (
        'load(":flag.bzl", "flag")\n'
        'flag(name = "py_freethreaded", build_setting_default = "no", visibility = ["//visibility:public"])'
    ),
}
