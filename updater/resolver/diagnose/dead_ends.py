"""Describing a dead end: a package of which no release meets the requirements that lead to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement
from updater.model.target import Target
from updater.resolver.candidates import Candidates
from updater.resolver.greedy import greedy_resolve, unsatisfiable_packages
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_MAX_READS = 30
_MAX_CHAINS = 3
_LOOSEN = "loosen one of these"


@dataclass(frozen=True)
class Blocker:
    """One reason why a target has no solution."""

    finding: Finding
    rejection: Rejection | None = None
    """Why the target cannot use `version`. None for a conflict, or a package that was not found."""
    version: Version | None = None
    lines: tuple[InputLine, ...] = ()
    """The input lines of one package. Changing them to allow `suggested_version` would remove the blocker."""
    suggested_version: Version | None = None


class Advice(NamedTuple):
    """What more there is to say about a rejection, and how to get around it."""

    details: tuple[str, ...]
    fix: str


def find_dead_ends(problem: ResolutionProblem) -> list[Blocker]:
    """Take the best release of everything, and describe each package that no release can then satisfy."""
    graph, candidates = greedy_resolve(problem, _MAX_READS)
    names = unsatisfiable_packages(candidates, graph, _MAX_READS)
    return [_DeadEnd(candidates, graph, name).describe() for name in names]


def conflicting_lines(lines: Sequence[InputLine]) -> Blocker:
    """Return the blocker for lines that have no solution together, when no one package is to blame."""
    finding = Finding(
        code=Code.CONFLICT,
        summary="no choice of versions meets these lines together",
        fix=_LOOSEN,
        path=lines[0].path,
        line=lines[0].line or None,
        package=lines[0].dependency.name,
        details=tuple(str(Requirement(line.dependency, line)) for line in lines),
    )
    return Blocker(finding)


def advice_for(rejection: Rejection, target: Target) -> Advice:
    """Return the advice for a rejection. If its wheels need a newer glibc or macOS, that is to raise the setting."""
    min_version = target.min_version_needed(rejection.wheels)
    if not min_version:
        return Advice((), rejection.fix)
    runtime = target.platform.runtime
    needed = "{}.{}".format(*min_version)
    configured = "{}.{}".format(*target.platform.min_version)
    detail = f"its wheels need {runtime} {needed}, but `{runtime}` is set to {configured}"
    return Advice((detail,), f'set {runtime} = "{needed}"')


class _DeadEnd:
    """One unsatisfiable package of a graph."""

    def __init__(self, candidates: Candidates, graph: Graph, name: str) -> None:
        self._candidates = candidates
        self._graph = graph
        self._name = name
        self._page = candidates.problem.index.project_page(name)
        self._requirements = graph.requirements[name]
        with_specifier = [requirement for requirement in self._requirements if requirement.dependency.specifier]
        self._bounds = with_specifier or self._requirements[:1]

    def describe(self) -> Blocker:
        page = self._page
        if not page.found:
            fix = page.hint or "check the name, or bind the package to its index under [tool.updater.indexes.NAME]"
            summary = f"{self._name} is not in {page.where}"
            return Blocker(self._finding(Code.NOT_FOUND, summary, self._bounds[:1], fix=fix))
        for requirement in self._bounds:
            if not self._matching([requirement]):
                summary = f"no release in {page.where} matches {requirement.dependency.without_marker}"
                details = [f"the newest is {version}" for version in islice(page.versions, 1)]
                return Blocker(self._finding(Code.NOT_FOUND, summary, [requirement], details=details))
        versions = self._matching(self._requirements)
        return self._describe_rejection(versions) if versions else self._describe_conflict()

    def _describe_conflict(self) -> Blocker:
        pairs = combinations(self._bounds, 2)
        conflicting = next((list(pair) for pair in pairs if not self._matching(pair)), self._bounds)
        summary = f"conflicting requirements for {self._name}"
        return Blocker(self._finding(Code.CONFLICT, summary, conflicting, fix=_LOOSEN))

    def _describe_rejection(self, versions: list[Version]) -> Blocker:
        """Report the newest of the matching releases that could be built from source, or else the newest."""
        name = self._name
        finals = [version for version in versions if not version.is_prerelease] or versions
        rejected = []
        for version in finals[:_MAX_READS]:
            release = self._candidates.release(name, version)
            if isinstance(release, Rejection):
                rejected.append((version, release))
        if not rejected:
            return Blocker(self._finding(Code.CONFLICT, f"no usable release of {name} was found", self._bounds))
        buildable = [(version, rejection) for version, rejection in rejected if rejection.has_source]
        version, rejection = (buildable or rejected)[0]

        # One chain shows why the package is needed. Another matters only if it rules out a release that would do.
        installable = list(self._candidates.installable_versions(name))
        relevant = [bound for bound in self._bounds if not all(map(bound.dependency.allows, installable))]
        advice = advice_for(rejection, self._graph.target)
        finding = self._finding(
            rejection.code,
            f"{name} {version} {rejection.reason}",
            relevant[:_MAX_CHAINS] or self._bounds[:1],
            fix=advice.fix,
            details=advice.details,
        )
        return Blocker(finding, rejection, version)

    def _matching(self, requirements: Sequence[Requirement]) -> list[Version]:
        dependencies = [requirement.dependency for requirement in requirements]
        return [
            version for version in self._page.versions if all(dependency.allows(version) for dependency in dependencies)
        ]

    def _finding(
        self, code: Code, summary: str, requirements: list[Requirement], *, fix: str = "", details: Sequence[str] = ()
    ) -> Finding:
        """A finding at the input line that leads to the first requirement, with the chain that leads to each."""
        chains = [self._graph.shortest_chain(requirement) for requirement in requirements]
        line = chains[0][0].origin
        assert isinstance(line, InputLine)
        is_only_that_line = len(chains) == 1 and len(chains[0]) == 1
        described = [] if is_only_that_line else [", and ".join(map(str, chain)) for chain in chains]
        return Finding(
            code=code,
            summary=summary,
            fix=fix or None,
            path=line.path,
            line=line.line or None,
            package=self._name,
            details=(*described, *details),
        )
