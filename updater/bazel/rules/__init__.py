"""The repository rules that generated calls use. They need nothing but Bazel, so they load in every mode."""

from __future__ import annotations

from updater.bazel.syntax import document

REPOSITORY_RULES = "updater_repositories.bzl"

_SELECT_PYTHON = r'''
_ABI_GUARD = """\
[
    config_setting(
        name = value,
        flag_values = {{"@rules_python//python/config_settings:py_freethreaded": value}},
    )
    for value in ["yes", "no"]
]

filegroup(
    name = "explanation",
    srcs = select({{":{right}": []}}, no_match_error = "{message}"),
)

toolchain(
    name = "other_abi",
    target_settings = [":{wrong}"],
    toolchain = ":explanation",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

def _without_patch(version):
    return ".".join(version.rstrip("t").split(".")[:2]) + ("t" if version.endswith("t") else "")

def _select_python_impl(ctx):
    asked = (ctx.os.environ.get("HERMETIC_PYTHON_VERSION") or ctx.os.environ.get("TF_PYTHON_VERSION") or "").strip()
    wanted = asked or ctx.attr.default
    for suffix in ["-ft", "_ft", "-freethreaded", "_freethreaded", "-nogil"]:
        wanted = wanted.replace(suffix, "t")
    matching = [each for each in ctx.attr.versions if wanted in [each, _without_patch(each)]]
    if not matching:
        fail("Python {} has no lock. Set HERMETIC_PYTHON_VERSION to one of {}, or run: updater python add {}".format(
            asked,
            ", ".join(ctx.attr.versions),
            wanted,
        ))
    python = matching[0]
    right, wrong = ("yes", "no") if python.endswith("t") else ("no", "yes")
    message = "The lock of Python {} needs {}. HERMETIC_PYTHON_VERSION picks among {}.".format(
        python,
        "--@rules_python//python/config_settings:py_freethreaded=" + right,
        ", ".join(ctx.attr.versions),
    )
    ctx.file("BUILD.bazel", _ABI_GUARD.format(message = message, right = right, wrong = wrong))
    ctx.file("version.bzl", "PYTHON = %r\n" % python)

select_python = repository_rule(
    implementation = _select_python_impl,
    doc = "Picks one of the locked Pythons, and gives it as PYTHON in version.bzl.",
    attrs = {
        "default": attr.string(mandatory = True),
        "versions": attr.string_list(mandatory = True),
    },
    environ = ["HERMETIC_PYTHON_VERSION", "TF_PYTHON_VERSION"],
)
'''

_HUB_WITHOUT_LOCK = r'''
_NO_REQUIREMENTS = """\
def install_deps():
    pass

def requirement(_name):
    return str(Label("//:no_lock"))

whl_requirement = requirement
data_requirement = requirement
all_requirements = [requirement("")]
"""

_NO_PACKAGES = """\
config_setting(name = "never", define_values = {{"this_hub_has_a_lock": "true"}})

alias(
    name = "no_lock",
    actual = select({{":never": ":never"}}, no_match_error = "{}"),
    visibility = ["//visibility:public"],
)
"""

def _hub_without_lock_impl(ctx):
    ctx.file("BUILD.bazel", _NO_PACKAGES.format(ctx.attr.reason))
    ctx.file("requirements.bzl", _NO_REQUIREMENTS)

hub_without_lock = repository_rule(
    implementation = _hub_without_lock_impl,
    doc = "Stands in for a hub, so that only the targets which use it fail.",
    attrs = {"reason": attr.string(mandatory = True)},
)
'''

_LOCKS_WITH_LOCAL_WHEELS = r"""
def _locks_with_local_wheels_impl(ctx):
    for label, path in ctx.attr.locks.items():
        root = str(ctx.path(label))[:-len(path)].lstrip("/")
        for character, escape in [("%", "%25"), (" ", "%20"), ("#", "%23"), ("?", "%3F"), ("$", "%24")]:
            root = root.replace(character, escape)
        lines = ["--find-links=file:///" + root + folder for folder in ctx.attr.folders]
        lines += [line for line in ctx.read(label).splitlines() if not line.startswith("--find-links")]
        ctx.file(path, "\n".join(lines) + "\n", executable = False, legacy_utf8 = False)
    ctx.file("BUILD.bazel", "exports_files(%r)\n" % ctx.attr.locks.values())

locks_with_local_wheels = repository_rule(
    implementation = _locks_with_local_wheels_impl,
    doc = "Copies locks with their folders of wheels made absolute, since pip runs outside the workspace.",
    attrs = {
        "folders": attr.string_list(doc = "Relative to the workspace, and percent-encoded."),
        "locks": attr.label_keyed_string_dict(doc = "The path of each lock in the workspace.", allow_files = True),
    },
    local = True,
)
"""

