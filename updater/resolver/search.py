"""Finding out whether a problem has a solution and, if it has none, why.

An engine says only that there is no solution, and each answer costs a process. A refusal asks dozens of such
questions, and must say what is in the way. So this search repeats the greedy walk, and learns from each dead end a
set of dependencies that no solution can have. It gives up on a hard problem, and the versions that it finds are never
locked: both are left to the engine.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.dependency import Dependency
from updater.model.errors import UpdaterError
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem

_MAX_WALKS = 300
_READ_AHEAD = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Conflict:
    """Dependencies that cannot all be met, since together they leave no release of one package."""

    dependencies: frozenset[Dependency]
    name: str
    requirements: tuple[Dependency, ...]
    """Those of `dependencies` that are on the package. The problem's lines on it count too."""
    causes: tuple[tuple[Release, Conflict], ...] = ()
    """Each release that installs and meets `requirements`, best first, with the conflict that it would complete."""

    def steps(self) -> Iterator[Conflict]:
        """Yield this conflict and every one that it follows from, once each."""
        seen = {self}
        queue = deque([self])
        while queue:
            conflict = queue.popleft()
            yield conflict
            for _, cause in conflict.causes:
                if cause not in seen:
                    seen.add(cause)
                    queue.append(cause)


class Outcome(NamedTuple):
    """The result of a search. It has neither a solution nor a conflict if the search gave up."""

    candidates: Candidates
    solution: Graph | None = None
    conflict: Conflict | None = None
    """A conflict among the input lines alone."""


class _GiveUp(Exception):
    """Going on would take a source build, or more walks than an engine is worth."""


def search(problem: ResolutionProblem) -> Outcome:
    """Look for a solution, or for a proof that there is none. No package's code is run."""
    while True:
        attempt = _Search(problem)
        try:
            outcome = attempt.run()
        except (_GiveUp, UpdaterError) as error:
            # The error may concern a release that an engine never looks at. If not, it is raised again then.
            log.debug("%s: the search gave up: %s", problem.target_id, error)
            return Outcome(attempt.candidates)
        if outcome.solution:
            widened = problem.knowing_extras(outcome.solution.extras)
        else:
            assert outcome.conflict
            widened = problem.allowing_prereleases(attempt.dependencies_on(outcome.conflict.steps()))
        if widened is problem:
            return outcome
        problem = widened


