"""Resolving with no backtracking. It often finds the solution, and it reads what an engine will ask for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from updater.model.dependency import Dependency
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem

MAX_READS = 5
"""How many releases of one package to read in search of acceptable metadata."""
_MAX_WALKS = 6


class GreedyResult(NamedTuple):
    """A graph that may or may not be a solution."""

    graph: Graph
    candidates: Candidates
    """Its `problem` includes what the graph has shown to be needed: pre-releases, and metadata that a lock lacks."""


def greedy_resolve(problem: ResolutionProblem, max_reads: int = MAX_READS) -> GreedyResult:
    """Give each package its preferred release, or else the best one that meets the requirements seen so far."""
    while True:
        candidates = Candidates(problem)
        graph = _walk(candidates, max_reads)
        dependencies = []
        for name in unsatisfiable_packages(candidates, graph, max_reads):
            dependencies += [requirement.dependency for requirement in graph.requirements[name]]
        widened = problem.knowing_extras(graph.extras).allowing_prereleases(dependencies)
        if widened is problem:
            return GreedyResult(graph, candidates)
        problem = widened


def unsatisfiable_packages(candidates: Candidates, graph: Graph, max_reads: int) -> list[str]:
    """Return the packages of a graph of which no release meets all the requirements."""
    unmet = [release.name for release, _ in graph.unmet_requirements()]
    unsatisfiable = []
    for name in dict.fromkeys([*graph.missing, *unmet]):
        dependencies = [requirement.dependency for requirement in graph.requirements[name]]
        if not candidates.best_release(name, dependencies, max_reads):
            unsatisfiable.append(name)
    return unsatisfiable


def takes_first_choices(candidates: Candidates, solution: Graph) -> bool:
    """Return whether each package has its best release, given only the inputs and the releases above it.

    An engine can do no better than such a solution.
    """
    problem = candidates.problem
    confirmed: set[str] = set()

    def confirm(name: str, requirements: Sequence[Requirement]) -> Release | None:
        if name not in confirmed:
            dependencies = [requirement.dependency for requirement in requirements]
            best = candidates.best_release(name, dependencies, MAX_READS)
            if not best or best.version != solution.releases[name].version:
                return None
            confirmed.add(name)
        return solution.releases[name]

    while True:
        graph = build_graph(problem.target, problem.lines, confirm, solution.overrides)
        # By now, more of the requirements on the missing packages are known.
        newly_confirmed = [name for name in graph.missing if confirm(name, graph.requirements[name])]
        if not newly_confirmed:
            return not graph.missing


def _walk(candidates: Candidates, max_reads: int) -> Graph:
    """A requirement that turns up after its package was chosen is known from the start of the next walk."""
    problem = candidates.problem
    seen_late: dict[str, list[Dependency]] = {}

    def choose(name: str, requirements: Sequence[Requirement]) -> Release | None:
        dependencies = [requirement.dependency for requirement in requirements]
        release = None
        if name in seen_late:
            release = candidates.best_release(name, dependencies + seen_late[name], max_reads)
        return release or candidates.best_release(name, dependencies, max_reads)

    for _ in range(_MAX_WALKS):
        graph = build_graph(problem.target, problem.lines, choose, problem.overrides)
        unmet = [requirement.dependency for _, requirement in graph.unmet_requirements()]
        new = [dependency for dependency in unmet if dependency not in seen_late.get(dependency.name, ())]
        if not new:
            break
        for dependency in new:
            seen_late.setdefault(dependency.name, []).append(dependency)
    return graph
