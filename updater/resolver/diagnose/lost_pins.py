"""Pins that nothing asked to move, and that moved only because the target cannot install them."""

from __future__ import annotations

from dataclasses import replace

from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.model.lock import Pin
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.blockers import Blocker
from updater.resolver.diagnose.dead_ends import min_version_details, min_version_fix
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection


def find_lost_pins(problem: ResolutionProblem, graph: Graph) -> list[Blocker]:
    """Return a blocker for each pin that a solution has moved because it was yanked, deleted or has no wheel."""
    if not problem.pinned:
        return []
    # With no lines, a pin that only lacks an extra which an input now asks for is free to move.
    candidates = Candidates(replace(problem.adapted_to(graph), lines=()))
    blockers = []
    for name, release in graph.releases.items():
        if name not in problem.pinned:
            continue
        pin = problem.request.locked[name]
        if pin.version == release.version or graph.requirements_rejecting(name, pin.version):
            continue
        # An input that names another file or folder has asked for the move.
        if any(source.url or source.folder for source in (pin.source, release.source)):
            continue
        rejection = candidates.release(name, pin.version)
        if isinstance(rejection, Rejection):
            blockers.append(_describe(problem, pin, rejection, release))
    return blockers


def _describe(problem: ResolutionProblem, pin: Pin, rejection: Rejection, replacement: Release) -> Blocker:
    fix = f"move it with updater lock -P {pin.name}"
    setting = min_version_fix(rejection, problem.target) or rejection.fix
    if setting:
        fix += f", or {setting}"
    outcome = f"it is pinned, and would have to move to {replacement.version}"
    finding = Finding(
        code=rejection.code,
        summary=f"{pin} {rejection.reason}",
        fix=fix,
        path=problem.request.lock_path,
        line=pin.line or None,
        package=pin.name,
        targets=(problem.target_id,),
        details=(*min_version_details(rejection, problem.target), outcome),
        in_lock=True,
    )
    return Blocker(finding, pin.version, source_builds=frozenset([pin.name] if rejection.has_source else []))
