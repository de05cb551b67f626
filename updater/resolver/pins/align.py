"""Giving a package one version on several targets, wherever one fits them all.

The builds of one release, such as 2.0 and 2.0+cpu, count as one version.
"""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.graph import Graph
from updater.model.release import public_version
from updater.model.target import TargetId
from updater.resolver.candidates import Candidates
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver
from updater.resolver.version_masks import bits_of

_MAX_VERSIONS = 8
"""How many versions of one package to try. Each takes a search for each target."""

log = logging.getLogger(__name__)


def align(
    solver: Solver, problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph], upgraded: Collection[str]
) -> dict[TargetId, Graph]:
    """Move each package to one version on all targets where possible. Forced versions do not change.

    Neither do the packages in `upgraded`, those of `-P`, if they have one version already.
    """
    best = {problem.target_id: graphs[problem.target_id] for problem in problems}
    # Aligning one package may make room for another that was tried before it.
    while extra_versions := _extra_versions(best.values()):
        aligned = _align_each_once(solver, problems, best, upgraded)
        if _extra_versions(aligned.values()) >= extra_versions:
            break
        best = aligned
    return best


def _versions_in(graphs: Iterable[Graph], name: str) -> set[Version]:
    return {public_version(graph.releases[name].version) for graph in graphs if name in graph.releases}


def _count_versions(graphs: Iterable[Graph]) -> Counter[str]:
    pins = {(name, release.version) for graph in graphs for name, release in graph.releases.items()}
    return Counter(name for name, _ in {(name, public_version(version)) for name, version in pins})


def _extra_versions(graphs: Iterable[Graph]) -> int:
    """How many more versions than packages some graphs have between them."""
    counts = _count_versions(graphs)
    return counts.total() - len(counts)


def _align_each_once(
    solver: Solver, problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph], upgraded: Collection[str]
) -> dict[TargetId, Graph]:
    alignment = _Alignment(solver, problems, graphs)
    for name in upgraded:
        versions = _versions_in(graphs.values(), name)
        if len(versions) == 1:
            alignment.agreed[name] = versions.pop()

    tried: set[str] = set()
    # Parents go first, since aligning them often aligns what they depend on.
    while untried := [name for name in differing_packages(alignment.graphs.values()) if name not in tried]:
        for name in untried:
            if len(_versions_in(alignment.graphs.values(), name)) > 1:
                tried.add(name)
                alignment.align_package(name)
    return alignment.graphs


def differing_packages(graphs: Collection[Graph]) -> list[str]:
    """Return the packages that have more than one version among some graphs, parents first."""
    unordered = {name for name, count in _count_versions(graphs).items() if count > 1}
    differing = []
    for graph in graphs:
        if not unordered.isdisjoint(graph.releases):
            differing += [name for name in graph.parents_first() if name in unordered]
            unordered.difference_update(differing)
    return differing


def _kept_pins(problem: ResolutionProblem, graph: Graph) -> dict[str, Version]:
    """Return the target's own pins that a graph has not moved."""
    return {
        name: version
        for name, version in graph.versions.items()
        if name in problem.pinned and version == problem.preferred[name][0]
    }


class _Alignment:
    """The graphs of some targets, as they are aligned one package at a time."""

    def __init__(self, solver: Solver, problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph]) -> None:
        self._solver = solver
        self._problems = problems
        self.graphs = {problem.target_id: graphs[problem.target_id] for problem in problems}
        self.agreed: dict[str, Version] = {}
        """The public version of each package that is not to change again."""

    def align_package(self, name: str) -> None:
        users = [
            problem.adapted_to(self.graphs[problem.target_id])
            for problem in self._problems
            if name in self.graphs[problem.target_id].releases
        ]
        # A new package moves no pin if one of its releases fits.
        if not any(name in problem.request.locked for problem in users):
            keeping = [problem.forcing(_kept_pins(problem, self.graphs[problem.target_id])) for problem in users]
            if keeping != users and self._try_common_versions(name, keeping):
                return
        self._try_common_versions(name, users)

    def _try_common_versions(self, name: str, users: Sequence[ResolutionProblem]) -> bool:
        for version in islice(self._common_versions(name, users), _MAX_VERSIONS):
            moved = self._move_all(name, version, users)
            if moved is not None:
                log.debug("aligned %s at %s", name, version)
                self.graphs.update(moved)
                self.agreed[name] = version
                return True
        return False

    def _common_versions(self, name: str, users: Sequence[ResolutionProblem]) -> Iterator[Version]:
        """Those that some target has already, newest first, then the nearest above them, then those below."""
        all_candidates = [Candidates(problem) for problem in users]

        def fits_all(version: Version) -> bool:
            return all(self._may_fit(candidates, name, version) for candidates in all_candidates)

        in_use = sorted(_versions_in(self.graphs.values(), name), reverse=True)
        yield from filter(fits_all, in_use)
        if any(name in problem.forced for problem in users):
            return
        others = sorted(set(map(public_version, all_candidates[0].installable_versions(name))).difference(in_use))
        yield from filter(fits_all, [version for version in others if version > in_use[0]])
        yield from filter(fits_all, [version for version in reversed(others) if version < in_use[0]])

    def _may_fit(self, candidates: Candidates, name: str, public: Version) -> bool:
        problem = candidates.problem
        graph = self.graphs[problem.target_id]
        if public_version(graph.releases[name].version) == public:
            return True
        if name in problem.forced:
            return False
        pin = problem.request.locked.get(name)
        masks = candidates.version_masks(name)
        for version in map(masks.version, bits_of(masks.matching(f"=={public}"))):
            # Whatever rejects the target's old pin came in with the new version, and may go with it.
            is_old_pin = pin is not None and pin.version == version
            if (is_old_pin or not graph.requirements_rejecting(name, version)) and candidates.is_usable(name, version):
                return True
        return False

    def _move_all(
        self, name: str, version: Version, users: Sequence[ResolutionProblem]
    ) -> dict[TargetId, Graph] | None:
        """The new graphs of the targets that have another version now, or None if one of them cannot have this one."""
        limits = [
            Dependency(other, specifier=f"=={public}") for other, public in {**self.agreed, name: version}.items()
        ]
        moved = {}
        for problem in users:
            graph = self.graphs[problem.target_id]
            if public_version(graph.releases[name].version) == version:
                continue
            current = {other: (current_version,) for other, current_version in graph.versions.items()}
            attempt = replace(
                problem,
                limits=limits,
                preferred={**problem.preferred, **current},
                minimal_upgrade=frozenset(),
            )
            solution = resolve_keeping_pins(self._solver, attempt).graph
            # Changing a parent so that the package is no longer needed does not align it.
            if solution is None or name not in solution.releases:
                return None
            moved[problem.target_id] = solution
        return moved
