"""A pyproject.toml as an input: its dependencies, extras and dependency groups."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from updater.model.dependency import InputLine, parse_dependency
from updater.model.markers import marker_for_pythons
from updater.model.values import dataclass
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import ListItem, Table, parse_toml, suggest_spelling
from updater.project.inputs.requirement import read_requirement
from updater.system.text import read_text

MAX_DEPTH = 20
MAX_EXTRA_INCLUDES = 1000


@dataclass(frozen=True, kw_only=True)
class Pyproject:
    """What was taken from a pyproject.toml."""

    lines: list[InputLine]
    extras: frozenset[str]
    """The normalized names of the extras that were read, also through other extras."""
    groups: frozenset[str]
    uv_tables: tuple[Table, ...]
    """The result of `uv_tables`."""
    document: Table


def read_pyproject(root: Path, document: Table, extras: tuple[str, ...], groups: tuple[str, ...]) -> Pyproject:
    """Read a project's dependencies, and those of the given extras and dependency groups."""
    project = _Project(root, document)
    lines = list(project.dependencies())
    for extra in extras:
        lines += project.extra(extra)
    for group in groups:
        lines += project.group(group)
    return Pyproject(
        lines=lines,
        extras=frozenset(canonicalize_name(key) for key, _ in project.read_extras),
        groups=frozenset(canonicalize_name(key) for key, _ in project.read_groups),
        uv_tables=uv_tables(root, document),
        document=document,
    )


