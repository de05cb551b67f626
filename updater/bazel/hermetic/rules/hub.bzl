"""A hub: the repository behind labels such as @pypi//numpy. It downloads nothing, and only names other repositories."""

load(":download.bzl", "locked_file")
load(":local_wheels.bzl", "LOCAL_WHEELS", "local_replacements")
load(":packages.bzl", "FILES", "FLAGS", "HUBS", "PACKAGE_SETTINGS")
load(":unpack.bzl", "add_startup_hook", "unpack_wheel", "write", "write_build_file")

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

def _folder(package):
    return package.replace("-", "_")

def _pins_by_target(hub, python):
    """Returns the entry of each package on each target. With `python`, the targets of other Pythons are left out."""
    pins = {target: {} for target in hub["targets"] if python in ("", target.partition("/")[0])}
    for package, entries in hub["packages"].items():
        for entry in entries:
            for target in entry.get("targets", hub["targets"]):
                if target in pins:
                    pins[target][package] = entry
    return pins

def _closure(pins, package):
    """Returns a package with all that it leads to."""
    found = [package]
    seen = {package: None}
    for index in range(len(pins)):
        if index == len(found):
            break
        for dependency in pins[found[index]].get("deps", []):
            if dependency not in seen:
                seen[dependency] = None
                found.append(dependency)
    return found

def _choices(pins, wheels):
    """Returns what hub_package needs to know of each package on one target."""
    has_nvidia = any([package.startswith("nvidia-") for package in pins])
    choices = {}
    for package, entry in pins.items():
        # Bazel allows no cycle, so each member of one has the wheels and the dependencies of all members.
        members = entry.get("cycle", [package])
        deps = {name: None for member in members for name in pins[member].get("deps", []) if name not in members}
        closure = _closure(pins, package) if has_nvidia else []
        nvidia = [wheels[name] for name in closure if name.startswith("nvidia-")]
        choices[package] = {
            "closure": [wheels[name] for name in closure] if nvidia else [],
            "cycle": [wheels[name] for name in members if name != package],
            "deps": ["//" + _folder(name) for name in deps],
            "nvidia": nvidia,
            "wheel": wheels[package],
        }
    return choices

def _add_source_builds(ctx, builds, targets, settings):
    """Gives each source archive a package in the hub, with the same targets as an unpacked wheel has."""
    for repository, build in builds.items():
        folder = "_source/" + repository
        package_settings = settings.get(build["package"], {})
        patches = []
        for number, patch in enumerate(package_settings.get("patches", [])):
            patches.append("{}.patch".format(number))
            write(ctx, "{}/{}".format(folder, patches[-1]), ctx.read(Label(patch)))
        tools = {
            target: [("//_source/%s:whl" if tool in builds else "@%s//:file") % tool for tool in names]
            for target, names in build["tools"].items()
            if target in targets
        }
        call = "source_targets(archive = %r, build = %r, imports = %r, patches = %r, patch_strip = %d)" % (
            "@{}//:file".format(repository),
            dict(build, tools = tools),
            ["site-packages", add_startup_hook(ctx, folder)],
            patches,
            package_settings.get("patch_strip", 1),
        )
        write_build_file(ctx, folder, Label(":source_targets.bzl"), call, package_settings)

def _add_local_wheels(ctx, pins_by_target, settings):
    """Unpacks the wheels that replace pins. Returns the Bazel package of each, by target and name."""
    packages = {}
    for (target, name), path in local_replacements(ctx, pins_by_target).items():
        folder = "_local/" + path.basename.removesuffix(".whl")
        if not ctx.path(folder).exists:
            ctx.symlink(path, "{}/{}".format(folder, path.basename))
            unpack_wheel(ctx, folder, path.basename, settings.get(name, {}))
        packages[target, name] = "//" + folder
    return packages

def _hub_impl(ctx):
    hub = json.decode(ctx.attr.hub)
    settings = json.decode(ctx.attr.package_settings)
    builds = hub["builds"]
    pins_by_target = _pins_by_target(hub, ctx.attr.python)
    _add_source_builds(ctx, builds, pins_by_target, settings)
    local_wheels = _add_local_wheels(ctx, pins_by_target, settings)

    choices = {package: {} for package in hub["packages"]}
    for target, pins in pins_by_target.items():
        wheels = {}
        for package, entry in pins.items():
            locked = ("//_source/%s" if entry["file"] in builds else "@%s//") % entry["file"]
            wheels[package] = local_wheels.get((target, package), locked)
        for package, choice in _choices(pins, wheels).items():
            choices[package][target] = choice

    macros = Label(":hub_targets.bzl")
    for package, by_target in choices.items():
        aliases = settings.get(package, {}).get("aliases", [])
        call = "hub_package(name = %r, choices = %r, aliases = %r)" % (_folder(package), by_target, aliases)
        write_build_file(ctx, _folder(package), macros, call, {})
    flags = json.decode(ctx.attr.flags)
    call = "hub_root(targets = %r, python = %r, flags = %r)" % (pins_by_target.keys(), ctx.attr.python, flags)
    write_build_file(ctx, ".", macros, call, {})
    suffixes = {
        _folder(package): "" if len(by_target) == len(pins_by_target) else "_if_locked"
        for package, by_target in choices.items()
        if by_target or not pins_by_target
    }
    write(ctx, "requirements.bzl", _REQUIREMENTS.format(suffixes = suffixes))

_hub = repository_rule(
    implementation = _hub_impl,
    attrs = {
        "flags": attr.string(doc = "FLAGS, as JSON."),
        "hub": attr.string(doc = "The hub's table in HUBS, as JSON."),
        "package_settings": attr.string(doc = "PACKAGE_SETTINGS, as JSON."),
        "python": attr.string(),
    },
    environ = [LOCAL_WHEELS],
)

def _package_aliases_impl(ctx):
    alias = 'alias(name = "{1}", actual = "{0}:{1}", visibility = ["//visibility:public"])\n'
    write(ctx, "BUILD.bazel", "".join([alias.format(ctx.attr.package, target) for target in ctx.attr.targets]))

_package_aliases = repository_rule(
    implementation = _package_aliases_impl,
    doc = "Gives a package of a hub the other name that WORKSPACE builds know it by, as in @pypi_numpy//:pkg.",
    attrs = {"package": attr.string(), "targets": attr.string_list()},
)

# buildifier: disable=unnamed-macro
def declare_repositories(python = ""):
    """Declares a repository for each locked file, and each hub.

    Args:
      python: in a WORKSPACE build, the one Python. Empty if rules_python's flags tell.
    """
    for name, file in FILES.items():
        locked_file(
            name = name,
            filename = file["filename"],
            path = file.get("path", ""),
            settings = json.encode(PACKAGE_SETTINGS.get(file.get("package"), {})),
            sha256 = file["sha256"],
            unpack = "package" in file,
            urls = file.get("urls", []),
        )
    for name, hub in HUBS.items():
        _hub(
            name = name,
            flags = json.encode(FLAGS),
            hub = json.encode(hub),
            package_settings = json.encode(PACKAGE_SETTINGS),
            python = python,
        )
        if python:
            for package in hub["packages"]:
                _package_aliases(
                    name = "{}_{}".format(name, _folder(package)),
                    package = "@{}//{}".format(name, _folder(package)),
                    targets = ["data", "dist_info", "pkg", "whl"] + PACKAGE_SETTINGS.get(package, {}).get("aliases", []),
                )
