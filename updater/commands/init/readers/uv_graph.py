"""Which packages of a uv.lock are installed on a target."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

from updater.model.target import Target

_Toml = Mapping[str, Any]

_GROUP = "group:"
# Where lists conflict, a marker asks for one as extra-4-demo-cpu: its kind, the length of its project's name, that
# name, and its own.
_CONFLICT_MARKER = re.compile(r"extra (==|!=) '(extra|group|project)-([0-9]+)-([^']*)'")

_parse_marker = cache(Marker)


@dataclass(frozen=True)
class UvGraph:
    """The `[[package]]` entries of a uv.lock, and where a walk over them starts."""

    entries: Sequence[_Toml]
    roots: list[int]
    """The positions of the project itself and of its workspace's members."""
    root_groups: Mapping[str, list[_Toml]]
    """The dependency groups of a workspace whose root is no project."""
    left_out: frozenset[str] = frozenset()
    """The lists of the roots that are not asked for, by their keys in `edges_of`."""

    @classmethod
    def of(cls, document: _Toml) -> UvGraph | None:
        """Return None for a lock with no project. An edge that could not be walked later raises an error now."""
        entries = document.get("package", [])
        manifest = document.get("manifest", {})
        roots = [
            position
            for position, entry in enumerate(entries)
            if "." in entry["source"].values() or entry["name"] in manifest.get("members", [])
        ]
        root_groups = {_GROUP + name: edges for name, edges in manifest.get("dependency-groups", {}).items()}
        for lists in root_groups, *map(edges_of, entries):
            for edge in [edge for edges in lists.values() for edge in edges]:
                canonicalize_name(edge["name"])
                _extras_of(edge)
                if "marker" in edge:
                    _parse_marker(edge["marker"])
        return cls(entries, roots, root_groups) if roots or root_groups else None

    def without(self, extras: Collection[str], groups: Collection[str]) -> UvGraph:
        """Return the graph as it is when some extras and groups, by their normalized names, are not asked for."""
        return replace(self, left_out=frozenset([*extras, *(_GROUP + name for name in groups)]))

    def member_folders(self) -> list[str]:
        """Return the folders of the members, apart from the root."""
        folders = [str(folder) for position in self.roots for folder in self.entries[position]["source"].values()]
        return [folder for folder in folders if folder != "."]

    def positions_for(self, target: Target) -> list[int]:
        """Return the positions of the entries that are installed on a target, apart from the roots."""
        positions: dict[str, list[int]] = {}
        for position, entry in enumerate(self.entries):
            positions.setdefault(canonicalize_name(entry["name"]), []).append(position)

        def children(edges: Iterable[_Toml]) -> Iterator[tuple[int, str]]:
            for edge in edges:
                if "marker" in edge and not any_matches([self._marker(edge["marker"])], target, []):
                    continue
                for child in positions.get(canonicalize_name(edge["name"]), []):
                    if all(edge[key] == self.entries[child].get(key) for key in ("version", "source") if key in edge):
                        yield from ((child, extra) for extra in ("", *_extras_of(edge)))

        seen = {(root, key) for root in self.roots for key in edges_of(self.entries[root]) if key not in self.left_out}
        seen.update(children(edge for key in self.root_groups.keys() - self.left_out for edge in self.root_groups[key]))
        pending = list(seen)
        while pending:
            position, key = pending.pop()
            new = set(children(edges_of(self.entries[position]).get(key, []))) - seen
            seen |= new
            pending += new
        return sorted({position for position, _ in seen} - set(self.roots))

    def _marker(self, text: str) -> Marker:
        """packaging evaluates a marker for one extra at a time, so each question about a list is answered first."""

        def answer(found: re.Match[str]) -> str:
            operator, kind, length, rest = found.groups()
            name = rest[int(length) + 1 :]
            is_asked_for = (_GROUP + name if kind == "group" else name) not in self.left_out
            return "os_name != ''" if is_asked_for == (operator == "==") else "os_name == ''"

        return _parse_marker(_CONFLICT_MARKER.sub(answer, text))


def edges_of(entry: _Toml) -> dict[str, list[_Toml]]:
    """Return an entry's dependencies: under an empty key, under each extra, and under `group:NAME` for each group."""
    groups = {_GROUP + name: edges for name, edges in entry.get("dev-dependencies", {}).items()}
    return {"": entry.get("dependencies", []), **entry.get("optional-dependencies", {}), **groups}


def any_matches(markers: Sequence[Marker], target: Target, lists: list[str]) -> bool:
    """Return whether there is no marker, or one matches when all of `lists` are asked for as extras and as groups."""
    if not markers:
        return True
    selected = frozenset(lists)
    environment: dict[str, Any] = {**target.environment, "extras": selected, "dependency_groups": selected}
    try:
        return any(marker.evaluate({**environment, "extra": extra}) for marker in markers for extra in ("", *lists))
    except (UndefinedEnvironmentName, ValueError):
        return True


def _extras_of(edge: _Toml) -> list[str]:
    """The groups of a root that is no project spell the key in the plural."""
    return [*edge.get("extra", []), *edge.get("extras", [])]
