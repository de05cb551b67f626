"""Why a package is not at a newer release, at its old pin, or at the version that other targets have."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement
from updater.model.release import Release, public_version
from updater.model.target import TargetId
from updater.model.values import dataclass
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import min_version_details
from updater.resolver.diagnose.needs import contradicts_a_requirement, unmet_need
from updater.resolver.options import ResolveOptions
from updater.resolver.pins.align import differing_packages
from updater.resolver.prereleases import NOT_ASKED_FOR, needs_asking
from updater.resolver.solution import Solution
from updater.resolver.target_index import Rejection

# The causes that are not finding codes. All are values of `cause` in JSON reports.
_INPUT = "input"
_PARENT = "parent"
_DEPENDENCY = "dependency"
_EXPECTED_CAUSES = (_INPUT, _PARENT, Code.REQUIRES_PYTHON)
_MAX_OLDER_RELEASES = 16
"""How far below the newest release to look for one that a downgrade would let in."""


@dataclass(frozen=True)
class HeldBack:
    """A package that is not at its newest release."""

    package: str
    version: Version
    available: Version
    cause: str
    """input, parent, dependency, or the code of a rejection, such as no-wheel or too-new."""
    reason: str
    targets: tuple[TargetId, ...] = ()


class _Explanation(NamedTuple):
    """Why a solution does not have some version of a package."""

    cause: str
    text: str
    """For an input or a parent, its requirement. Otherwise what follows the release in a sentence."""
    details: tuple[str, ...] = ()
    is_downgrade: bool = False

    def sentence(self, subject: object = "it") -> str:
        start = self.text if self.cause in (_INPUT, _PARENT) else f"{subject} {self.text}"
        return ": ".join([start, *self.details])


_UNKNOWN_CONFLICT = _Explanation(_DEPENDENCY, "does not fit the other pins")


def find_held_back(solutions: Sequence[Solution], peers: Sequence[Solution], options: ResolveOptions) -> list[HeldBack]:
    """Return each upgraded package that is held back, and each new one whose cause the user may not expect."""
    targets: dict[HeldBack, list[TargetId]] = {}
    explainer = _Explainer([*solutions, *peers])
    for solution in solutions:
        candidates = Candidates(solution.problem)
        problem = solution.problem
        for name, release in solution.graph.releases.items():
            if name in problem.preferred or problem.request.takes_lowest(name):
                continue
            if release.version == next(iter(problem.index.project_page(name).newest_first), None):
                continue
            for held_back in _held_back(solution, candidates, name, explainer):
                if options.upgrades(name) or held_back.cause not in _EXPECTED_CAUSES:
                    targets.setdefault(held_back, []).append(solution.problem.target_id)
    merged = [replace(held_back, targets=tuple(target_ids)) for held_back, target_ids in targets.items()]
    return sorted(merged, key=lambda held_back: held_back.package)


def reason_for_change(solution: Solution, name: str) -> str:
    """Return why a package was added or moved, or nothing if the user asked for the move."""
    problem = solution.problem
    graph = solution.graph
    old_version = problem.preferred[name][0] if name in problem.preferred else None
    if old_version is None or old_version == graph.releases[name].version:
        if name in problem.request.locked:
            return ""
        origin = next(requirement.origin for requirement in graph.requirements[name] if not requirement.is_constraint)
        return f"for {origin.location if isinstance(origin, InputLine) else origin.name}"
    candidates = Candidates(problem)
    explanation = _why_not(candidates, graph, name, old_version)
    explanation = explanation or _pin_in_the_way(candidates, graph, name, old_version, among=graph.releases)
    if explanation is None and problem.request.align_group:
        return "aligned"
    return (explanation or _UNKNOWN_CONFLICT).sentence(old_version)


def unaligned_packages(solutions: Sequence[Solution], peers: Sequence[Solution]) -> Iterator[Finding]:
    """Yield a note for each package that aligning left with several versions, saying what keeps them apart."""
    for group in dict.fromkeys(filter(None, (solution.problem.request.align_group for solution in solutions))):
        graphs = [other.graph for other in (*solutions, *peers) if other.problem.request.align_group == group]
        for name in differing_packages(graphs):
            versions = sorted({graph.releases[name].version for graph in graphs if name in graph.releases})
            for solution in solutions:
                if solution.problem.request.align_group == group and name in solution.graph.releases:
                    yield Finding(
                        code=Code.UNALIGNED,
                        summary=f"no one version of {name} fits every target",
                        package=name,
                        targets=(solution.problem.target_id,),
                        severity="note",
                        details=(_why_not_others(solution, name, versions[::-1]),),
                    )


def _why_not_others(solution: Solution, name: str, versions: Sequence[Version]) -> str:
    current = solution.graph.releases[name].version
    for version in versions:
        explanation = (
            _what_prevents(solution, name, version) if public_version(version) != public_version(current) else None
        )
        if explanation:
            return f"{current}, and not {version}: {explanation.sentence()}"
    return str(current)


def _held_back(solution: Solution, candidates: Candidates, name: str, explainer: _Explainer) -> Iterator[HeldBack]:
    """Explain the newest release that the inputs and the parents allow or, with none, the newest of all.

    If that one is out of reach, also explain the newest that installs, and the newest that a downgrade would let in.
    """
    graph = solution.graph
    current = graph.releases[name].version
    page = solution.problem.index.project_page(name)
    newest = page.newest_after(current)
    if not newest:
        return

    def explain(version: Version) -> _Explanation:
        return (
            explainer.explain(solution, name, version)
            or _pin_in_the_way(candidates, graph, name, version, among=solution.problem.preferred)
            or _UNKNOWN_CONFLICT
        )

    allowed = [version for version in page.newer_versions(current) if not graph.requirements_rejecting(name, version)]
    allowed = [version for version in allowed if not page.versions[version].is_yanked]
    installable = [version for version in allowed if isinstance(candidates.installable_files(name, version), list)]
    explanations = {version: explain(version) for version in [allowed[0] if allowed else newest, *installable[:1]]}
    if not any(explanation.is_downgrade for explanation in explanations.values()):
        for version in _within_reach(solution, candidates, name, installable[1:]):
            if (explanation := explain(version)).is_downgrade:
                explanations[version] = explanation
                break
    for version, explanation in explanations.items():
        yield HeldBack(name, current, version, explanation.cause, explanation.sentence())


def _within_reach(solution: Solution, candidates: Candidates, name: str, versions: list[Version]) -> Iterator[Version]:
    """Those that no requirement plainly rules out. Of releases with the same dependencies, only the first."""
    seen = set()
    for version in versions[:_MAX_OLDER_RELEASES]:
        release = candidates.release_without_build(name, version)
        if isinstance(release, Release) and release.requires not in seen:
            seen.add(release.requires)
            if not contradicts_a_requirement(solution, release):
                yield version


class _Explainer:
    """Aligned targets share a version, so what keeps a release from one may lie with another."""

    def __init__(self, solutions: Sequence[Solution]) -> None:
        self._solutions = solutions
        self._known: dict[tuple[TargetId, str, Version], _Explanation | None] = {}

    def explain(self, solution: Solution, name: str, version: Version) -> _Explanation | None:
        own = self._on_target(solution, name, version)
        if own and not own.is_downgrade:
            return own
        own_id = solution.problem.target_id
        for other in self._with_same_version(solution, name):
            other_id = other.problem.target_id
            is_same_lock = other_id.set_and_python == own_id.set_and_python
            explanation = self._on_target(other, name, version)
            # A downgrade is a choice, which matters only if the other platforms could make it too.
            if explanation and (not own or (is_same_lock and not explanation.is_downgrade)):
                where = other_id.platform if is_same_lock else other_id.set_and_python
                return explanation._replace(text=f"{explanation.text} on {where}")
        return own

    def _with_same_version(self, solution: Solution, name: str) -> Iterator[Solution]:
        """The other targets that a solution is aligned with. The platforms of the same Python come first."""
        group = solution.problem.request.align_group
        current = public_version(solution.graph.releases[name].version)
        python = solution.problem.target.python
        for other in sorted(self._solutions, key=lambda other: other.problem.target.python != python):
            release = other.graph.releases.get(name)
            is_aligned = group is not None and other.problem.request.align_group == group
            if is_aligned and other is not solution and release and public_version(release.version) == current:
                yield other

    def _on_target(self, solution: Solution, name: str, version: Version) -> _Explanation | None:
        key = solution.problem.target_id, name, version
        if key not in self._known:
            self._known[key] = _what_prevents(solution, name, version)
        return self._known[key]


def _what_prevents(solution: Solution, name: str, version: Version) -> _Explanation | None:
    """None if the target could have the version, or it would take a source build to tell."""
    explanation = _why_not(Candidates(solution.problem), solution.graph, name, version)
    if explanation:
        return explanation
    need = unmet_need(solution, name, version)
    return _Explanation(_DEPENDENCY, need.text, need.details, need.is_downgrade) if need else None


def _why_not(candidates: Candidates, graph: Graph, name: str, version: Version) -> _Explanation | None:
    """None if neither the requirements on the package nor the release's own files tell."""
    rejecting = graph.requirements_rejecting(name, version)
    if rejecting:
        tightest = rejecting[0]
        if len(rejecting) > 1 and not candidates.problem.is_recorded(graph.releases[name]):
            tightest = _tightest(rejecting, candidates, graph.releases[name], version)
        return _Explanation(_INPUT if isinstance(tightest.origin, InputLine) else _PARENT, str(tightest))
    if name not in candidates.problem.asked_prereleases and needs_asking(candidates.problem, name, version):
        return _Explanation(NOT_ASKED_FOR.code, NOT_ASKED_FOR.reason)
    release = candidates.release_without_build(name, version)
    if isinstance(release, Rejection):
        return _Explanation(release.code, release.reason, min_version_details(release, graph.target))
    return None


def _tightest(rejecting: Sequence[Requirement], candidates: Candidates, chosen: Release, other: Version) -> Requirement:
    """The requirement that allows the fewest versions between the chosen one and another. It is what sets the pin."""
    low, high = sorted([chosen.version, other])
    listed = takewhile(lambda version: version > low, candidates.problem.index.project_page(chosen.name).newest_first)
    between = [version for version in listed if version < high and not version.is_prerelease]
    return min(rejecting, key=lambda requirement: sum(map(requirement.dependency.allows, between)))


def _pin_in_the_way(
    candidates: Candidates, graph: Graph, name: str, version: Version, *, among: Container[str]
) -> _Explanation | None:
    """Name one of some packages that would have to move for a release."""
    release = candidates.release_without_build(name, version)
    if not isinstance(release, Release):
        return None
    for dependency in active_dependencies(release.requires, graph.target, graph.extras[name], graph.overrides):
        chosen = graph.releases.get(dependency.name)
        if chosen and chosen.name != name and chosen.name in among and not dependency.allows(chosen.version):
            return _Explanation(_DEPENDENCY, f"needs {dependency.without_marker}, and {chosen.version} is pinned")
    return None
