"""The entry point of the resolver."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from updater.index.client import IndexClient
from updater.model.errors import Refusal
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.target import TargetId
from updater.resolver.diagnose.blockers import Blocker, blocker_findings
from updater.resolver.diagnose.held_back import HeldBack, find_held_back, unaligned_packages
from updater.resolver.hashes import add_hashes
from updater.resolver.matrix import align_groups, solve_matrix
from updater.resolver.options import ResolveOptions
from updater.resolver.problem import initial_problem
from updater.resolver.request import TargetRequest
from updater.resolver.review import add_source_risks, review_solution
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

    def only_solution(self) -> Solution:
        """Return the solution of a single request. Raises Refusal, with the findings, if there is an error."""
        if has_errors(self.findings):
            raise Refusal.from_findings(merge_findings(self.findings))
        (solution,) = self.solutions.values()
        return solution


def resolve(
    requests: Sequence[TargetRequest], client: IndexClient, options: ResolveOptions = _DEFAULT_OPTIONS
) -> Resolution:
    """Choose a release of every package that each target needs.

    Calls share nothing but the client, so one may be made on any thread, and from inside another.
    """
    problems = [initial_problem(request, client, options) for request in requests]
    with contextlib.closing(Solver(options.engine)) as solver:
        result = solve_matrix(solver, problems, [package.name for package in options.packages])
    if result.blockers:
        allowed = [name for request in requests for name in request.policy.lock_set.allow_sdist.patterns]
        return Resolution(blockers=result.blockers, findings=blocker_findings(result.blockers, allowed))

    hashed = add_hashes(problems, result.graphs)
    solutions = {}
    findings = []
    for problem in problems:
        graph = result.graphs[problem.target_id]
        add_source_risks(problem, graph, hashed[problem.target_id], options)
        findings += review_solution(problem, graph, hashed[problem.target_id], options)
        solutions[problem.target_id] = Solution(hashed[problem.target_id], problem.adapted_to(graph))
    for group in align_groups(problems):
        findings += unaligned_packages([solutions[problem.target_id] for problem in group])
    held_back = find_held_back(list(solutions.values()), options)
    return Resolution(solutions=solutions, findings=findings, held_back=held_back)
