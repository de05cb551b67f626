"""One question for an engine: some lines, and the part of a target's view that may answer them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UpdaterError
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.target_index import Rejection, TargetIndex

# How many releases a guess of a package reads, and how often it starts over, before it leaves the search to the engine.
_READS = 5
_WALKS = 6


@dataclass(frozen=True)
class ResolutionProblem:
    view: TargetIndex
    lines: Sequence[InputLine]
    fixed: Mapping[str, Version] = field(default_factory=dict)
    """These packages have this version or none."""
    held: Mapping[str, Sequence[Version]] = field(default_factory=dict)
    """Versions to stay at, in order of preference."""
    climbing: frozenset[str] = frozenset()
    """Held packages that, where they must move, go to the first release that works and not to the newest."""
    thawed: frozenset[str] | None = frozenset()
    """The held packages that the engine may move. None is all of them."""
    floors: Mapping[str, Version] = field(default_factory=dict)
    """A known solution. Nothing older is shown, which spares reading the long history of each package."""
    waived: frozenset[str] = frozenset()
    """Packages treated as if nothing needed them, to see what else is in the way."""

    @cached_property
    def _written(self) -> dict[str, list[Dependency]]:
        written: dict[str, list[Dependency]] = {}
        for line in self.lines:
            written.setdefault(line.dependency.name, []).append(line.dependency)
        return written

    @cached_property
    def _favourites(self) -> dict[str, Version | None]:
        return {}

    @cached_property
    def _fetched(self) -> set[Dependency]:
        return set()

    def allows(self, name: str, version: Version) -> bool:
        return all(dependency.allows(version) for dependency in self._written.get(name, ()))

    def release(self, name: str, version: Version) -> Release | Rejection:
        release = self.view.release(name, version)
        if isinstance(release, Rejection):
            return release
        # An engine would back off to a release without the extra, and so hide the real conflict.
        asked = {extra for dependency in self._written.get(name, ()) for extra in dependency.extras}
        if not release.knows_extras(asked):
            self.view.forget(name)
            return self.release(name, version)
        if lacking := sorted(asked - release.extras):
            declared = f"it has {', '.join(sorted(release.extras))}" if release.extras else "it declares none"
            return Rejection(Code.NO_SUCH_EXTRA, f"has no extra {lacking[0]}", f"correct the extra: {declared}")
        if self.waived:
            return replace(release, requires=tuple(each for each in release.requires if each.name not in self.waived))
        return release

    def works(self, name: str, version: Version) -> bool:
        return self.allows(name, version) and isinstance(self.release(name, version), Release)

    def favourite(self, name: str) -> Version | None:
        """The version that a package keeps unless something forces it away."""
        if name in self.fixed:
            return self.fixed[name]
        if name not in self._favourites:
            held = self.held.get(name, ())
            found = next((version for version in held if self.works(name, version)), None)
            if found is None and name in self.climbing:
                above = list(self.view.versions(name, held[-1].__lt__))
                found = next((version for version in reversed(above) if self.works(name, version)), None)
            if found is None and self.view.prefers_wheel(name):
                built = (each for each in self.view.versions(name) if not self.view.needs_build(name, each))
                found = next((version for version in built if self.works(name, version)), None)
            self._favourites[name] = found
        return self._favourites[name]

    def versions(self, name: str, meeting: Sequence[Dependency] = ()) -> Iterator[Version]:
        """What the engine is shown, newest first."""

        def wanted(version: Version) -> bool:
            return (
                not (floor and version < floor)
                and self.allows(name, version)
                and all(dependency.allows(version) for dependency in meeting)
            )

        floor = self.floors.get(name)
        frozen = name in self.fixed or (self.thawed is not None and name not in self.thawed)
        if frozen and (favourite := self.favourite(name)):
            return filter(wanted, [favourite])
        return self.view.versions(name, wanted)

    def pick(self, name: str, dependencies: Sequence[Dependency], reads: int = _READS) -> Release | None:
        """The favourite or else the newest release that meets these dependencies."""
        for version in islice(self._candidates(name, dependencies), reads):
            if isinstance(release := self.release(name, version), Release):
                return release
        return None

    def _candidates(self, name: str, dependencies: Sequence[Dependency]) -> Iterator[Version]:
        if (favourite := self.favourite(name)) and all(dependency.allows(favourite) for dependency in dependencies):
            yield favourite
        yield from self.versions(name, dependencies)

    def guess(self, reads: int = _READS) -> Graph:
        """Walk with no backtracking. It reads what the engine will ask for, and settles which pre-releases show."""
        late: dict[str, list[Dependency]] = {}

        def choose(name: str, needs: Sequence[Requirement]) -> Release | None:
            known = [need.dependency for need in needs]
            for dependency in () if self.favourite(name) else known:
                self.view.open_prereleases(dependency)
            return (name in late and self.pick(name, known + late[name], reads)) or self.pick(name, known, reads)

        self.fetch_ahead()
        for _ in range(_WALKS):
            graph = build_graph(self.view.target, self.lines, choose, self.view.policy.overrides)
            # A bound that turns up after its package was picked is known from the start of the next walk.
            news = [need.dependency for _, need in graph.unmet_requirements()]
            if not (news := [each for each in news if each not in late.get(each.name, ())]):
                break
            for dependency in news:
                late.setdefault(dependency.name, []).append(dependency)
        return graph

    def fetch_ahead(self) -> None:
        """Follow the likely edges on other threads. Errors wait for whoever really needs the thing."""
        for line in self.lines:
            if not line.constraint:
                self._fetch(line.dependency)

    def _fetch(self, dependency: Dependency) -> None:
        def task() -> None:
            with contextlib.suppress(UpdaterError):
                held = [version for version in self.held.get(name, ()) if dependency.allows(version)]
                if any(self.view.needs_build(name, version) for version in held):
                    return
                version = next(self._candidates(name, [dependency]), None)
                if version is None or self.view.needs_build(name, version):
                    return
                if isinstance(release := self.view.release(name, version), Release):
                    for edge in release.requires:
                        if edge.applies_to(self.view.target, dependency.extras):
                            self._fetch(edge)

        name = dependency.name
        record = self.view.records.get(name)
        kept = record and self.held.get(name, [None])[0] == record.version and dependency.allows(record.version)
        if dependency not in self._fetched and not kept and name not in self.waived:
            self._fetched.add(dependency)
            self.view.client.ahead.submit(task)
