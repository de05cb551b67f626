"""One graph for all targets of a set. Each package and each edge knows the targets that have it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from updater.commands.selected_targets import LockedTarget
from updater.model.release import Source
from updater.model.target import TargetId


class Package(NamedTuple):
    """A pin or a member."""

    name: str
    version: Version | None
    """None for a member whose version is dynamic."""
    source: Source = Source()
    """For a wheel that `updater build` made, that of its source archive."""
    member: str = ""
    """The folder of a member."""

    @property
    def sort_key(self) -> tuple[str, Version, str]:
        """Orders by name, and then by version."""
        return self.name, self.version or Version("0"), str(self.source)


@dataclass
class Edge:
    """That one package needs another."""

    parent: Package | str
    """Or the file and line of an input."""
    child: Package
    parent_extras: frozenset[str]
    """The extras of the parent that bring it. Empty if the parent always has it."""
    extras: set[str] = field(default_factory=set)
    """Those that it asks of the child."""
    specifiers: dict[str, None] = field(default_factory=dict)
    """The bounds on the child, in order. Targets may have different ones."""
    targets: dict[TargetId, None] = field(default_factory=dict)


@dataclass
class MergedGraph:
    """What the locks of one set have."""

    set_name: str
    targets: list[TargetId] = field(default_factory=list)
    packages: dict[Package, list[TargetId]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)


def merge_by_set(targets: Iterable[LockedTarget]) -> list[MergedGraph]:
    """Return a graph for each set that has one of these targets."""
    by_set: dict[str, list[LockedTarget]] = {}
    for target in targets:
        by_set.setdefault(target.id.set_name, []).append(target)
    return [_merge(set_name, own) for set_name, own in by_set.items()]


def _merge(set_name: str, targets: Iterable[LockedTarget]) -> MergedGraph:
    graph = MergedGraph(set_name)
    edges: dict[tuple[Package | str, Package, frozenset[str]], Edge] = {}
    for target in targets:
        graph.targets.append(target.id)
        packages = {name: _package(target, name) for name in {need.dependency.name for need in target.needs}}
        for package in packages.values():
            graph.packages.setdefault(package, []).append(target.id)
        for need in target.needs:
            # A package may list itself, so that one extra brings others. What those need is listed anyway.
            if need.parent == need.dependency.name:
                continue
            key = packages[need.parent] if need.parent else need.location, packages[need.dependency.name], need.extras
            edge = edges.setdefault(key, Edge(*key))
            edge.extras |= need.dependency.extras
            edge.targets[target.id] = None
            if need.dependency.specifier:
                edge.specifiers[need.dependency.specifier] = None
    graph.packages = dict(sorted(graph.packages.items(), key=lambda item: item[0].sort_key))
    graph.edges = list(edges.values())
    return graph


def _package(target: LockedTarget, name: str) -> Package:
    if name in target.policy.members:
        member = target.policy.members[name]
        return Package(name, member.version, member=member.folder)
    pin = target.pins[name]
    return Package(name, pin.version, pin.as_source().source)
