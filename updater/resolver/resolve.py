"""The entry point of the resolver."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import field

from updater.index.client import IndexClient
from updater.model.errors import Refusal
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.graph import Graph
from updater.model.target import TargetId
from updater.model.values import dataclass
from updater.resolver.diagnose.blockers import Blocker, blocker_findings
from updater.resolver.diagnose.held_back import HeldBack, find_held_back, unaligned_packages
from updater.resolver.diagnose.lost_pins import find_lost_pins
from updater.resolver.hashes import add_hashes
from updater.resolver.matrix import Attempt, align_targets, solve_targets
from updater.resolver.options import ResolveOptions
from updater.resolver.problem import ResolutionProblem, initial_problem
from updater.resolver.request import TargetRequest
from updater.resolver.review import add_source_facts, review_solution
from updater.resolver.solution import Solution
from updater.resolver.solver import Solver

_DEFAULT_OPTIONS = ResolveOptions()


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """The result of `resolve`: a solution for every target, or the reasons why there is none."""

    solutions: dict[TargetId, Solution] = field(default_factory=dict)
    """Empty if there are blockers."""
    blockers: list[Blocker] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """The blockers in words, or remarks on the solutions. With an error among them, no solution may be used."""
    held_back: list[HeldBack] = field(default_factory=list)
    peers: list[Solution] = field(default_factory=list)
    """The peers that were given, as aligning has left them."""

    def only_solution(self) -> Solution:
        """Return the solution of a single request. Raises Refusal, with the findings, if there is an error."""
        if has_errors(self.findings):
            raise Refusal.from_findings(merge_findings(self.findings))
        (solution,) = self.solutions.values()
        return solution


def resolve(
    requests: Sequence[TargetRequest],
    client: IndexClient,
    options: ResolveOptions = _DEFAULT_OPTIONS,
    peers: Sequence[Solution] = (),
) -> Resolution:
    """Choose a release of every package that each target needs. `peers` are further targets to align them with.

    Calls share nothing but the client, so one may be made on any thread, and from inside another.
    """
    with contextlib.closing(Solver(options.engine)) as solver:
        attempts = _solve(solver, requests, client, options)
        blockers = [lost for problem, graph, _ in attempts if graph for lost in find_lost_pins(problem, graph)]
        failures = [attempt for attempt in attempts if attempt.graph is None]
        if failures:
            # A run that succeeds does not pay for importing this.
            from updater.resolver.diagnose.refusal import find_blockers

            blockers += find_blockers(solver, failures)
        if blockers:
            allowed = [name for request in requests for name in request.policy.lock_set.allow_sdist.patterns]
            return Resolution(blockers=blockers, findings=blocker_findings(blockers, allowed))

        problems = [attempt.problem for attempt in attempts]
        graphs = {problem.target_id: graph for problem, graph, _ in attempts if graph}
        graphs |= {peer.problem.target_id: peer.graph for peer in peers}
        graphs = align_targets(solver, [*problems, *(peer.problem for peer in peers)], graphs, options.package_names)
    peers = [Solution(graphs[peer.problem.target_id], peer.problem) for peer in peers]
    return _reviewed(problems, graphs, peers, options)


def solve_peers(requests: Sequence[TargetRequest], client: IndexClient, options: ResolveOptions) -> list[Solution]:
    """Return `peers` for `resolve`. They have no hashes, and a target with no solution is left out."""
    with contextlib.closing(Solver(options.engine)) as solver:
        return [Solution(graph, problem) for problem, graph, _ in _solve(solver, requests, client, options) if graph]


def _solve(
    solver: Solver, requests: Sequence[TargetRequest], client: IndexClient, options: ResolveOptions
) -> list[Attempt]:
    problems = [initial_problem(request, client, options) for request in requests]
    return solve_targets(solver, problems, options.package_names)


def _reviewed(
    problems: Sequence[ResolutionProblem],
    graphs: Mapping[TargetId, Graph],
    peers: list[Solution],
    options: ResolveOptions,
) -> Resolution:
    hashed = add_hashes(problems, {problem.target_id: graphs[problem.target_id] for problem in problems})
    solutions = {}
    findings = []
    for problem in problems:
        graph = graphs[problem.target_id]
        add_source_facts(problem, graph, hashed[problem.target_id], options)
        findings += review_solution(problem, graph, hashed[problem.target_id], options)
        solutions[problem.target_id] = Solution(hashed[problem.target_id], problem.adapted_to(graph))
    own = list(solutions.values())
    findings += unaligned_packages(own, peers)
    return Resolution(
        solutions=solutions, findings=findings, held_back=find_held_back(own, peers, options), peers=peers
    )
