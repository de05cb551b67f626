"""Turning the graphs of a lock's targets into its pins."""

from __future__ import annotations

from collections.abc import Mapping

from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UsageError
from updater.model.graph import Graph
from updater.model.lock import Edge, Pin
from updater.model.markers import marker_for
from updater.model.target import Platform


def merge_pins(graphs: Mapping[Platform, Graph]) -> list[Pin]:
    """Platforms share a pin where they agree on its version, extras and source."""
    groups: dict[tuple[str, object], dict[Platform, Graph]] = {}
    for platform, graph in graphs.items():
        for name, release in graph.releases.items():
            key = name, (release.version, frozenset(graph.extras[name] & release.extras), release.source)
            groups.setdefault(key, {})[platform] = graph
    pins = []
    for (name, _), users in groups.items():
        seen = {(platform.system, platform.machine) for platform in users}
        for platform in graphs:
            if platform not in users and (platform.system, platform.machine) in seen:
                twin = next(
                    each for each in users if (each.system, each.machine) == (platform.system, platform.machine)
                )
                message = f"{twin} and {platform} differ on {name}, and no marker tells them apart"
                raise UsageError(message, fix="put {platform} in output, so that each has its own lock")
        pins.append(_pin(name, users, marker_for(users, graphs)))
    return pins


def _pin(name: str, users: Mapping[Platform, Graph], marker: str) -> Pin:
    graphs = list(users.values())
    releases = [graph.releases[name] for graph in graphs]
    first = releases[0]
    extras = frozenset(graphs[0].extras[name] & first.extras)
    declared: dict[Dependency, list[str]] = {}
    for platform, graph in users.items():
        for dependency in graph.dependencies_of(name):
            declared.setdefault(dependency, []).append(platform.name)
    edges = []
    for dependency in sorted(declared, key=str):
        # Platforms are named only where the edge's own marker does not already pick them.
        marked = [platform.name for platform, graph in users.items() if dependency.applies_to(graph.target, extras)]
        edges.append(Edge(dependency, () if marked == declared[dependency] else tuple(declared[dependency])))
    via = {
        f"{'-c' if need.origin.constraint else '-r'} {need.origin.path}"
        if isinstance(need.origin, InputLine)
        else need.origin.name
        for graph in graphs
        for need in graph.requirements[name]
    }
    return Pin(
        name=name,
        version=first.version,
        extras=extras,
        marker=marker,
        files=tuple(sorted({file for release in releases for file in release.files})),
        edges=tuple(edges),
        undeclared_extras=frozenset(extra for graph in graphs for extra in graph.extras[name]) - extras,
        requires_python=first.requires_python,
        source=first.source,
        yanked=any(release.yanked for release in releases),
        via=tuple(sorted(via - {name})),
    )
