"""Turning the graphs of a lock's targets into its pins."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from updater.lockfile.pins import without_secrets
from updater.model.active import recorded_dependencies
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UsageError
from updater.model.graph import Graph, Requirement
from updater.model.lock import Edge, Pin
from updater.model.markers import marker_for, supports_python
from updater.model.target import Target


def merge_pins(graphs: Iterable[Graph]) -> list[Pin]:
    """Return the pins of a lock. Targets share a pin where they agree on its version, extras and source."""
    all_targets = []
    users_by_choice: dict[tuple[str, object], list[Graph]] = {}
    for graph in graphs:
        all_targets.append(graph.target)
        for name, release in graph.releases.items():
            # Two commits of a git requirement may have one version.
            commit = release.files if release.source.git else ()
            choice = release.version, graph.active_extras(name), release.source, commit
            users_by_choice.setdefault((name, choice), []).append(graph)

    pins = []
    for (name, _), users in users_by_choice.items():
        targets = [graph.target for graph in users]
        marker = ""
        if len(targets) < len(all_targets):
            require_a_marker_can_select(name, targets, all_targets)
            marker = marker_for(targets, all_targets)
        pins.append(_make_pin(name, users, marker))
    return pins


def require_a_marker_can_select(name: str, chosen: Sequence[Target], among: Sequence[Target]) -> None:
    """Raise UsageError if none can: no marker tells glibc from musl, or a free-threaded Python from the usual one."""
    chosen_by_markers = {_seen_by_markers(target): target for target in chosen}
    for target in among:
        twin = chosen_by_markers.get(_seen_by_markers(target))
        if twin is None or target in chosen:
            continue
        if twin.python == target.python:
            pair, placeholder = f"{twin.platform} and {target.platform}", "{platform}"
        else:
            pair, placeholder = f"Python {twin.python} and {target.python}", "{python}"
        message = f"{pair} differ on {name}, and no marker tells them apart"
        raise UsageError(message, fix=f"put {placeholder} in output, so that each has its own lock")


def _seen_by_markers(target: Target) -> tuple[int, str, str]:
    return target.python.minor, target.platform.system, target.platform.machine


def _make_pin(name: str, users: Sequence[Graph], marker: str) -> Pin:
    releases = [graph.releases[name] for graph in users]
    first = releases[0]
    extras = users[0].active_extras(name)
    requested_extras = frozenset(extra for graph in users for extra in graph.extras[name])
    via = {_describe_origin(requirement) for graph in users for requirement in graph.requirements[name]}
    # Each Python's wheel may require that very Python.
    fits_every_python = all(supports_python(first.requires_python, graph.target.python) for graph in users)
    return Pin(
        name=name,
        version=first.version,
        extras=extras,
        marker=marker,
        files=tuple(sorted({file for release in releases for file in release.files})),
        edges=_merge_edges(name, users, extras),
        undeclared_extras=requested_extras - extras,
        requires_python=first.requires_python if fits_every_python else "",
        source=first.source,
        yanked=any(release.yanked for release in releases),
        via=tuple(sorted(via - {name, ""})),
        exact=any(release.exact for release in releases),
        declared_metadata=first.declared_metadata,
        risks=frozenset(risk for release in releases for risk in release.risks),
        build_requires=tuple(sorted({tool for release in releases for tool in release.build_requires}, key=str)),
        build_settings=max(release.build_settings for release in releases),
        has_unlisted_hash=any(release.has_unlisted_hash for release in releases),
    )


def _describe_origin(requirement: Requirement) -> str:
    """As pip-compile writes it after `via`."""
    origin = requirement.origin
    if isinstance(origin, InputLine):
        if origin.constraint and not origin.line:
            # A bound of `-P` holds for one run.
            return ""
        return f"-c {origin.path}" if origin.constraint else f"-r {origin.path}"
    return origin.name


def _merge_edges(name: str, users: Sequence[Graph], extras: frozenset[str]) -> tuple[Edge, ...]:
    """The dependencies as they are declared. Overrides are not recorded, so that `check` sees when one is removed."""
    overrides = users[0].overrides
    targets = [graph.target for graph in users]
    declared_on: dict[Dependency, list[Target]] = {}
    for graph in users:
        for dependency in recorded_dependencies(graph.releases[name].requires, graph.target, extras, overrides):
            declared_on.setdefault(dependency, []).append(graph.target)

    edges = []
    for dependency in sorted(declared_on, key=str):
        only_on: tuple[str, ...] = ()
        if len(declared_on[dependency]) < len(targets):
            by_marker = [each for each in targets if recorded_dependencies([dependency], each, extras, overrides)]
            only_on = () if by_marker == declared_on[dependency] else _name_targets(declared_on[dependency], targets)
        edges.append(Edge(without_secrets(dependency), only_on))
    return tuple(edges)


def _name_targets(chosen: list[Target], among: list[Target]) -> tuple[str, ...]:
    """By their platforms alone where that is enough, as it always is in a lock for one Python."""
    platforms = dict.fromkeys(target.platform.name for target in chosen)
    if chosen == [target for target in among if target.platform.name in platforms]:
        return tuple(platforms)
    return tuple(map(str, chosen))
