"""The text for MODULE.bazel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel.pip_parse import arguments as hubs
from updater.bazel import rules_python as releases
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.http_archives import HTTP_RULES, archive_override, http_archive
from updater.bazel.pip_parse.arguments import Entry, Layout
from updater.bazel.rules import REPOSITORY_RULES
from updater.bazel.syntax import Name, call, comment, document, literal
from updater.bazel.targets import TEST_FILES, gather_test_files
from updater.project.config.bazel import RULES_PYTHON
from updater.project.config.sets import LockSet

MODULE_FILE = "updater.MODULE.bazel"
INCLUDE = call("include", f"//bazel:{MODULE_FILE}")


def render_module(layout: Layout, archives: Sequence[PinnedArchive], own_text: str) -> str:
    """`own_text` is what the user has in MODULE.bazel: it has the module's name, and may depend on rules_python."""
    override = [pinned for pinned in archives if pinned.archive.name == RULES_PYTHON]
    dependency = f"bazel_dep(name = {literal(RULES_PYTHON)}, version = {literal(str(layout.release))})"
    return document(
        dependency * (declared_release(own_text) is None),
        *map(archive_override, override),
        _toolchains(layout),
        *([_use_rule(f"//bazel:{REPOSITORY_RULES}", TEST_FILES), gather_test_files(layout)] * bool(layout.test_files)),
        *_pip(layout, _argument(own_text, "module", "name") or "main"),
        render_archives([pinned for pinned in archives if pinned not in override]),
    )


def render_archives(archives: Sequence[PinnedArchive]) -> str:
    return document(_use_rule(HTTP_RULES, "http_archive"), *map(http_archive, archives)) if archives else ""


def declared_release(own_text: str) -> str | None:
    """The version in the user's own bazel_dep on rules_python, which may be empty. Bazel allows no second one."""
    for arguments in _calls(own_text, "bazel_dep"):
        if arguments.get("name") == RULES_PYTHON:
            return arguments.get("version", "")
    return None


def _argument(text: str, function: str, keyword: str) -> str:
    return next(_calls(text, function), {}).get(keyword, "")


def _calls(text: str, function: str) -> Iterator[dict[str, str]]:
    """No parser is used, so that a mistake elsewhere in the user's file does not stop a lock."""
    for body in re.findall(rf"(?m)^{function}\s*\(([^()]*)\)", re.sub(r"#.*", "", text)):
        yield dict(re.findall(r"""(\w+)\s*=\s*["']([\w.-]*)["']""", body))


def _use_rule(label: str, rule: str) -> str:
    return f"{rule} = {call('use_repo_rule', label, rule)}"


def _use_extension(name: str) -> str:
    return f"{name} = {call('use_extension', f'@rules_python//python/extensions:{name}.bzl', name)}"


def _toolchains(layout: Layout) -> str:
    default, has_defaults = layout.default_python.version, layout.release.since(releases.DEFAULTS)
    lines = [_use_extension("python"), *[call("python.defaults", python_version=default)] * has_defaults]
    for version, python in {python.version: python for python in layout.pythons}.items():
        is_default = True if version == default and not has_defaults else None
        lines.append(call("python.toolchain", is_default=is_default, **hubs.toolchain_arguments(layout, python)))
    return "\n".join(lines)


def _pip(layout: Layout, module: str) -> Iterator[str]:
    if copies := hubs.lock_copies(layout):
        yield from (_use_rule(f"//bazel:{REPOSITORY_RULES}", "locks_with_local_wheels"), copies)
    parses, names, switches = [], {}, []
    for lock_set in layout.config.sets.values():
        groups = _by_abi(layout, lock_set)
        for name, entries in groups.items():
            # Hub names are shared by all modules, and newer releases keep "pypi" for themselves.
            is_taken = layout.settings.library or (name == "pypi" and layout.release.since(releases.RESERVED_HUB))
            names[name] = f"{re.sub(r'[.-]', '_', module)}_{name}" if is_taken else name
            # A hub has one list of groups, whichever Python declares it.
            cycles = cycle_groups(pair for entry in entries for pair in entry.locks.items())
            for entry in entries:
                arguments = hubs.pip_arguments(layout, entry, cycles)
                parses.append(call("pip.parse", hub_name=names[name], python_version=entry.python.version, **arguments))
        if groups and layout.hub(lock_set) not in groups:
            switches.append(_switch(layout.hub(lock_set), groups))
    if parses:
        same = sorted(name for name, real in names.items() if name == real)
        use = call("use_repo", Name("pip"), *same, **{name: real for name, real in names.items() if name != real})
        yield "\n".join(filter(None, [hubs.login_comment(layout), _use_extension("pip"), *parses, use]))
    if switches:
        note = comment(f"{hubs.FREE_THREADED_FLAG} picks the free-threaded locks.")
        yield from (f"{note}\n{_use_rule(f'//bazel:{REPOSITORY_RULES}', 'hub_by_abi')}", *switches)


def _by_abi(layout: Layout, lock_set: LockSet) -> dict[str, list[Entry]]:
    """A hub takes each version once, whatever its ABI. So with a free-threaded Python, each ABI has its own."""
    is_split = any(python.free_threaded for python in layout.pythons)
    groups: dict[str, list[Entry]] = {}
    for entry in layout.entries(lock_set):
        suffix = ("_ft" if entry.python.free_threaded else "_gil") * is_split
        groups.setdefault(layout.hub(lock_set) + suffix, []).append(entry)
    return groups


def _switch(hub: str, groups: dict[str, list[Entry]]) -> str:
    def packages(name: str) -> list[str] | None:
        return sorted({pin.name for entry in groups.get(name, ()) for pin in entry.pins}) or None

    return call("hub_by_abi", name=hub, hub=hub, gil=packages(f"{hub}_gil"), free_threaded=packages(f"{hub}_ft"))