_HUB_BY_ABI = r'''
_ABI_SETTING = """\
config_setting(
    name = "{abi}",
    flag_values = {{"@rules_python//python/config_settings:py_freethreaded": "{value}"}},
    visibility = ["//:__subpackages__"],
)
"""

_ABI_ALIAS = """\
alias(
    name = "{name}",
    actual = select({choices}, no_match_error = "No lock for this value of py_freethreaded has {package}."),
    visibility = ["//visibility:public"],
)
"""

_ABI_REQUIREMENTS = """\
{loads}

def _label(name, target):
    return str(Label("//%s:%s" % (name.lower().replace("-", "_").replace(".", "_"), target)))

def requirement(name):
    return _label(name, "pkg")

def whl_requirement(name):
    return _label(name, "whl")

def data_requirement(name):
    return _label(name, "data")

def dist_info_requirement(name):
    return _label(name, "dist_info")

all_requirements = select({{{choices}}}, no_match_error = "No lock has this value of py_freethreaded.")
"""

def _hub_by_abi_impl(ctx):
    packages = {"ft": ctx.attr.free_threaded, "gil": ctx.attr.gil}
    hubs = {abi: "@%s_%s" % (ctx.attr.hub, abi) for abi in packages if packages[abi]}
    settings = [_ABI_SETTING.format(abi = "ft", value = "yes"), _ABI_SETTING.format(abi = "gil", value = "no")]
    ctx.file("BUILD.bazel", "\n".join(settings))
    loads = ['load("%s//:requirements.bzl", _%s = "all_requirements")' % (hubs[abi], abi) for abi in hubs]
    ctx.file("requirements.bzl", _ABI_REQUIREMENTS.format(
        loads = "\n".join(loads),
        choices = ", ".join(['Label("//:%s"): _%s' % (abi, abi) for abi in hubs]),
    ))
    for package in depset(ctx.attr.gil + ctx.attr.free_threaded).to_list():
        folder = package.replace("-", "_")
        aliases = []
        for name in depset([folder, "data", "dist_info", "pkg", "whl"]).to_list():
            choices = {"//:" + abi: "%s//%s:%s" % (hubs[abi], folder, name) for abi in hubs if package in packages[abi]}
            aliases.append(_ABI_ALIAS.format(name = name, choices = repr(choices), package = package))
        ctx.file(folder + "/BUILD.bazel", "\n".join(aliases))

hub_by_abi = repository_rule(
    implementation = _hub_by_abi_impl,
    doc = "A hub that leads to HUB_gil or HUB_ft by the py_freethreaded flag, and never from one to the other.",
    attrs = {
        "free_threaded": attr.string_list(doc = "The packages of HUB_ft."),
        "gil": attr.string_list(doc = "The packages of HUB_gil."),
        "hub": attr.string(mandatory = True),
    },
)
'''

_UPDATER_FILES = r"""
def _updater_files_impl(ctx):
    root = ctx.path(Label("//bazel:updater_repositories.bzl")).dirname.dirname
    pending, files = list(ctx.attr.paths), []

    # Starlark has no recursion, so each round goes one folder deeper.
    for _ in range(32):
        folders = [path for path in pending if root.get_child(path).is_dir]
        files += [path for path in pending if path not in folders and root.get_child(path).exists]
        pending = [
            (folder + "/" + child.basename).removeprefix("./")
            for folder in folders
            for child in root.get_child(folder).readdir()
            if child.basename not in ["BUILD", "BUILD.bazel", "__pycache__"]
            if not child.basename.startswith((".", "bazel-"))
        ]
    files = sorted(depset(files).to_list())
    for path in files:
        ctx.symlink(root.get_child(path), path)
    ctx.file("BUILD.bazel", 'filegroup(name = "files", srcs = %r, visibility = ["//visibility:public"])\n' % files)

updater_files = repository_rule(
    implementation = _updater_files_impl,
    doc = "Gathers what a wheel test reads, from any package, so that the test can run on another host.",
    attrs = {"paths": attr.string_list(doc = "Files and folders, relative to the workspace.")},
    local = True,
)
"""

_REPOSITORY_RULES = {
    "select_python": _SELECT_PYTHON,
    "hub_without_lock": _HUB_WITHOUT_LOCK,
    "locks_with_local_wheels": _LOCKS_WITH_LOCAL_WHEELS,
    "hub_by_abi": _HUB_BY_ABI,
    "updater_files": _UPDATER_FILES,
}


def repository_rules(callers: str) -> str:
    """Only the rules that this text calls. Empty where it calls none."""
    used = [text for name, text in _REPOSITORY_RULES.items() if f"{name}(\n" in callers]
    return document('"""Repository rules that fit the locks to rules_python."""', *used) if used else ""
