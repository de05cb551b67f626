"""Chooses the Python of a WORKSPACE build from the environment."""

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
