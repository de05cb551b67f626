"""`updater why`: the chains from input lines to a pin, from the locks alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from updater.lockfile.members import member_requirements
from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.active import Overrides
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.graph import Graph, Requirement
from updater.model.lock import Pin
from updater.model.target import Target, TargetId
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling
from updater.project.policy import Policy


@dataclass(frozen=True)
class Step:
    """One requirement in a chain. The field names are keys of the JSON output."""

    origin: str
    """An input's file and line, or a package and its version."""
    requirement: str
    """As it applies, so after any override."""
    constraint: bool = False
    overridden: str | None = None
    """The requirement that the origin declares, if `override-dependencies` replaces it."""


Chain = tuple[Step, ...]


@dataclass(frozen=True)
class Explanation:
    """Why a package is pinned, on the targets that have the same answer."""

    version: Version | None
    """None if it is not pinned."""
    chains: tuple[Chain, ...]
    """A shortest chain through each requirement on the package. All chains could be exponentially many."""
    removed_by: str | None = None
    """If a setting keeps it out, that setting and its line. The chains then show what would have required it."""
    member: str | None = None
    """If it is one of the project's own packages, its folder."""
    source: str | None = None
    """For a git requirement or a built wheel, what its file was made from."""
    targets: tuple[TargetId, ...] = ()


def why(workspace: Workspace, specs: Sequence[LockSpec], name: str) -> list[Explanation]:
    """Explain a package on each target of these locks, those that pin it first.

    Raises Refusal if no target pins it or would without a setting that removes it.
    """
    targets_by_answer: dict[Explanation, list[TargetId]] = {}
    for spec in specs:
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            targets_by_answer.setdefault(_explain(workspace, spec, target, name), []).append(target_id)

    explanations = [replace(answer, targets=tuple(target_ids)) for answer, target_ids in targets_by_answer.items()]
    if all(explanation.version is None and not explanation.chains for explanation in explanations):
        pinned = {pin.name for lock in workspace.locks.values() for pin in lock.pins} - {name}
        raise Refusal(f"{name} is not pinned", fix=suggest_spelling(name, pinned) if pinned else "updater lock")
    return sorted(explanations, key=lambda explanation: explanation.version is None)


def _explain(workspace: Workspace, spec: LockSpec, target: Target, name: str) -> Explanation:
    lock = workspace.locks.get(spec)
    if lock is None:
        return Explanation(version=None, chains=())
    policy = workspace.policies[spec.set_name]
    pin = lock.pins_for(target).get(name)
    if pin:
        return Explanation(
            version=pin.version, chains=_chains(locked_graph(lock, target, policy), name), source=_made_from(pin)
        )
    if name in policy.members:
        graph = locked_graph(lock, target, policy)
        graph.requirements[name] = member_requirements(policy, graph).get(name, [])
        if graph.requirements[name]:
            return Explanation(version=None, chains=_chains(graph, name), member=policy.members[name].folder)

    setting = _setting_that_removes(name, policy, target)
    if setting:
        chains = _chains(locked_graph(lock, target, _without_settings_for(name, policy)), name)
        if chains:
            return Explanation(version=None, chains=chains, removed_by=setting)
    return Explanation(version=None, chains=())


def _made_from(pin: Pin) -> str | None:
    if pin.commit:
        return f"{'built from ' if pin.built_from else ''}{pin.as_source().source} at {pin.commit}"
    return f"built from {pin.built_from.archive.name}" if pin.built_from else None


def _setting_that_removes(name: str, policy: Policy, target: Target) -> str | None:
    for exclusion in policy.overrides.exclusions:
        if exclusion.matches(name, target):
            return f"exclude-dependencies ({policy.lock_set.config_name}:{exclusion.line})"
    overrides = policy.overrides.replacements.get(name)
    # An override replaces a dependency on every target, so where its marker does not match, nothing is left.
    if overrides and not any(override.dependency.applies_to(target) for override in overrides):
        return f"override-dependencies ({overrides[0].location})"
    return None


def _without_settings_for(name: str, policy: Policy) -> Policy:
    """Other excluded packages come back too. They have no pin, so no chain leads through them."""
    replacements = {package: lines for package, lines in policy.overrides.replacements.items() if package != name}
    return replace(policy, overrides=Overrides(replacements=replacements, members=policy.members))


def _chains(graph: Graph, name: str) -> tuple[Chain, ...]:
    chains = [tuple(map(_step, graph.shortest_chain(requirement))) for requirement in graph.requirements.get(name, ())]
    return tuple(sorted(dict.fromkeys(chains), key=len))


def _step(requirement: Requirement) -> Step:
    origin = requirement.origin
    declared = requirement.dependency.overrides
    through = f", through {requirement.dependency.through.name}," if requirement.dependency.through else ""
    return Step(
        origin=origin.location if isinstance(origin, InputLine) else f"{origin}{through}",
        requirement=requirement.dependency.without_marker,
        constraint=requirement.is_constraint,
        overridden=declared.without_marker if declared else None,
    )
