"""`updater why`: the chains from input lines to a pin, from the locks alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.dependency import InputLine
from updater.model.graph import Graph, Requirement
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec


@dataclass(frozen=True)
class Step:
    origin: str
    """An input's file and line, or a package and its version."""
    requirement: str
    constraint: bool = False


Chain = tuple[Step, ...]


@dataclass(frozen=True)
class Reasons:
    """What some targets agree on."""

    version: Version | None
    """None where it is not pinned."""
    chains: tuple[Chain, ...]
    """A shortest one through each thing that asks for the package. All paths could be exponentially many."""
    targets: tuple[TargetId, ...]


def why(workspace: Workspace, specs: Sequence[LockSpec], name: str) -> list[Reasons]:
    groups: dict[tuple[Version | None, tuple[Chain, ...]], list[TargetId]] = {}
    for spec in specs:
        lock = workspace.locks.get(spec)
        for target, label in zip(spec.targets, spec.target_ids, strict=True):
            if lock and (pin := lock.pins_for(target).get(name)):
                key = pin.version, chains(locked_graph(lock, target, workspace.policies[spec.set_name]), name)
                groups.setdefault(key, []).append(label)
            else:
                groups.setdefault((None, ()), []).append(label)
    found = [Reasons(*key, tuple(labels)) for key, labels in groups.items()]
    return sorted(found, key=lambda each: each.version is None)


def chains(graph: Graph, name: str) -> tuple[Chain, ...]:
    """Shortest first."""
    found = dict.fromkeys(tuple(map(_step, graph.shortest_chain(need))) for need in graph.requirements.get(name, ()))
    return tuple(sorted(found, key=len))


def _step(need: Requirement) -> Step:
    origin = need.origin.location if isinstance(need.origin, InputLine) else str(need.origin)
    return Step(origin, need.dependency.without_marker, need.is_constraint)
