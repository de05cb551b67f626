"""A hub for a set that has no lock for the selected Python."""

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
