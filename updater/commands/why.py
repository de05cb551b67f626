"""`updater why`: the chains from input lines to a pin, from the locks alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.graph import Graph, Requirement
from updater.model.target import Target, TargetId
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling


@dataclass(frozen=True)
class Step:
    """One requirement in a chain. The field names are keys of the JSON output."""

    origin: str
    """An input's file and line, or a package and its version."""
    requirement: str
    constraint: bool = False


Chain = tuple[Step, ...]


@dataclass(frozen=True)
class Explanation:
    """Why a package is pinned, on the targets that have the same answer."""

    version: Version | None
    """None if it is not pinned."""
    chains: tuple[Chain, ...]
    """A shortest chain through each requirement on the package. All chains could be exponentially many."""
    targets: tuple[TargetId, ...]


_Answer = tuple[Version | None, tuple[Chain, ...]]


def why(workspace: Workspace, specs: Sequence[LockSpec], name: str) -> list[Explanation]:
    """Explain a package on each target of these locks, those that pin it first. Raises Refusal if none does."""
    targets_by_answer: dict[_Answer, list[TargetId]] = {}
    for spec in specs:
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            targets_by_answer.setdefault(_answer(workspace, spec, target, name), []).append(target_id)

    explanations = [
        Explanation(version, chains, tuple(target_ids)) for (version, chains), target_ids in targets_by_answer.items()
    ]
    if all(explanation.version is None for explanation in explanations):
        pinned = {pin.name for lock in workspace.locks.values() for pin in lock.pins} - {name}
        raise Refusal(f"{name} is not pinned", fix=suggest_spelling(name, pinned) if pinned else "updater lock")
    return sorted(explanations, key=lambda explanation: explanation.version is None)


def _answer(workspace: Workspace, spec: LockSpec, target: Target, name: str) -> _Answer:
    lock = workspace.locks.get(spec)
    if lock is None or name not in lock.pins_for(target):
        return None, ()
    graph = locked_graph(lock, target, workspace.policies[spec.set_name])
    return lock.pins_for(target)[name].version, _chains(graph, name)


def _chains(graph: Graph, name: str) -> tuple[Chain, ...]:
    chains = [tuple(map(_step, graph.shortest_chain(requirement))) for requirement in graph.requirements.get(name, ())]
    return tuple(sorted(dict.fromkeys(chains), key=len))


def _step(requirement: Requirement) -> Step:
    origin = requirement.origin
    return Step(
        origin=origin.location if isinstance(origin, InputLine) else str(origin),
        requirement=requirement.dependency.without_marker,
        constraint=requirement.is_constraint,
    )
