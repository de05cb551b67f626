"""The facts that the solver is told, and the proof of which some of them are part if there is no solution."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.target_index import Rejection

_MAX_PRERELEASES = 8
"""A package that has final releases, and more pre-releases than this, is not worth reading on a guess."""


class Needs(NamedTuple):
    """An input line or a release needs one of the candidates that its dependency allows."""

    dependency: Dependency
    origin: InputLine | Release
    extra: str = ""
    """The extra that must be requested of the release for this to count."""


class Unusable(NamedTuple):
    """The target cannot use some versions of a package."""

    name: str
    rejections: Mapping[Version, Rejection]


class Proof:
    """Facts that together leave no solution among some candidates."""

    def __init__(self, candidates: Candidates, facts: Iterable[object]) -> None:
        self.candidates = candidates
        self.lines: list[InputLine] = []
        """The input lines that start it. Other lines on its `packages` count too, since they limit the candidates."""
        self.needs: dict[str, dict[Version, list[Needs]]] = {}
        """By the release that has them. Only dependencies that have a part in the failure are here."""
        self.rejections: dict[str, dict[Version, Rejection]] = {}
        self.packages: set[str] = set()
        """Each package whose candidates it relies on. No change to another package can give a solution."""

        lines = set()
        for fact in facts:
            if isinstance(fact, Unusable):
                self.packages.add(fact.name)
                self.rejections.setdefault(fact.name, {}).update(fact.rejections)
            elif isinstance(fact, Needs):
                dependency, origin, _ = fact
                self.packages.add(dependency.name)
                if isinstance(origin, Release):
                    self.packages.add(origin.name)
                    self.needs.setdefault(origin.name, {}).setdefault(origin.version, []).append(fact)
                else:
                    lines.add(origin)
        self.lines = [line for line in candidates.problem.lines if line in lines]

    def prereleases_to_try(self) -> frozenset[str]:
        """Return the packages whose pre-releases may help, should a release that was not read ask for them."""
        names = set()
        for name, rejections in self.rejections.items():
            refused = sum(rejection.code == Code.PRE_RELEASE for rejection in rejections.values())
            if refused and (refused <= _MAX_PRERELEASES or not self.candidates.has_versions(name)):
                names.add(name)
        return frozenset(names)
