"""Solving the matrix: every Python side by side, the platforms of each together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from updater.model.codes import Code
from updater.model.finding import Finding, merge_findings
from updater.model.graph import Graph
from updater.model.target import TargetId
from updater.model.wording import summarize_targets
from updater.resolver.align import align
from updater.resolver.diagnose.blockers import find_blockers
from updater.resolver.diagnose.dead_ends import Blocker, advice
from updater.resolver.keep_pins import raise_packages, settle
from updater.resolver.options import LockOptions
from updater.resolver.preferences import TargetJob
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver
from updater.resolver.target_index import Rejection
from updater.system.threads import parallel_map

_PYTHONS_AT_ONCE = 6


@dataclass
class Solution:
    graphs: dict[TargetId, Graph] = field(default_factory=dict)
    """By the target's label."""
    blockers: list[Blocker] = field(default_factory=list)


def solve_matrix(solver: Solver, jobs: Sequence[TargetJob], request: LockOptions) -> Solution:
    for job in jobs:
        job.offer.fetch_ahead()
    by_python: dict[object, list[TargetJob]] = {}
    by_set: dict[str, list[TargetJob]] = {}
    for job in jobs:
        by_python.setdefault((job.label.set_name, job.target.python), []).append(job)
        if job.request.align_group:
            by_set.setdefault(job.request.align_group, []).append(job)
    solution = Solution()
    for part in parallel_map(lambda group: _solve_python(solver, group, request), by_python.values(), _PYTHONS_AT_ONCE):
        solution.graphs |= part.graphs
        solution.blockers += part.blockers
    for group in by_set.values():
        if not solution.blockers:
            solution.graphs |= _align(solver, group, [job.offer for job in group], solution)
    return solution


def _solve_python(solver: Solver, jobs: list[TargetJob], request: LockOptions) -> Solution:
    """Later platforms start from what the earlier ones chose, which usually leaves an engine nothing to do."""
    solution = Solution()
    offers = []
    for job in jobs:
        offer = _following(job, solution.graphs.values(), request)
        blockers: list[Blocker] = []
        if not (graph := settle(solver, offer)):
            # The search may find none, having met a requirement that admits a pre-release.
            blockers, offer = find_blockers(solver, offer)
            graph = settle(solver, offer)
        if graph and not blockers:
            graph = raise_packages(solver, offer, graph, [package.name for package in request.packages])
            solution.graphs[job.label] = graph
        named = {blocker.finding.package for blocker in blockers}
        if graph:
            blockers += [each for each in _lost_pins(job, graph, request) if each.finding.package not in named]
            stay = {name: version for name, version in graph.versions.items() if _is_kept(job, name, graph, request)}
            offers.append(replace(offer, fixed=stay))
        solution.blockers += [replace(each, finding=replace(each.finding, targets=(job.label,))) for each in blockers]
    if len(jobs) > 1 and not solution.blockers:
        solution.graphs = _align(solver, jobs, offers, solution)
    return solution


def _following(job: TargetJob, earlier: Iterable[Graph], request: LockOptions) -> ResolutionProblem:
    held = dict(job.offer.held)
    for graph in reversed(list(earlier)):
        for name, release in graph.releases.items():
            own = 1 if name in job.pinned and not request.upgrades(name) else 0
            wishes = held.get(name, ())
            held[name] = tuple(dict.fromkeys([*wishes[:own], release.version, *wishes[own:]]))
    return job.offer if held == job.offer.held else replace(job.offer, held=held)


def _is_kept(job: TargetJob, name: str, graph: Graph, request: LockOptions) -> bool:
    return (
        name in job.pinned and job.pinned[name].version == graph.releases[name].version and not request.upgrades(name)
    )


def _align(
    solver: Solver, jobs: list[TargetJob], offers: list[ResolutionProblem], solution: Solution
) -> dict[TargetId, Graph]:
    aligned = align(solver, offers, {job.target: solution.graphs[job.label] for job in jobs})
    return {job.label: aligned[job.target] for job in jobs}


def _lost_pins(job: TargetJob, graph: Graph, request: LockOptions) -> Iterator[Blocker]:
    """Pins that nothing asked to move, and that moved only because the target cannot have them."""
    for name, release in graph.releases.items():
        pin = job.pinned.get(name)
        if (
            not pin
            or pin.version == release.version
            or request.upgrades(name)
            or graph.requirements_rejecting(name, pin.version)
        ):
            continue
        view = job.offer.view
        # An input that names another file or folder has asked for the move.
        if pin.source.url or pin.source.folder or release.source.url or release.source.folder:
            continue
        if isinstance(obstacle := view.release(name, pin.version), Rejection):
            hint, fix = advice(obstacle, job.target)
            move = f"move it with updater lock -P {name}"
            details = (*hint, f"it is pinned, and would have to move to {release.version}")
            fix = f"{move}, or {fix}" if fix else move
            finding = Finding(
                code=obstacle.code,
                summary=f"{pin} {obstacle.reason}",
                fix=fix,
                path=job.request.lock_path,
                line=pin.line,
                package=name,
                details=details,
                in_lock=True,
            )
            yield Blocker(finding, obstacle, pin.version)


def blocker_findings(blockers: Sequence[Blocker], allowed: Iterable[str]) -> list[Finding]:
    """One finding for each cause, and then the one line that allows every source build that would help."""
    findings = [
        replace(each, summary=f"{each.summary} for {summarize_targets(each.targets)}")
        if each.code == Code.NO_WHEEL
        else each
        for each in merge_findings(blocker.finding for blocker in blockers)
    ]
    if names := sorted({each.finding.package or "" for each in blockers if each.obstacle and each.obstacle.has_source}):
        listed = ", ".join(f'"{name}"' for name in sorted({*names, *allowed}))
        summary = f"{', '.join(names)} can be built from source, which runs code from the index and is opt-in"
        findings.append(
            Finding(
                code=Code.ALLOW_SDIST,
                summary=summary,
                fix=f"to allow it, set allow-sdist = [{listed}]",
                severity="note",
            )
        )
    return findings
