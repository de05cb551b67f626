"""The pip.parse tags for MODULE.bazel."""

from __future__ import annotations

import re

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.hubs import Statements
from updater.bazel.pip_parse import lock_copies, packages
from updater.bazel.pip_parse.arguments import login_comment, parse_arguments
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.pip_parse.platforms import wheel_tag_defaults
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Extension, Load, call, comment, lines, use_repo_rule

_FREE_THREADED_FLAG = "--@rules_python//python/config_settings:py_freethreaded=yes"
_ABI_SWITCH = Load(REPOSITORY_RULES_LABEL, "hub_by_abi")


def module_statements(context: Context) -> Statements:
    """Return the statements that declare every hub and make it visible."""
    hubs_by_use: dict[bool, dict[str, list[PythonLocks]]] = {}
    abi_switches = []
    for hub_name in context.hub_names:
        parts = _split_by_abi(context, hub_name)
        if parts:
            hubs_by_use.setdefault(hub_name in context.settings.dev_hubs, {}).update(parts)
        if parts and hub_name not in parts:
            abi_switches.append(_abi_switch(context, hub_name, parts))

    statements = lock_copies.declare_copies(context)
    for is_dev, hubs in sorted(hubs_by_use.items()):
        pip = context.extension("@rules_python//python/extensions:pip.bzl", "pip", dev_dependency=is_dev)
        statements += Statements(body=[_use_pip(context, pip, hubs, has_shared_tags=is_dev == min(hubs_by_use))])
    if abi_switches:
        explanation = comment(f"{_FREE_THREADED_FLAG} picks the free-threaded locks.")
        declaration = use_repo_rule(context.variable(_ABI_SWITCH.symbol), _ABI_SWITCH.label, _ABI_SWITCH.symbol)
        statements += Statements([_ABI_SWITCH], [lines(explanation, declaration), *abi_switches])
    return statements


def _split_by_abi(context: Context, hub_name: str) -> dict[str, list[PythonLocks]]:
    """A hub takes each version once, whatever its ABI. So with a free-threaded Python, each ABI has its own hub."""
    split_by_abi = any(python.free_threaded for python in context.pythons)
    hubs: dict[str, list[PythonLocks]] = {}
    for python_locks in context.locks_of_hub(hub_name):
        name = hub_name
        if split_by_abi:
            name += "_ft" if python_locks.python.free_threaded else "_gil"
        hubs.setdefault(name, []).append(python_locks)
    return hubs


def _use_pip(context: Context, pip: Extension, hubs: dict[str, list[PythonLocks]], *, has_shared_tags: bool) -> str:
    """A module may use the extension twice, once as a `dev_dependency`. The tags that serve all hubs go in one use."""
    repositories = [*hubs, *(packages.modifications_repository(context) if has_shared_tags else [])]
    global_names = {name: _global_name(context, name) for name in repositories}
    tags = []
    for name, all_locks in hubs.items():
        # A hub has one list of groups, whichever Python declares it.
        cycles = cycle_groups(context, all_locks)
        for python_locks in all_locks:
            arguments = parse_arguments(context, python_locks, cycles)
            arguments["hub_name"] = global_names[name]
            tags.append(pip.tag("parse", python_version=python_locks.python.version, **arguments))
    if has_shared_tags:
        tags[:0] = [*wheel_tag_defaults(context, pip), *packages.whl_mods_tags(context, pip, global_names)]
        tags += packages.override_tags(context, pip)
    plain = sorted(name for name in repositories if global_names[name] == name)
    renamed = {name: global_names[name] for name in repositories if name not in plain}
    return lines(login_comment(context), pip.declaration(), *tags, pip.use_repo(*plain, **renamed))


def _global_name(context: Context, hub_name: str) -> str:
    """The `hub_name` to declare. All modules share these names, and newer releases keep "pypi" for themselves."""
    for set_name, attributes in context.settings.pip_parse.items():
        if "hub_name" in attributes and context.settings.hubs.get(set_name) == hub_name:
            return str(attributes["hub_name"])
    is_reserved = hub_name == "pypi" and context.release.since(rules_python.RESERVED_HUB)
    if context.settings.library or is_reserved:
        return f"{re.sub(r'[.-]', '_', context.user_module.name or 'main')}_{hub_name}"
    return hub_name


def _abi_switch(context: Context, hub_name: str, hubs: dict[str, list[PythonLocks]]) -> str:
    gil = _package_names(hubs.get(f"{hub_name}_gil", []))
    free_threaded = _package_names(hubs.get(f"{hub_name}_ft", []))
    aliases = {
        name: package.aliases
        for name, package in context.settings.packages.items()
        if package.aliases and name in gil + free_threaded
    }
    targets = ["data", "dist_info", "pkg", "whl"]
    if context.release.since(rules_python.EXTRACTED_FILES):
        targets.append("extracted_whl_files")
    return call(
        context.variable(_ABI_SWITCH.symbol),
        name=hub_name,
        hub=hub_name,
        gil=gil or None,
        free_threaded=free_threaded or None,
        extra_aliases=aliases or None,
        targets=sorted(targets),
    )


def _package_names(all_locks: list[PythonLocks]) -> list[str]:
    return sorted({pin.name for python_locks in all_locks for pin in python_locks.pins})
