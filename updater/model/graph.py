"""The dependency graph of one target. Resolving, verifying and explaining all build it with `build_graph`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field
from typing import NamedTuple

from packaging.version import Version

from updater.model.active import Overrides, active_dependencies
from updater.model.dependency import Dependency, InputLine, with_extras
from updater.model.release import Release
from updater.model.target import Target
from updater.model.values import dataclass


class Requirement(NamedTuple):
    """A dependency, with the input line or the release that it comes from."""

    dependency: Dependency
    origin: InputLine | Release

    def __str__(self) -> str:
        wanted = self.dependency.without_marker
        declared = self.dependency.overrides
        if isinstance(self.origin, InputLine):
            if declared:
                return f"{self.origin.location} overrides {declared.without_marker} with {wanted}"
            return f"{self.origin.location} asks for {wanted}"
        parent = f"{with_extras(self.origin.name, self.dependency.marker_extras)} {self.origin.version}"
        if self.dependency.through:
            return f"{parent} requires {self.dependency.through.without_marker}, which needs {wanted}"
        if declared:
            return f"{parent} requires {declared.without_marker}, overridden by {wanted}"
        return f"{parent} requires {wanted}"

    @property
    def is_constraint(self) -> bool:
        """Whether it only limits the version, and does not cause the package to be installed."""
        return isinstance(self.origin, InputLine) and self.origin.constraint


ChooseRelease = Callable[[str, Sequence[Requirement]], Release | None]
"""Given a package and the requirements on it so far, returns the release to use, or None if there is none."""


@dataclass
class Graph:
    """The packages that the input lines lead to on one target, and the release chosen for each."""

    target: Target
    overrides: Overrides
    requirements: dict[str, list[Requirement]] = field(default_factory=dict)
    """The requirements on each package. Packages that are closer to the inputs come first."""
    releases: dict[str, Release] = field(default_factory=dict)
    extras: dict[str, set[str]] = field(default_factory=dict)
    """The extras requested of each package, whether or not it declares them."""

    @property
    def versions(self) -> dict[str, Version]:
        """The chosen version of each package."""
        return {name: release.version for name, release in self.releases.items()}

    @property
    def missing(self) -> list[str]:
        """The packages that are required and have no release."""
        return [name for name in self.requirements if name not in self.releases]

    @property
    def is_solution(self) -> bool:
        """Whether every requirement is met. As in pip, an unknown extra matters only if an input asks for it."""
        if self.missing or any(self.unmet_requirements()):
            return False
        return not any(isinstance(requirement.origin, InputLine) for _, requirement, _ in self.undeclared_extras())

    def requirements_rejecting(self, name: str, version: Version) -> list[Requirement]:
        """Return the requirements on a package that this version would not meet."""
        requirements = self.requirements.get(name, ())
        return [requirement for requirement in requirements if not requirement.dependency.allows(version)]

    def unmet_requirements(self) -> Iterator[tuple[Release, Requirement]]:
        """Yield each chosen release with each requirement that it does not meet."""
        for name, release in self.releases.items():
            for requirement in self.requirements.get(name, ()):
                if not requirement.dependency.allows(release.version):
                    yield release, requirement

    def undeclared_extras(self) -> Iterator[tuple[Release, Requirement, str]]:
        """Yield each extra that a requirement asks for and the chosen release does not declare."""
        for name, release in self.releases.items():
            if self.extras[name] <= release.extras:
                continue
            for requirement in self.requirements[name]:
                for extra in sorted(requirement.dependency.extras - release.extras):
                    yield release, requirement, extra

    def active_extras(self, name: str) -> frozenset[str]:
        """Return the extras that are requested of a chosen release and that it declares."""
        return self.releases[name].extras & self.extras[name]

    def dependencies_of(self, name: str) -> list[Dependency]:
        """Return the dependencies of a chosen release that count in this graph."""
        return active_dependencies(self.releases[name].requires, self.target, self.active_extras(name), self.overrides)

    def shortest_chain(self, requirement: Requirement) -> list[Requirement]:
        """Return a shortest chain of requirements that starts at an input line and ends with this one."""
        chain = [requirement]
        seen = {id(requirement)}
        while isinstance(chain[-1].origin, Release):
            candidates = [other for other in self.requirements[chain[-1].origin.name] if not other.is_constraint]
            # A dependency of an extra is there because of whoever requested that extra.
            extras = chain[-1].dependency.marker_extras
            requesters = [other for other in candidates if other.dependency.extras & extras and id(other) not in seen]
            chain.append((requesters or candidates)[0])
            seen.add(id(chain[-1]))
        return chain[::-1]

    def parents_first(self) -> list[str]:
        """Return the chosen packages in topological order. Those in or below a cycle come last."""
        children: dict[str, list[str]] = {name: [] for name in self.releases}
        parents_left = dict.fromkeys(self.releases, 0)
        for name in self.releases:
            origins = (requirement.origin for requirement in self.requirements[name])
            for parent in {origin.name for origin in origins if isinstance(origin, Release)} - {name}:
                children[parent].append(name)
                parents_left[name] += 1

        ordered = [name for name, count in parents_left.items() if count == 0]
        for name in ordered:
            for child in children[name]:
                parents_left[child] -= 1
                if parents_left[child] == 0:
                    ordered.append(child)
        return ordered + [name for name, count in parents_left.items() if count > 0]


def build_graph(target: Target, lines: Iterable[InputLine], choose: ChooseRelease, overrides: Overrides) -> Graph:
    """Follow dependencies breadth-first from the input lines. `choose` is called once for each package."""
    graph = Graph(target, overrides)
    from_inputs: dict[str, list[Requirement]] = {}
    for line in lines:
        from_inputs.setdefault(line.dependency.name, []).append(Requirement(line.dependency, line))

    queue = deque(root for roots in from_inputs.values() for root in roots if not root.is_constraint)
    followed: dict[str, list[Dependency]] = {}
    while queue:
        requirement = queue.popleft()
        dependency, origin = requirement
        name = dependency.name
        is_new_package = name not in graph.requirements
        if is_new_package:
            graph.requirements[name] = list(from_inputs.get(name, ()))
            graph.extras[name] = set()
        if isinstance(origin, Release):
            graph.requirements[name].append(requirement)
        if is_new_package:
            release = choose(name, graph.requirements[name])
            if release:
                graph.releases[name] = release
        elif dependency.extras <= graph.extras[name]:
            continue

        graph.extras[name] |= dependency.extras
        release = graph.releases.get(name)
        if release and release.requires:
            seen = set(followed.get(name, ()))
            children = followed[name] = graph.dependencies_of(name)
            queue += [Requirement(child, release) for child in children if not seen or child not in seen]
    return graph
