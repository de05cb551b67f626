"""Choosing one package's release so that it completes no known conflict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from itertools import dropwhile, islice
from typing import NamedTuple

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.conflict import Conflict, ConflictSet
from updater.model.dependency import Dependency
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.prefetch import prefetch
from updater.resolver.target_index import Rejection

_READ_AT_ONCE = 2
"""Once this many releases of a package have failed, more are likely to."""
_MAX_READ_AHEAD = 32
_PLATFORM_WHEEL_COST = 5
"""A pure wheel is read once for all targets, and a platform's wheel again for each."""
_MAX_DEPTH = 40
"""How far to look below a release before choosing it. A later walk finds what lies deeper."""


class NeedsBuild(Exception):
    """Going on may take a source build."""


class Choice(NamedTuple):
    """The best release that fits, or why there is none. With neither, the package was postponed."""

    release: Release | None = None
    conflict: Conflict | None = None


class Chooser:
    """Chooses releases for one search, and keeps what that search has learned."""

    def __init__(self, candidates: Candidates) -> None:
        problem = candidates.problem
        self._candidates = candidates
        self._overrides = problem.overrides
        self.from_lines = frozenset(line.dependency for line in problem.lines if not line.constraint)
        self._bounded = {line.dependency.name for line in problem.lines if line.dependency.specifier}
        self._bounded.update(problem.forced, problem.choices)

        self.conflicts = ConflictSet()
        self.proof: Conflict | None = None
        """A conflict among the input lines alone."""
        self._failed: set[str] = set()
        self._suspected = ConflictSet(problem.suspected)
        self._tested: set[Conflict] = set()
        self._depth = 0

        self.postponed: dict[str, int] = {}
        """Packages whose long history has not been read, since the search may do without it. Each with its cost."""
        self._resumed = {conflict.name for conflict in problem.suspected}
        self._read: defaultdict[str, set[Version]] = defaultdict(set)
        self._dependencies: dict[tuple[str, Version, frozenset[str]], list[Dependency]] = {}
        self._checked: set[Dependency] = set()
        self._looked_below: set[Dependency] = set()

    def choose(self, name: str, wanted: Sequence[Dependency], in_force: Set[Dependency]) -> Choice:
        """Return the best release that meets some requirements and completes no conflict. Raises NeedsBuild."""
        extras = extras_of(wanted)
        causes: list[tuple[Release, Conflict]] = []
        for position, version in enumerate(self._candidates.best_versions(name, wanted)):
            if version not in self._read[name] and not self._start_reading(name, version, wanted, position):
                return Choice()
            release = self._candidates.release(name, version)
            if not isinstance(release, Release):
                continue
            dependencies = self.dependencies_of(release, extras)
            conflict = self._completed_conflict(dependencies, in_force)
            if conflict is None:
                prefetch(self._candidates, dependencies)
                return Choice(release)
            causes.append((release, conflict))
        return Choice(conflict=self._conflict_on(name, wanted, causes))

    def learn(self, conflict: Conflict) -> None:
        """Avoid a conflict from now on."""
        if conflict.dependencies <= self.from_lines:
            self.proof = self.proof or conflict
        self.conflicts.add(conflict)
        self._failed.add(conflict.name)

    def resume_cheapest(self) -> None:
        """Read on in the cheapest of the postponed histories."""
        self._resumed.add(min(self.postponed, key=self.postponed.__getitem__))

    def dependencies_of(self, release: Release, extras: frozenset[str]) -> list[Dependency]:
        """Return the dependencies of a release that count when some extras are requested of it."""
        key = release.name, release.version, extras
        if key not in self._dependencies:
            target = self._candidates.problem.target
            active = active_dependencies(release.requires, target, extras & release.extras, self._overrides)
            self._dependencies[key] = active
        return self._dependencies[key]

    def dependencies_on(self, conflicts: Iterable[Conflict]) -> set[Dependency]:
        """Return the dependencies, of any release that was considered, on the packages of some conflicts."""
        names = {conflict.name for conflict in conflicts}
        return {
            dependency for listed in self._dependencies.values() for dependency in listed if dependency.name in names
        }

    def _start_reading(self, name: str, version: Version, wanted: Sequence[Dependency], position: int) -> bool:
        """Returns False if the package is postponed instead."""
        candidates = self._candidates
        if position >= _READ_AT_ONCE:
            if name not in self._resumed:
                self.postponed[name] = _cost_of_reading(candidates, name, list(candidates.versions(name, wanted)))
                return False
            self._read_ahead(name, version)
        if candidates.needs_new_build(name, version):
            raise NeedsBuild(f"{name} {version} may have to be built")
        self._read[name].add(version)
        return True

    def _read_ahead(self, name: str, start: Version) -> None:
        """The more releases have been read, the more are read ahead. Those that another parent may ask for count."""
        candidates = self._candidates
        history = dropwhile(lambda version: version != start, candidates.versions(name))
        for version in islice(history, min(3 * len(self._read[name]), _MAX_READ_AHEAD)):
            if not candidates.is_source_only(name, version):
                self._read[name].add(version)
                prefetch(candidates, [Dependency(name, specifier=f"=={version}")], only_pins=True)

    def _completed_conflict(self, added: Sequence[Dependency], in_force: Set[Dependency]) -> Conflict | None:
        """The conflict that a release's dependencies would complete. The likely ones are looked for without a walk."""
        for dependency in added:
            if dependency.name in self._bounded and dependency not in self._checked:
                self._check_against_lines(dependency)
        # A direct conflict makes the shortest explanation.
        known = min(self.conflicts.completed_by(added, in_force), key=lambda known: bool(known.causes), default=None)
        if known or self._depth == _MAX_DEPTH:
            return known

        for suspect in self._suspected.completed_by(added, in_force):
            if suspect not in self._tested:
                self._tested.add(suspect)
                assumed = suspect.dependencies | self.from_lines
                if conflict := self._look_below(suspect.name, suspect.requirements, assumed):
                    return conflict
        for dependency in added:
            # A pinned release stands or falls with its parent, and a package that has failed often fails again.
            if (dependency.name in self._failed or dependency.is_pin) and dependency not in self._looked_below:
                self._looked_below.add(dependency)
                conflict = self._look_below(dependency.name, [dependency], {*in_force, *added})
                if conflict:
                    return conflict
        return None

    def _check_against_lines(self, dependency: Dependency) -> None:
        """Most conflicts are between one dependency and an input line."""
        self._checked.add(dependency)
        if next(self._candidates.best_versions(dependency.name, [dependency]), None) is None:
            self.learn(Conflict(frozenset([dependency]), dependency.name, (dependency,)))

    def _look_below(self, name: str, wanted: Sequence[Dependency], in_force: Set[Dependency]) -> Conflict | None:
        self._depth += 1
        conflict = self.choose(name, wanted, in_force).conflict
        self._depth -= 1
        if conflict:
            self.learn(conflict)
        return conflict

    def _conflict_on(self, name: str, wanted: Sequence[Dependency], causes: list[tuple[Release, Conflict]]) -> Conflict:
        requirements = self._essential(name, wanted)
        dependencies = set(requirements)
        for release, cause in causes:
            dependencies |= cause.dependencies.difference(self.dependencies_of(release, extras_of(wanted)))
        return Conflict(frozenset(dependencies), name, tuple(requirements), tuple(causes))

    def _essential(self, name: str, wanted: Sequence[Dependency]) -> list[Dependency]:
        """Leave out the requirements that change nothing, the deepest first, so that the conflict recurs more often."""
        kept = list(dict.fromkeys(wanted))
        if len(kept) == 1:
            return kept
        versions = list(self._candidates.versions(name))

        def effect(dependencies: Sequence[Dependency]) -> tuple[int, frozenset[str]]:
            allowed = [version for version in versions if all(other.allows(version) for other in dependencies)]
            return len(allowed), extras_of(dependencies) if allowed else frozenset()

        full_effect = effect(kept)
        for dependency in reversed(kept.copy()):
            rest = [other for other in kept if other != dependency]
            if rest and effect(rest) == full_effect:
                kept = rest
        return kept


def _cost_of_reading(candidates: Candidates, name: str, versions: Sequence[Version]) -> int:
    links = candidates.installable_files(name, versions[0])
    is_pure = isinstance(links, Rejection) or links[0].tags.endswith("-any")
    return len(versions) if is_pure else len(versions) * _PLATFORM_WHEEL_COST


def extras_of(dependencies: Iterable[Dependency]) -> frozenset[str]:
    """Return the extras that some dependencies request."""
    return frozenset().union(*[dependency.extras for dependency in dependencies])
