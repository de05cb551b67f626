"""A hub: the repository behind labels such as @pypi//numpy. It downloads nothing, and only names other repositories."""

load(":build_file.bzl", "macro_call", "write")
load(":plan.bzl", "folder")

_REQUIREMENTS = '''\
"""The locked packages, with the functions that a hub of rules_python has."""

def _label(name, target):
    words = name.lower().replace("-", "_").replace(".", "_").split("_")
    return str(Label("//{{}}:{{}}".format("_".join([word for word in words if word]), target)))

def requirement(name):
    return _label(name, "pkg")

def whl_requirement(name):
    return _label(name, "whl")

def data_requirement(name):
    return _label(name, "data")

def dist_info_requirement(name):
    return _label(name, "dist_info")

def install_deps():
    pass

_SUFFIXES = {suffixes}

all_requirements = [_label(name, "pkg" + suffix) for name, suffix in _SUFFIXES.items()]
all_data_requirements = [_label(name, "data" + suffix) for name, suffix in _SUFFIXES.items()]
all_whl_requirements_by_package = {{name: _label(name, "whl" + suffix) for name, suffix in _SUFFIXES.items()}}
all_whl_requirements = all_whl_requirements_by_package.values()
'''

def _hub_repository_impl(ctx):
    if ctx.attr.problem:
        fail(ctx.attr.problem)
    macros = Label(":hub_targets.bzl")
    for package, choices in json.decode(ctx.attr.choices).items():
        for choice in choices.values():
            if "label" in choice:
                # The label is the user's, and means what it does beside this file.
                choice["label"] = str(Label(choice["label"]))
        arguments = {"aliases": ctx.attr.aliases.get(package, []), "choices": choices, "name": folder(package)}
        write(ctx, folder(package) + "/BUILD.bazel", macro_call(macros, "hub_package", arguments))

    arguments = {"flags": json.decode(ctx.attr.flags), "python": ctx.attr.python, "targets": ctx.attr.targets}
    write(ctx, "BUILD.bazel", macro_call(macros, "hub_root", arguments))
    locked = json.decode(ctx.attr.locked)
    suffixes = {folder(package): "" if is_everywhere else "_if_locked" for package, is_everywhere in locked.items()}
    write(ctx, "requirements.bzl", _REQUIREMENTS.format(suffixes = suffixes))

hub_repository = repository_rule(
    implementation = _hub_repository_impl,
    doc = "Makes a hub. `plan_hub` describes `choices`, `locked` and `targets`.",
    attrs = {
        "aliases": attr.string_list_dict(doc = "The targets of each package's build content that the hub has too."),
        "choices": attr.string(doc = "As JSON."),
        "flags": attr.string(doc = "FLAGS, as JSON."),
        "locked": attr.string(doc = "As JSON."),
        "problem": attr.string(doc = "If the hub must not be used, the message to fail with."),
        "python": attr.string(doc = "In a WORKSPACE build, the one Python."),
        "targets": attr.string_list(),
    },
)

def _package_aliases_impl(ctx):
    alias = 'alias(name = "{1}", actual = "{0}:{1}", visibility = ["//visibility:public"])\n'
    targets = ["data", "dist_info", "extracted_whl_files", "pkg", "whl"] + ctx.attr.aliases
    write(ctx, "BUILD.bazel", "".join([alias.format(ctx.attr.package, target) for target in targets]))

package_aliases = repository_rule(
    implementation = _package_aliases_impl,
    doc = "Gives a package of a hub the other name that WORKSPACE builds know it by, as in @pypi_numpy//:pkg.",
    attrs = {"aliases": attr.string_list(), "package": attr.string()},
)
