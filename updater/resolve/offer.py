"""One question for an engine: some lines, and the part of a target's view that may answer them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UpdaterError
from updater.model.graph import Graph, Need, walk
from updater.model.release import Release
from updater.resolve.view import Obstacle, View

# How many releases a guess reads before it leaves the search to the engine.
_GUESSES = 5


@dataclass(frozen=True)
class Offer:
    view: View
    lines: Sequence[InputLine]
    fixed: Mapping[str, Version] = field(default_factory=dict)
    """These packages have this version or none."""
    held: Mapping[str, Sequence[Version]] = field(default_factory=dict)
    """Versions to stay at, in order of preference."""
    climbing: frozenset[str] = frozenset()
    """Held packages that, where they must move, go to the first release that works and not to the newest."""
    thawed: frozenset[str] | None = frozenset()
    """The held packages that the engine may move. None is all of them."""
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
        return all(dependency.admits(version) for dependency in self._written.get(name, ()))

    def release(self, name: str, version: Version) -> Release | Obstacle:
        release = self.view.release(name, version)
        if isinstance(release, Obstacle):
            return release
        # An engine would back off to a release without the extra, and so hide the real conflict.
        asked = {extra for dependency in self._written.get(name, ()) for extra in dependency.extras}
        if not release.knows(asked):
            self.view.forget(name)
            return self.release(name, version)
        if lacking := sorted(asked - release.extras):
            declared = f"it has {', '.join(sorted(release.extras))}" if release.extras else "it declares none"
            return Obstacle("no-such-extra", f"has no extra {lacking[0]}", f"correct the extra: {declared}")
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
                above = [version for version in self.view.versions(name) if version > held[-1]]
                found = next((version for version in reversed(above) if self.works(name, version)), None)
            self._favourites[name] = found
        return self._favourites[name]

    def versions(self, name: str) -> Iterator[Version]:
        """What the engine is shown, newest first."""
        frozen = name in self.fixed or (self.thawed is not None and name not in self.thawed)
        if frozen and (favourite := self.favourite(name)):
            return iter([favourite] * self.allows(name, favourite))
        return (version for version in self.view.versions(name) if self.allows(name, version))

    def pick(self, name: str, dependencies: Iterable[Dependency], guesses: int | None = _GUESSES) -> Release | None:
        """The favourite or else the newest release that meets these dependencies."""
        for version in islice(self._candidates(name, list(dependencies)), guesses):
            if isinstance(release := self.release(name, version), Release):
                return release
        return None

    def _candidates(self, name: str, dependencies: list[Dependency]) -> Iterator[Version]:
        def meets(version: Version) -> bool:
            return all(dependency.admits(version) for dependency in dependencies)

        if (favourite := self.favourite(name)) and meets(favourite):
            yield favourite
        yield from filter(meets, self.versions(name))

    def guess(self) -> Graph:
        """Walk with no backtracking. It reads what the engine will ask for, and settles which pre-releases show."""

        def choose(name: str, needs: Sequence[Need]) -> Release | None:
            dependencies = [need.dependency for need in needs]
            if not self.favourite(name):
                for dependency in dependencies:
                    self.view.open_prereleases(dependency)
            return self.pick(name, dependencies)

        self.fetch_ahead()
        return walk(self.view.target, self.lines, choose)

    def fetch_ahead(self) -> None:
        """Follow the likely edges on other threads. Errors wait for whoever really needs the thing."""
        for line in self.lines:
            if not line.constraint:
                self._fetch(line.dependency)

    def _fetch(self, dependency: Dependency) -> None:
        def task() -> None:
            with contextlib.suppress(UpdaterError):
                held = [version for version in self.held.get(name, ()) if dependency.admits(version)]
                if any(self.view.needs_build(name, version) for version in held):
                    return
                version = next(self._candidates(name, [dependency]), None)
                if version is None or self.view.needs_build(name, version):
                    return
                if isinstance(release := self.view.release(name, version), Release):
                    for edge in release.requires:
                        if edge.applies(self.view.target, dependency.extras):
                            self._fetch(edge)

        name = dependency.name
        record = self.view.records.get(name)
        kept = record and self.held.get(name, [None])[0] == record.version and dependency.admits(record.version)
        if dependency not in self._fetched and not kept and name not in self.waived:
            self._fetched.add(dependency)
            self.view.catalog.ahead.submit(task)
