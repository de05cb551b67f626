"""Who needs whom in a lock. Unlike in the resolver's graph, a member stands between its parents and its children."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.active import overridden_dependencies
from updater.model.dependency import Dependency, InputLine
from updater.model.target import Target
from updater.project.config.sets import LockSpec


class Need(NamedTuple):
    """A dependency that counts on a target."""

    parent: str
    """A pin or a member. Empty for an input line."""
    dependency: Dependency
    extras: frozenset[str] = frozenset()
    """The extras of the parent that bring it. Empty if the parent always has it."""
    location: str = ""
    """For an input line, its file and line."""


def locked_needs(workspace: Workspace, spec: LockSpec, target: Target) -> list[Need]:
    """Return every dependency that leads to a pin or a member of a target. The lock must exist."""
    policy = workspace.policies[spec.set_name]
    overrides = policy.overrides
    graph = locked_graph(workspace.locks[spec], target, policy)

    def of_lines(lines: Iterable[InputLine]) -> list[Need]:
        effective = overrides.effective_lines(lines, target)
        return [Need("", line.dependency, location=line.location) for line in effective if not line.constraint]

    needs = of_lines(_input_lines(workspace, spec.set_name, target))
    for name, release in graph.releases.items():
        extras = graph.active_extras(name)
        dependencies = overridden_dependencies(release.requires, target, extras, overrides)
        needs += [Need(name, dependency, dependency.marker_extras & extras) for dependency in dependencies]

    followed = set()
    # The list grows as members are found.
    for need in needs:
        member = overrides.members.get(need.dependency.name)
        for extra in ("", *sorted(need.dependency.extras)):
            if member and (member.name, extra) not in followed:
                followed.add((member.name, extra))
                lines = overrides.effective_lines(member.requirements.get(extra, ()), target)
                needs += [Need(member.name, line.dependency, frozenset({extra} - {""})) for line in lines]

    known = graph.releases.keys() | overrides.members.keys()
    needs = [need for need in needs if need.dependency.name in known]
    # An included lock may have a pin that nothing asks for under this set's settings.
    unreached = graph.releases.keys() - with_dependencies([""], needs)
    return needs + of_lines(line for line in policy.lines_for(target) if line.dependency.name in unreached)


def with_dependencies(names: Iterable[str], needs: Iterable[Need]) -> set[str]:
    """Return some packages with all that they need, directly or not."""
    children: dict[str, list[str]] = {}
    for need in needs:
        children.setdefault(need.parent, []).append(need.dependency.name)
    found = set(names)
    pending = list(found)
    while pending:
        added = set(children.get(pending.pop(), ())) - found
        found |= added
        pending += added
    return found


def _input_lines(workspace: Workspace, set_name: str, target: Target) -> Iterator[InputLine]:
    """An included lock stands for the inputs that it was made from, or each of its pins would count as asked for."""
    inputs = workspace.policies[set_name].inputs
    yield from inputs.lines
    for base in inputs.base_locks:
        if not base.constraint and base.scope.includes(target):
            yield from _input_lines(workspace, base.set_name, target)
