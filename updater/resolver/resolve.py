"""The entry point of the resolver."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from updater.index.client import IndexClient
from updater.model.errors import Refusal
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.graph import Graph
from updater.model.lock import Pin
from updater.model.target import TargetId
from updater.resolver import review
from updater.resolver.diagnose.dead_ends import Blocker
from updater.resolver.diagnose.held_back import HeldBack
from updater.resolver.matrix import blocker_findings, solve_matrix
from updater.resolver.merge import merge_pins
from updater.resolver.options import LockOptions
from updater.resolver.preferences import TargetJob, start_job
from updater.resolver.request import TargetRequest
from updater.resolver.solver import Solver
from updater.system.threads import parallel_map

_DEFAULT_OPTIONS = LockOptions()


@dataclass(frozen=True)
class Solution:
    """The releases chosen for one target. Every file in it has its sha256."""

    graph: Graph
    job: TargetJob

    @cached_property
    def pins(self) -> dict[str, Pin]:
        """The pins, by name, as a lock for this target alone would have them."""
        pins = merge_pins([self.graph])
        return {pin.name: pin for pin in sorted(pins, key=lambda pin: pin.name)}


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """The result of `resolve`: a solution for every target, or the reasons why there is none."""

    solutions: dict[TargetId, Solution] = field(default_factory=dict)
    """Empty if there are blockers."""
    blockers: list[Blocker] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """The blockers in words, or remarks on the solutions. With an error among them, no solution may be used."""
    held_back: list[HeldBack] = field(default_factory=list)

    def only_solution(self) -> Solution:
        """Return the solution of a single request. Raises Refusal, with the findings, if there is an error."""
        if has_errors(self.findings):
            raise Refusal.from_findings(merge_findings(self.findings))
        (solution,) = self.solutions.values()
        return solution


def resolve(
    requests: Sequence[TargetRequest], client: IndexClient, options: LockOptions = _DEFAULT_OPTIONS
) -> Resolution:
    """Choose a release of every package that each target needs.

    Calls share nothing but the client, so one may be made on any thread, and from inside another.
    """
    jobs = [start_job(request, client, options) for request in requests]
    with contextlib.closing(Solver(options.engine)) as solver:
        outcome = solve_matrix(solver, jobs, options)
    if outcome.blockers:
        allowed = [name for request in requests for name in request.policy.lock_set.allow_sdist.patterns]
        return Resolution(blockers=outcome.blockers, findings=blocker_findings(outcome.blockers, allowed))
    graphs = outcome.graphs
    _add_hashes(jobs, graphs)
    findings: list[Finding] = []
    for job in jobs:
        findings += review.changed_files(job.request.trusted_locks, job, graphs[job.label], options)
        findings += review.remarks(job, graphs[job.label])
    for group in dict.fromkeys(request.align_group for request in requests if request.align_group):
        findings += review.differences([job for job in jobs if job.request.align_group == group], graphs)
    return Resolution(
        solutions={job.label: Solution(graphs[job.label], job) for job in jobs},
        findings=findings,
        held_back=review.held_packages(jobs, graphs, options),
    )


def _add_hashes(jobs: Sequence[TargetJob], graphs: dict[TargetId, Graph]) -> None:
    def add(job: TargetJob, name: str) -> None:
        releases = graphs[job.label].releases
        releases[name] = job.offer.view.with_hashes(releases[name])

    slow = []
    for job in jobs:
        for name, release in graphs[job.label].releases.items():
            if all(file.sha256 for file in release.files):
                add(job, name)
            else:
                slow.append((job, name))
    parallel_map(lambda each: add(*each), slow)