def lists_asked_of(
    document: Table, inputs: Sequence[Table], extras: Iterable[str], groups: Iterable[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a set's extras and groups, without those that one project lacks and another of its `inputs` has."""

    def asked(names: Iterable[str], lists_of: Callable[[Table], Table]) -> tuple[str, ...]:
        anywhere = {name for other in inputs for name in lists_of(other).keys_by_normalized_name}
        elsewhere = anywhere - lists_of(document).keys_by_normalized_name.keys()
        return tuple(name for name in names if canonicalize_name(name) not in elsewhere)

    return (
        asked(extras, lambda project: project.table("project").table("optional-dependencies")),
        asked(groups, lambda project: project.table("dependency-groups")),
    )


def requirements_by_extra(root: Path, document: Table) -> dict[str, list[InputLine]]:
    """Return the dependencies of each of a project's extras and, under the empty name, its own."""
    requirements = {"": list(_Project(root, document).dependencies())}
    for extra in document.table("project").table("optional-dependencies").values:
        requirements[canonicalize_name(extra)] = list(_Project(root, document).extra(extra))
    return requirements


def uv_tables(root: Path, document: Table) -> tuple[Table, ...]:
    """Return a project's own settings for uv, and the `[tool.uv]` of the workspace that it is in."""
    own = own_uv_tables(document, lambda path: parse_toml(read_text(root, path, MAX_CONFIG_SIZE) or "", path))
    return *own, *_uv_workspace(root, document.path)


def own_uv_tables(document: Table, read_toml: Callable[[str], Table]) -> tuple[Table, Table]:
    """Return a project's `[tool.uv]`, and the uv.toml beside it."""
    beside = read_toml(posixpath.join(posixpath.dirname(document.path), "uv.toml"))
    return document.table("tool").table("uv"), beside


def _uv_workspace(root: Path, path: str) -> Iterator[Table]:
    """Yield `[tool.uv]` of the nearest pyproject.toml above a project, if it lists the project as a member."""
    folder = PurePosixPath(path).parent
    for parent in folder.parents:
        parent_path = (parent / "pyproject.toml").as_posix()
        text = read_text(root, parent_path, MAX_CONFIG_SIZE)
        if text is None:
            continue
        if "workspace" not in text:
            return
        settings = parse_toml(text, parent_path).table("tool").table("uv")
        member = PurePosixPath("/") / folder.relative_to(parent)
        workspace = settings.table("workspace")
        is_listed = any(member.match(f"/{glob}") for glob in workspace.strings("members"))
        if is_listed and not any(member.match(f"/{glob}") for glob in workspace.strings("exclude")):
            yield settings
        return


class _Project:
    """Reads each extra and group once, however many others include it. `parents` are those that led to it."""

    def __init__(self, root: Path, document: Table) -> None:
        self.root = root
        self.document = document
        self.table = document.table("project")
        self.name = canonicalize_name(self.table.string("name"))
        self.read_groups: set[tuple[str, str]] = set()
        self.read_extras: set[tuple[str, str]] = set()
        """Each group and each extra, with the marker under which it was included."""

    @cached_property
    def _extras(self) -> Table:
        self._require_static("optional-dependencies")
        return self.table.table("optional-dependencies")

    @cached_property
    def _groups(self) -> Table:
        return self.document.table("dependency-groups")

    def dependencies(self) -> Iterator[InputLine]:
        is_workspace = "workspace" in self.document.table("tool").table("uv")
        if "project" not in self.document and "dependency-groups" not in self.document and not is_workspace:
            raise self.document.error("", "this has no [project] or [dependency-groups] table to lock")
        self._require_static("dependencies")
        yield from self._lines(self.table.list_items("dependencies"))

    def extra(self, name: str, marker: str = "", parents: tuple[str, ...] = ()) -> Iterator[InputLine]:
        table = self._extras
        key = _find_key(table, name, "extra", parents)
        if key in parents or (key, marker) in self.read_extras:
            return
        self.read_extras.add((key, marker))
        if len(self.read_extras) > MAX_EXTRA_INCLUDES:
            raise table.error(key, f"the extras include each other past the limit of {MAX_EXTRA_INCLUDES} times")
        yield from self._lines(table.list_items(key), marker, (*parents, key))

    def group(self, name: str, marker: str = "", parents: tuple[str, ...] = ()) -> Iterator[InputLine]:
        table = self._groups
        key = _find_key(table, name, "dependency group", parents)
        if key in parents:
            raise table.error(key, f"the group {key} includes itself")
        clauses = {*marker.split(" and "), *self._python_marker(key).split(" and ")} - {""}
        marker = " and ".join(sorted(clauses))
        if (key, marker) in self.read_groups:
            return
        self.read_groups.add((key, marker))
        if len(self.read_groups) > len(table.values) + MAX_EXTRA_INCLUDES:
            raise table.error(key, f"the groups include each other past the limit of {MAX_EXTRA_INCLUDES} times")
        for included in included_groups(table, key):
            yield from self.group(included, marker, (*parents, key))
        requirements = [entry for entry in table.values[key] if isinstance(entry, str)]
        yield from self._lines(table.locate_items(key, requirements), marker)

    def _python_marker(self, group: str) -> str:
        """uv lets a group have a requires-python of its own. On any other Python, the group is empty."""
        groups = self.document.table("tool").table("uv").table("dependency-groups")
        keys = groups.keys_by_normalized_name.get(canonicalize_name(group))
        if not keys:
            return ""
        settings = groups.table(keys[0])
        return marker_for_pythons(settings.convert("requires-python", SpecifierSet, settings.string("requires-python")))

    def _lines(
        self, items: tuple[ListItem, ...], marker: str = "", parents: tuple[str, ...] = ()
    ) -> Iterator[InputLine]:
        """A requirement on the project itself stands for its extras, under that requirement's marker."""
        for item in items:
            line = read_requirement(self.root, item.text, item.path, item.line)
            if marker:
                line = _with_marker(line, marker, item)
            if line.dependency.name == self.name:
                for extra in sorted(line.dependency.extras):
                    yield from self.extra(extra, line.dependency.marker, parents)
            else:
                yield line

    def _require_static(self, key: str) -> None:
        if key in self.table.strings("dynamic"):
            fix = "use the requirements file that they come from as the input"
            raise self.table.error("dynamic", f"{key} are dynamic, so they cannot be checked offline", fix)


def _with_marker(line: InputLine, marker: str, item: ListItem) -> InputLine:
    if line.dependency.marker:
        marker = f"({marker}) and ({line.dependency.marker})"
    normalized = item.convert(parse_dependency, f"package; {marker}").marker
    return replace(line, dependency=replace(line.dependency, marker=normalized))


def included_groups(table: Table, key: str) -> list[str]:
    """Validate a group as PEP 735 says, and return the groups that it includes.

    packaging is given only the includes. Its `resolve` would lose the lines, refuse the path of a wheel, and
    take exponential time where groups include one group many times.
    """
    from packaging.dependency_groups import DependencyGroupInclude, DependencyGroupResolver
    from packaging.errors import ExceptionGroup

    entries = table.values[key]
    if isinstance(entries, list):
        entries = [entry for entry in entries if not isinstance(entry, str)]
    try:
        parsed = DependencyGroupResolver({key: entries}).lookup(key)
    except ExceptionGroup:
        raise table.error(key, f'{key} must list requirements and {{include-group = "NAME"}} tables') from None
    return [entry.include_group for entry in parsed if isinstance(entry, DependencyGroupInclude)]


def _find_key(table: Table, name: str, kind: str, parents: tuple[str, ...]) -> str:
    """Return the key that spells a name. Names are compared in normalized form (PEP 685, PEP 735)."""
    if len(parents) > MAX_DEPTH:
        raise table.error(parents[-1], f"includes are nested past the limit of {MAX_DEPTH}")
    keys = table.keys_by_normalized_name.get(canonicalize_name(name))
    if not keys:
        raise table.error("", f"there is no {kind} {name!r}", suggest_spelling(name, table.values))
    if len(keys) > 1:
        raise table.error(keys[1], f"{keys[0]} and {keys[1]} are the same {kind}", "merge them, or rename one")
    return keys[0]
