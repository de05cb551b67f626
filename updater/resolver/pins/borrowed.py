"""A target follows the pins of other platforms where it has none, but not a pin that its platform holds back."""

from __future__ import annotations

from dataclasses import replace

from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UpdaterError
from updater.model.graph import Graph
from updater.model.target import Platform, Target
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.provider import NeedsBuild
from updater.resolver.solver import search
from updater.system.threads import parallel_map


def without_held_back_preferences(problem: ResolutionProblem, graph: Graph) -> ResolutionProblem:
    """Return the problem without each preference that its own platform could not upgrade. With none, return it."""
    candidates = Candidates(problem)
    borrowed = problem.request.borrowed_from
    lenders = {platform: _on_platform(problem, platform) for platform in set(borrowed.values())}

    def is_held_back(name: str) -> bool:
        preferred = problem.preferred[name][0]
        has_newer = any(candidates.installable_versions(name, lambda version: version > preferred))
        return has_newer and not _can_upgrade(lenders[borrowed[name]], name)

    names = [name for name in graph.releases if name in borrowed and name in problem.preferred]
    held_back = {name for name, is_held in zip(names, parallel_map(is_held_back, names), strict=True) if is_held}
    if not held_back:
        return problem
    preferred = {name: versions for name, versions in problem.preferred.items() if name not in held_back}
    return replace(problem, preferred=preferred, minimal_upgrade=problem.minimal_upgrade - held_back)


def _on_platform(problem: ResolutionProblem, platform: Platform) -> ResolutionProblem:
    """The same Python on another platform, where the inputs only limit versions."""
    target = Target(problem.target.python, platform)
    lines = [replace(line, constraint=True) for line in problem.request.policy.lines_for(target)]
    other = problem.for_request(replace(problem.request, target=target, requirements=lines))
    return replace(other, records={}, sealed={}, movable=None)


def _can_upgrade(problem: ResolutionProblem, name: str) -> bool:
    newer = Dependency(name, specifier=f">{problem.preferred[name][0].public}")
    try:
        outcome = search(replace(problem, lines=[*problem.lines, InputLine(newer, name, 0)]), may_build=False)
    except (NeedsBuild, UpdaterError):
        return True
    return outcome.graph is not None
