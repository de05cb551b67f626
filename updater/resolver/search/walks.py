"""Walking the graph again and again, each time with what the last walk has taught."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from updater.model.conflict import Conflict
from updater.model.dependency import Dependency
from updater.model.errors import UpdaterError
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.search.chooser import Choice, Chooser, NeedsBuild, extras_of

_MAX_WALKS = 300

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """The result of a search. It has neither a solution nor a conflict if the search gave up."""

    candidates: Candidates
    solution: Graph | None = None
    conflict: Conflict | None = None
    """A conflict among the input lines alone."""


def search(problem: ResolutionProblem) -> Outcome:
    """Look for a solution, or for a proof that there is none. No package's code is run."""
    while True:
        candidates = Candidates(problem)
        chooser = Chooser(candidates)
        try:
            solution = _Walks(problem, chooser).run()
        except (NeedsBuild, UpdaterError) as error:
            # The error may concern a release that an engine never looks at. If not, it is raised again then.
            log.debug("%s: the search gave up: %s", problem.target_id, error)
            return Outcome(candidates)
        if solution:
            widened = problem.knowing_extras(solution.extras)
        elif chooser.proof:
            widened = problem.allowing_prereleases(chooser.dependencies_on(chooser.proof.steps()))
        else:
            log.debug("%s: the search gave up: the problem is too hard", problem.target_id)
            return Outcome(candidates)
        if widened is problem:
            return Outcome(candidates, solution, None if solution else chooser.proof)
        problem = widened


class _Walks:
    """The walks of one search."""

    def __init__(self, problem: ResolutionProblem, chooser: Chooser) -> None:
        self._problem = problem
        self._chooser = chooser
        self._seen_late: dict[str, list[Dependency]] = {}
        """All the requirements on a package in the last walk in which its release did not meet them."""
        self._retried: set[frozenset[Dependency]] = set()
        """The values of `_seen_late` since the last new conflict."""

    def run(self) -> Graph | None:
        """Returns None once the chooser has a proof, or on giving up."""
        chooser = self._chooser
        for walk_count in range(_MAX_WALKS):
            chooser.postponed.clear()
            conflict_count = len(chooser.conflicts)
            # The first walk goes on past a dead end, to see every dependency that asks for a pre-release.
            graph, troubled = self._walk(stop_early=walk_count > 0)
            if graph.is_solution:
                return graph
            has_late_requirements = self._learn_from(graph, troubled)
            if chooser.proof:
                break
            if len(chooser.conflicts) > conflict_count:
                self._retried.clear()
            elif not has_late_requirements:
                if not chooser.postponed:
                    break
                chooser.resume_cheapest()
        return None

    def _walk(self, *, stop_early: bool) -> tuple[Graph, list[str]]:
        """A graph, and those of its packages that have no release or may have the wrong one."""
        chooser = self._chooser
        in_force = set(chooser.from_lines)
        chosen_with: dict[str, frozenset[str]] = {}
        dead_ends: list[str] = []

        def choose(name: str, requirements: Sequence[Requirement]) -> Release | None:
            if dead_ends and stop_early:
                return None
            wanted = _dependencies_of(requirements)
            choice = Choice()
            if name in self._seen_late:
                choice = chooser.choose(name, wanted + self._seen_late[name], in_force)
            if not choice.release:
                choice = chooser.choose(name, wanted, in_force)
            if choice.release:
                chosen_with[name] = extras_of(wanted)
                in_force.update(chooser.dependencies_of(choice.release, chosen_with[name]))
            elif choice.conflict:
                dead_ends.append(name)
            return choice.release

        graph = build_graph(self._problem.target, self._problem.lines, choose, self._problem.overrides)
        unmet = [release.name for release, _ in graph.unmet_requirements()]
        with_late_extras = [name for name, extras in chosen_with.items() if graph.extras[name] != extras]
        return graph, list(dict.fromkeys([*dead_ends, *unmet, *with_late_extras]))

    def _learn_from(self, graph: Graph, troubled: list[str]) -> bool:
        """Learn a conflict from each dead end and follow it upward. Returns whether `_seen_late` has changed."""
        chooser = self._chooser
        in_force = {dependency for listed in graph.requirements.values() for dependency in _dependencies_of(listed)}
        in_force |= chooser.from_lines
        has_changed = False
        queue = deque(troubled)
        while queue and not chooser.proof:
            name = queue.popleft()
            wanted = _dependencies_of(graph.requirements[name])
            release, conflict = chooser.choose(name, wanted, in_force)
            if conflict and conflict not in chooser.conflicts:
                chooser.learn(conflict)
                queue += _parents_in(graph, conflict)
            elif release and release is not graph.releases.get(name) and frozenset(wanted) not in self._retried:
                self._retried.add(frozenset(wanted))
                self._seen_late[name] = wanted
                has_changed = True
        return has_changed


def _dependencies_of(requirements: Iterable[Requirement]) -> list[Dependency]:
    """Constraints are left out: `Candidates` applies them, and they make nothing needed."""
    return [requirement.dependency for requirement in requirements if not requirement.is_constraint]


def _parents_in(graph: Graph, conflict: Conflict) -> list[str]:
    """The packages whose releases bring the dependencies of a conflict into a graph."""
    parents = set()
    for dependency in conflict.dependencies:
        for requirement in graph.requirements[dependency.name]:
            if requirement.dependency == dependency and isinstance(requirement.origin, Release):
                parents.add(requirement.origin.name)
    return sorted(parents)
