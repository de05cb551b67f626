"""Solving many targets: the Pythons side by side, and the platforms of each Python one after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from updater.resolver.diagnose.blockers import Blocker, blockers_of
from updater.resolver.diagnose.diagnosis import Diagnosis
from updater.resolver.diagnose.fixes import AllowVersion
from updater.resolver.diagnose.lost_pins import find_lost_pins
from updater.resolver.diagnose.shared_fixes import helpful_source_builds, share_fixes
from updater.resolver.pins.align import align
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.platforms import MatrixResult, solve_platforms
from updater.resolver.prefetch import prefetch_lines
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver
from updater.system.threads import parallel_map

_PYTHONS_AT_ONCE = 6


def solve_matrix(solver: Solver, problems: Sequence[ResolutionProblem], upgraded: Sequence[str]) -> MatrixResult:
    """Solve each target, take the packages of `-P` as high as they go, and align the targets that must be."""
    for problem in problems:
        prefetch_lines(problem)
    pythons = _group_by(problems, lambda problem: (problem.target_id.set_name, problem.target.python))
    result = MatrixResult()
    for part in parallel_map(lambda platforms: solve_platforms(solver, platforms, upgraded), pythons, _PYTHONS_AT_ONCE):
        result.graphs.update(part.graphs)
        result.blockers += part.blockers
        result.unsolvable += part.unsolvable
    for unsolvable in _group_by(result.unsolvable, lambda problem: problem.target_id.set_name):
        diagnoses = _diagnose(solver, unsolvable)
        builds = helpful_source_builds(diagnoses)
        for diagnosis in diagnoses:
            result.blockers += _blockers_and_lost_pins(solver, diagnosis, builds)
    if not result.blockers:
        for group in align_groups(problems):
            result.graphs.update(align(solver, group, result.graphs, upgraded))
    return result


def _diagnose(solver: Solver, problems: Sequence[ResolutionProblem]) -> list[Diagnosis]:
    """The targets of one set mostly fail alike, so the others start from the fixes that were found for the first."""
    first = Diagnosis(solver, problems[0])
    others = parallel_map(lambda problem: Diagnosis(solver, problem, first), problems[1:], _PYTHONS_AT_ONCE)
    diagnoses = [first, *others]
    share_fixes(diagnoses)
    return diagnoses


def _blockers_and_lost_pins(solver: Solver, diagnosis: Diagnosis, source_builds: frozenset[str]) -> list[Blocker]:
    """Pins that would be lost once the blockers are fixed are reported in the same run."""
    blockers = blockers_of(diagnosis, source_builds)
    fixed = diagnosis.fixed_problem()
    graph = resolve_keeping_pins(solver, fixed) if fixed.pinned else None
    if graph is None:
        return blockers
    reported = {blocker.finding.package for blocker in blockers}
    reported.update(change.name for change in diagnosis.fixes if isinstance(change, AllowVersion))
    return blockers + [lost for lost in find_lost_pins(fixed, graph) if lost.finding.package not in reported]


def align_groups(problems: Sequence[ResolutionProblem]) -> list[list[ResolutionProblem]]:
    """Return the groups of targets whose requests ask for one version of each package."""
    aligned = [problem for problem in problems if problem.request.align_group]
    return _group_by(aligned, lambda problem: problem.request.align_group)


def _group_by(
    problems: Iterable[ResolutionProblem], key: Callable[[ResolutionProblem], Hashable]
) -> list[list[ResolutionProblem]]:
    groups: dict[Hashable, list[ResolutionProblem]] = {}
    for problem in problems:
        groups.setdefault(key(problem), []).append(problem)
    return list(groups.values())