class _Search:
    """One search, with what it has learned so far."""

    def __init__(self, problem: ResolutionProblem) -> None:
        self.candidates = Candidates(problem)
        self._problem = problem
        self._overrides = problem.overrides
        self._from_lines = frozenset(line.dependency for line in problem.lines if not line.constraint)
        self._bounded = {line.dependency.name for line in problem.lines if line.dependency.specifier}
        self._bounded.update(problem.forced, problem.choices)

        self._conflicts: dict[Dependency, list[Conflict]] = {}
        """By each of their dependencies."""
        self._proof: Conflict | None = None
        self._seen_late: dict[str, list[Dependency]] = {}
        """All the requirements on a package in the last walk in which its release did not meet them."""
        self._retried: set[frozenset[Dependency]] = set()
        self._dependencies: dict[tuple[str, Version, frozenset[str]], tuple[Dependency, ...]] = {}
        self._checked: set[Dependency] = set()
        self._read: set[tuple[str, Version]] = set()

    def run(self) -> Outcome:
        for walk_count in range(_MAX_WALKS):
            # The first walk goes on past a dead end, to see every dependency that asks for a pre-release.
            graph, troubled = self._walk(stop_early=walk_count > 0)
            if graph.is_solution:
                return Outcome(self.candidates, solution=graph)
            has_progressed = self._learn_from(graph, troubled)
            if self._proof:
                return Outcome(self.candidates, conflict=self._proof)
            if not has_progressed:
                break
        raise _GiveUp("the problem is too hard")

    def dependencies_on(self, conflicts: Iterable[Conflict]) -> set[Dependency]:
        """Return the dependencies, of any release that was considered, on the packages of some conflicts."""
        names = {conflict.name for conflict in conflicts}
        return {
            dependency for listed in self._dependencies.values() for dependency in listed if dependency.name in names
        }

    def _walk(self, *, stop_early: bool) -> tuple[Graph, list[str]]:
        """A graph, and those of its packages that have no release or may have the wrong one."""
        in_force = set(self._from_lines)
        chosen_with: dict[str, frozenset[str]] = {}
        dead_ends: list[str] = []

        def choose(name: str, requirements: Sequence[Requirement]) -> Release | None:
            if dead_ends and stop_early:
                return None
            wanted = _dependencies_of(requirements)
            release = None
            if name in self._seen_late:
                release, _ = self._first_fit(name, wanted + self._seen_late[name], in_force)
            release = release or self._first_fit(name, wanted, in_force)[0]
            if release:
                chosen_with[name] = _extras_of(wanted)
                in_force.update(self._dependencies_with(release, chosen_with[name]))
            else:
                dead_ends.append(name)
            return release

        graph = build_graph(self._problem.target, self._problem.lines, choose, self._overrides)
        unmet = [release.name for release, _ in graph.unmet_requirements()]
        with_late_extras = [name for name, extras in chosen_with.items() if graph.extras[name] != extras]
        return graph, list(dict.fromkeys([*dead_ends, *unmet, *with_late_extras]))

    def _learn_from(self, graph: Graph, troubled: list[str]) -> bool:
        """Learn a conflict from each dead end and follow it upward. Returns whether the next walk can differ."""
        in_force = {dependency for listed in graph.requirements.values() for dependency in _dependencies_of(listed)}
        in_force |= self._from_lines
        has_progressed = False
        queue = deque(troubled)
        while queue and not self._proof:
            name = queue.popleft()
            wanted = _dependencies_of(graph.requirements[name])
            release, causes = self._first_fit(name, wanted, in_force)
            if release is None:
                conflict = self._conflict_on(name, wanted, causes)
                if self._learn(conflict):
                    has_progressed = True
                    queue += _parents_in(graph, conflict)
            elif release is not graph.releases.get(name) and frozenset(wanted) not in self._retried:
                self._retried.add(frozenset(wanted))
                self._seen_late[name] = wanted
                has_progressed = True
        return has_progressed

    def _first_fit(
        self, name: str, wanted: Sequence[Dependency], in_force: Set[Dependency]
    ) -> tuple[Release | None, list[tuple[Release, Conflict]]]:
        """The best release that completes no known conflict, and the conflict that rules out each better one."""
        extras = _extras_of(wanted)
        causes: list[tuple[Release, Conflict]] = []
        for position, version in enumerate(self.candidates.best_versions(name, wanted)):
            if (name, version) not in self._read:
                self._prepare_to_read(name, version, wanted, position)
            release = self.candidates.release(name, version)
            if not isinstance(release, Release):
                continue
            conflict = self._completed_conflict(self._dependencies_with(release, extras), in_force)
            if conflict is None:
                return release, causes
            causes.append((release, conflict))
        return None, causes

    def _prepare_to_read(self, name: str, version: Version, wanted: Sequence[Dependency], position: int) -> None:
        candidates = self.candidates
        if candidates.needs_new_build(name, version):
            raise _GiveUp(f"{name} {version} may have to be built")
        self._read.add((name, version))
        # Once two releases have failed, more are likely to.
        if position >= 2:
            for later in islice(candidates.best_versions(name, wanted), position + 1, position + _READ_AHEAD):
                if not candidates.is_source_only(name, later):
                    self._read.add((name, later))
                    self._problem.index.client.ahead.submit(partial(candidates.release, name, later))

    def _dependencies_with(self, release: Release, extras: frozenset[str]) -> tuple[Dependency, ...]:
        key = release.name, release.version, extras
        if key not in self._dependencies:
            target = self._problem.target
            active = active_dependencies(release.requires, target, extras & release.extras, self._overrides)
            self._dependencies[key] = tuple(active)
            for dependency in active:
                if dependency.name in self._bounded and dependency not in self._checked:
                    self._check_against_lines(dependency)
        return self._dependencies[key]

    def _check_against_lines(self, dependency: Dependency) -> None:
        """Most conflicts are between one dependency and an input line, and this finds them without a walk."""
        self._checked.add(dependency)
        if next(self.candidates.best_versions(dependency.name, [dependency]), None) is None:
            self._learn(Conflict(frozenset([dependency]), dependency.name, (dependency,)))

    def _completed_conflict(self, added: Sequence[Dependency], in_force: Set[Dependency]) -> Conflict | None:
        for dependency in added:
            for conflict in self._conflicts.get(dependency, ()):
                if all(member in in_force or member in added for member in conflict.dependencies):
                    return conflict
        return None

    def _conflict_on(self, name: str, wanted: list[Dependency], causes: list[tuple[Release, Conflict]]) -> Conflict:
        requirements = self._essential(name, wanted)
        dependencies = set(requirements)
        for release, cause in causes:
            dependencies |= cause.dependencies.difference(self._dependencies_with(release, _extras_of(wanted)))
        return Conflict(frozenset(dependencies), name, tuple(requirements), tuple(causes))

    def _essential(self, name: str, wanted: list[Dependency]) -> list[Dependency]:
        """Leave out the requirements that change nothing, the deepest first, so that the conflict recurs more often."""
        kept = list(dict.fromkeys(wanted))
        if len(kept) == 1:
            return kept
        versions = list(self.candidates.versions(name))

        def effect(dependencies: Sequence[Dependency]) -> tuple[int, frozenset[str]]:
            allowed = [version for version in versions if all(other.allows(version) for other in dependencies)]
            return len(allowed), _extras_of(dependencies) if allowed else frozenset()

        full_effect = effect(kept)
        for dependency in reversed(kept.copy()):
            rest = [other for other in kept if other != dependency]
            if rest and effect(rest) == full_effect:
                kept = rest
        return kept

    def _learn(self, conflict: Conflict) -> bool:
        """Returns whether the conflict is new."""
        if conflict.dependencies <= self._from_lines:
            self._proof = self._proof or conflict
        known = self._conflicts.get(conflict.requirements[0], ())
        if any(other.dependencies == conflict.dependencies for other in known):
            return False
        for dependency in conflict.dependencies:
            self._conflicts.setdefault(dependency, []).append(conflict)
        self._retried.clear()
        return True


def _dependencies_of(requirements: Iterable[Requirement]) -> list[Dependency]:
    """Constraints are left out: `Candidates` applies them, and they make nothing needed."""
    return [requirement.dependency for requirement in requirements if not requirement.is_constraint]


def _extras_of(dependencies: Iterable[Dependency]) -> frozenset[str]:
    return frozenset(extra for dependency in dependencies for extra in dependency.extras)


def _parents_in(graph: Graph, conflict: Conflict) -> list[str]:
    """The packages whose releases bring the dependencies of a conflict into a graph."""
    parents = set()
    for dependency in conflict.dependencies:
        for requirement in graph.requirements[dependency.name]:
            if requirement.dependency == dependency and isinstance(requirement.origin, Release):
                parents.add(requirement.origin.name)
    return sorted(parents)
