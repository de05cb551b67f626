"""Reading, on other threads, the pages and metadata that are likely to be needed. This only fills caches.

An error is ignored here. It is cached, and is raised again if the solution really needs the package.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.errors import UpdaterError
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_NO_EXTRAS: frozenset[str] = frozenset()


def with_prefetcher(problems: Sequence[ResolutionProblem]) -> list[ResolutionProblem]:
    """Start reading ahead for some problems. Those of one set share a `Prefetcher`, and are returned with it."""
    by_set: dict[str, list[ResolutionProblem]] = {}
    for problem in problems:
        by_set.setdefault(problem.target_id.set_name, []).append(problem)
    prefetchers = {set_name: Prefetcher(same_set) for set_name, same_set in by_set.items()}
    return [replace(problem, prefetcher=prefetchers[problem.target_id.set_name]) for problem in problems]


class Prefetcher:
    """One walk for several targets. It reads the best release of each dependency as soon as the dependency is seen.

    A set of targets is a bit mask. Two threads may now and then take the same step, which does no harm.
    """

    def __init__(self, problems: Sequence[ResolutionProblem]) -> None:
        """Start with the input lines, and with all the pins that are to be read again."""
        self._targets = {1 << position: Candidates(problem) for position, problem in enumerate(problems)}
        self._submit = problems[0].index.client.ahead.start
        self._seen: dict[Hashable, int] = {}
        """The targets for which each step has been taken."""
        self._listed: set[str] = set()
        """The packages whose pages have arrived."""

        wanted: dict[Dependency, int] = {}
        pinned: dict[str, int] = {}
        for bit, problem in zip(self._targets, problems, strict=True):
            for line in problem.lines:
                if not line.constraint:
                    wanted[line.dependency] = wanted.get(line.dependency, 0) | bit
            for name in problem.request.locked:
                if name not in problem.records and problem.request.may_guess_index(name):
                    pinned[name] = pinned.get(name, 0) | bit
        self._follow(wanted)
        self._follow({Dependency(name): targets for name, targets in pinned.items()})

    def follow(self, problem: ResolutionProblem, dependencies: Iterable[Dependency]) -> None:
        """Follow dependencies that one target has come to, for the others too. They mostly go the same way."""
        for dependency in dependencies:
            if (dependency.name, dependency.specifier, dependency.extras) not in self._seen:
                self._follow({dependency: self._with_same_page(problem, dependency.name)})

    def read_versions(self, problem: ResolutionProblem, name: str, versions: Iterable[Version]) -> None:
        """Most of these will not be needed, so a pure wheel is read for only one target.

        Of their dependencies, only those with `==` are followed: such releases change along with their parent.
        """
        targets = self._with_same_page(problem, name)
        for version in versions:
            self._read_files(name, _NO_EXTRAS, version, targets, only_pins=True)

    def _with_same_page(self, problem: ResolutionProblem, name: str) -> int:
        """No index is to learn of a name that only another index's targets need."""
        if not problem.index.policy.lock_set.bound_indexes and name not in self._named_in_lines:
            return (1 << len(self._targets)) - 1
        sources = problem.request.sources_for(name)
        return sum(bit for bit, other in self._targets.items() if other.problem.request.sources_for(name) == sources)

    @cached_property
    def _named_in_lines(self) -> set[str]:
        return {line.dependency.name for target in self._targets.values() for line in target.problem.lines}

    def _new(self, step: Hashable, targets: int) -> list[tuple[int, Candidates]]:
        """Those of some targets for which a step has yet to be taken."""
        seen = self._seen.get(step, 0)
        self._seen[step] = seen | targets
        targets &= ~seen
        return [target for target in self._targets.items() if target[0] & targets] if targets else []

    def _follow(self, wanted: dict[Dependency, int], only_pins: bool = False) -> None:
        for dependency, targets in wanted.items():
            if only_pins and not dependency.is_pin:
                continue
            name = dependency.name
            unmet = []
            for bit, candidates in self._new((name, dependency.specifier, dependency.extras), targets):
                problem = candidates.problem
                if not (name in problem.records and dependency.allows(problem.records[name].version)):
                    unmet.append(bit)
            if unmet and name in self._listed:
                self._choose_versions(dependency, sum(unmet), only_pins)
            elif unmet:
                self._submit(partial(self._choose_versions, dependency, sum(unmet), only_pins))

    def _choose_versions(self, dependency: Dependency, targets: int, only_pins: bool) -> None:
        name = dependency.name
        by_version: dict[Version, int] = {}
        with suppress(UpdaterError):
            first = self._targets[targets & -targets]
            masks = first.version_masks(name)
            matching = masks.matching(dependency.specifier)
            self._listed.add(name)
            if not matching:
                return
            # Most requirements on a package differ only in a lower bound, and lead to the same releases.
            best = matching if first.problem.request.takes_lowest(name) else matching & -matching
            newest = masks.version(best & -best)
            for bit, candidates in self._new((name, best, dependency.extras), targets):
                # The lock has the dependencies of a pin that stays, and each of those is followed from the start.
                sealed = candidates.problem.sealed.get(name)
                if sealed and sealed.version == newest:
                    continue
                version = candidates.likely_version(dependency)
                if version:
                    by_version[version] = by_version.get(version, 0) | bit
        for version, users in by_version.items():
            self._read_files(name, dependency.extras, version, users, only_pins)

    def _read_files(self, name: str, extras: frozenset[str], version: Version, targets: int, only_pins: bool) -> None:
        """Targets that install the same file wait for it together, and different files are read side by side."""
        by_file: dict[str, list[tuple[int, Candidates]]] = {}
        with suppress(UpdaterError):
            for bit, candidates in self._new((name, version, extras, only_pins), targets):
                links = candidates.installable_files(name, version)
                # No package's code is run on a guess.
                if not isinstance(links, Rejection) and (links[0].tags or not candidates.needs_build(name, version)):
                    by_file.setdefault(links[0].name, []).append((bit, candidates))
                    # The other targets nearly always take the same pure wheel.
                    if only_pins and links[0].tags.endswith("-any"):
                        break
        # The first file leads to the next packages, and the others seldom add any.
        for position, users in enumerate(by_file.values()):
            self._submit(partial(self._read_release, name, extras, version, users, only_pins), urgent=position == 0)

    def _read_release(
        self, name: str, extras: frozenset[str], version: Version, users: list[tuple[int, Candidates]], only_pins: bool
    ) -> None:
        children: dict[Dependency, int] = {}
        with suppress(UpdaterError):
            for bit, candidates in users:
                problem = candidates.problem
                release = candidates.release(name, version)
                if isinstance(release, Release):
                    for child in problem.index.dependencies_of(release, extras, problem.overrides):
                        children[child] = children.get(child, 0) | bit
        self._follow(children, only_pins)
