"""From the targets that have no solution to everything that blocks them."""

from __future__ import annotations

from collections.abc import Sequence

from updater.resolver.diagnose.blockers import Blocker, blockers_of
from updater.resolver.diagnose.diagnosis import Diagnosis
from updater.resolver.diagnose.fixes import AllowVersion
from updater.resolver.diagnose.lost_pins import find_lost_pins
from updater.resolver.diagnose.shared_fixes import helpful_source_builds, share_fixes
from updater.resolver.matrix import TARGETS_AT_ONCE, Attempt
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.solver import Solver
from updater.system.threads import parallel_map


def find_blockers(solver: Solver, failures: Sequence[Attempt]) -> list[Blocker]:
    """Return the blockers of some targets, each with fixes that have been tried."""
    by_set: dict[str, list[Attempt]] = {}
    for failure in failures:
        by_set.setdefault(failure.problem.target_id.set_name, []).append(failure)

    blockers = []
    for same_set in by_set.values():
        diagnoses = _diagnose(same_set)
        builds = helpful_source_builds(diagnoses)
        for diagnosis in diagnoses:
            blockers += _blockers_and_lost_pins(solver, diagnosis, builds)
    return blockers


def _diagnose(failures: Sequence[Attempt]) -> list[Diagnosis]:
    """The targets of one set mostly fail alike, so the others start from the fixes that were found for the first."""
    first = Diagnosis(failures[0].problem, failures[0].proof)
    others = parallel_map(lambda other: Diagnosis(other.problem, other.proof, first), failures[1:], TARGETS_AT_ONCE)
    diagnoses = [first, *others]
    share_fixes(diagnoses)
    return diagnoses


def _blockers_and_lost_pins(solver: Solver, diagnosis: Diagnosis, source_builds: frozenset[str]) -> list[Blocker]:
    """Pins that would be lost once the blockers are fixed are reported in the same run."""
    blockers = blockers_of(diagnosis, source_builds)
    fixed = diagnosis.fixed_problem()
    graph = resolve_keeping_pins(solver, fixed).graph if fixed.pinned else None
    if graph is None:
        return blockers
    reported = {blocker.finding.package for blocker in blockers}
    reported.update(change.name for change in diagnosis.fixes if isinstance(change, AllowVersion))
    return blockers + [lost for lost in find_lost_pins(fixed, graph) if lost.finding.package not in reported]
