"""The dependency graph of one target: the one walk that locking, checking and explaining share."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.release import Release
from updater.model.target import Target


class Need(NamedTuple):
    dependency: Dependency
    origin: InputLine | Release

    def __str__(self) -> str:
        if isinstance(self.origin, InputLine):
            return f"{self.origin.place} asks for {self.dependency.unconditional}"
        extras = ",".join(sorted(self.dependency.conditions))
        parent = f"{self.origin.name}[{extras}] {self.origin.version}" if extras else self.origin
        return f"{parent} requires {self.dependency.unconditional}"

    @property
    def is_constraint(self) -> bool:
        return isinstance(self.origin, InputLine) and self.origin.constraint


Chooser = Callable[[str, Sequence[Need]], Release | None]


@dataclass
class Graph:
    target: Target
    needs: dict[str, list[Need]] = field(default_factory=dict)
    """What asks for each package that the inputs reach. Packages near the inputs come first."""
    releases: dict[str, Release] = field(default_factory=dict)
    extras: dict[str, set[str]] = field(default_factory=dict)
    """The extras asked of each package, declared or not."""

    @property
    def versions(self) -> dict[str, Version]:
        return {name: release.version for name, release in self.releases.items()}

    @property
    def missing(self) -> list[str]:
        return [name for name in self.needs if name not in self.releases]

    def against(self, name: str, version: Version) -> list[Need]:
        """The needs that this version of the package would not meet."""
        return [need for need in self.needs.get(name, ()) if not need.dependency.admits(version)]

    def unmet(self) -> Iterator[tuple[Release, Need]]:
        for name, release in self.releases.items():
            for need in self.against(name, release.version):
                yield release, need

    def undeclared(self) -> Iterator[tuple[Release, Need, str]]:
        """Each extra that is asked for and that the chosen release does not declare."""
        for name, release in self.releases.items():
            if self.extras[name] - release.extras:
                for need in self.needs[name]:
                    for extra in sorted(need.dependency.extras - release.extras):
                        yield release, need, extra

    @property
    def is_solution(self) -> bool:
        lost_extra = any(isinstance(need.origin, InputLine) for _, need, _ in self.undeclared())
        return not (self.missing or any(self.unmet()) or lost_extra)

    def edges(self, name: str) -> list[Dependency]:
        """The dependencies of a chosen release that count on this target."""
        release = self.releases[name]
        extras = self.extras[name] & release.extras
        return [dependency for dependency in release.requires if dependency.applies(self.target, extras)]

    def chain(self, need: Need) -> list[Need]:
        """A shortest path from an input line to this need."""
        path = [need]
        while isinstance(parent := path[-1].origin, Release):
            conditions = path[-1].dependency.conditions
            reasons = [each for each in self.needs[parent.name] if not each.is_constraint]
            asking = [each for each in reasons if each.dependency.extras & conditions and each not in path]
            path.append((asking or reasons)[0])
        return path[::-1]

    def parents_first(self) -> list[str]:
        """The chosen packages, each after those that need it as far as cycles allow."""
        children: dict[str, list[str]] = {name: [] for name in self.releases}
        waiting = dict.fromkeys(self.releases, 0)
        for name in self.releases:
            for parent in {need.origin.name for need in self.needs[name] if isinstance(need.origin, Release)} - {name}:
                children[parent].append(name)
                waiting[name] += 1
        order = [name for name, count in waiting.items() if not count]
        for name in order:
            for child in children[name]:
                waiting[child] -= 1
                if not waiting[child]:
                    order.append(child)
        return order + [name for name, count in waiting.items() if count]


def walk(target: Target, lines: Iterable[InputLine], choose: Chooser) -> Graph:
    """Follow the edges from the input lines. `choose` is asked once for each package, with the needs known so far."""
    graph = Graph(target)
    written: dict[str, list[Need]] = {}
    for line in lines:
        written.setdefault(line.dependency.name, []).append(Need(line.dependency, line))
    queue = deque(need for needs in written.values() for need in needs if not need.is_constraint)
    followed: dict[str, set[Dependency]] = {}
    while queue:
        need = queue.popleft()
        name = need.dependency.name
        is_new = name not in graph.needs
        if is_new:
            graph.needs[name], graph.extras[name], followed[name] = list(written.get(name, ())), set(), set()
        if isinstance(need.origin, Release):
            graph.needs[name].append(need)
        if is_new and (release := choose(name, graph.needs[name])):
            graph.releases[name] = release
        if is_new or not need.dependency.extras <= graph.extras[name]:
            graph.extras[name] |= need.dependency.extras
            for dependency in graph.edges(name) if name in graph.releases else ():
                if dependency not in followed[name]:
                    followed[name].add(dependency)
                    queue.append(Need(dependency, graph.releases[name]))
    return graph
