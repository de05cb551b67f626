"""Joins the hubs of the Pythons with and without the GIL."""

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

def _by_abi(gil, ft):
    choices = {{Label("//:gil"): gil, Label("//:ft"): ft}}
    return select({{key: value for key, value in choices.items() if value != None}}, no_match_error = "No lock has this value of py_freethreaded.")

all_requirements = _by_abi(_gil_requirements, _ft_requirements)
all_data_requirements = _by_abi(_gil_data_requirements, _ft_data_requirements)
all_whl_requirements = _by_abi(_gil_whl_requirements, _ft_whl_requirements)

# A dictionary cannot depend on a flag, so it has the packages that every lock has.
all_whl_requirements_by_package = {{name: whl_requirement(name) for name in {common}}}
"""

def _hub_by_abi_impl(ctx):
    packages = {"ft": ctx.attr.free_threaded, "gil": ctx.attr.gil}
    hubs = {abi: "@%s_%s" % (ctx.attr.hub, abi) for abi in packages if packages[abi]}
    settings = [_ABI_SETTING.format(abi = "ft", value = "yes"), _ABI_SETTING.format(abi = "gil", value = "no")]
    ctx.file("BUILD.bazel", "\n".join(settings + ['exports_files(["requirements.bzl"])']))
    loads = []
    for abi in packages:
        for kind in ["requirements", "data_requirements", "whl_requirements"]:
            symbol = "_{}_{}".format(abi, kind)
            if abi in hubs:
                loads.append('load("{}//:requirements.bzl", {} = "all_{}")'.format(hubs[abi], symbol, kind))
            else:
                loads.append(symbol + " = None")
    names = depset(ctx.attr.gil + ctx.attr.free_threaded).to_list()
    ctx.file("requirements.bzl", _ABI_REQUIREMENTS.format(
        common = [name.replace("-", "_") for name in names if all([name in packages[abi] for abi in hubs])],
        loads = "\n".join(sorted(loads, reverse = True)),
    ))
    for package in names:
        folder = package.replace("-", "_")
        aliases = []
        for name in depset([folder] + ctx.attr.targets + ctx.attr.extra_aliases.get(package, [])).to_list():
            choices = {"//:" + abi: "%s//%s:%s" % (hubs[abi], folder, name) for abi in hubs if package in packages[abi]}
            aliases.append(_ABI_ALIAS.format(name = name, choices = repr(choices), package = package))
        ctx.file(folder + "/BUILD.bazel", "\n".join(aliases))

hub_by_abi = repository_rule(
    implementation = _hub_by_abi_impl,
    doc = "A hub that leads to HUB_gil or HUB_ft by the py_freethreaded flag, and never from one to the other.",
    attrs = {
        "extra_aliases": attr.string_list_dict(doc = "More targets of each package."),
        "free_threaded": attr.string_list(doc = "The packages of HUB_ft."),
        "gil": attr.string_list(doc = "The packages of HUB_gil."),
        "hub": attr.string(mandatory = True),
        "targets": attr.string_list(doc = "The targets that every package has."),
    },
)
