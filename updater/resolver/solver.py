"""Solving one problem: with our own solver and, if a set or a flag names one, with an engine."""

from __future__ import annotations

import contextlib
import logging
from typing import TYPE_CHECKING, NamedTuple

from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.resolver import pubgrub
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.proof import Proof
from updater.resolver.provider import StartAgain, TargetProvider, name_of
from updater.system.threads import ComputeOnce

if TYPE_CHECKING:
    from updater.resolver.engine.run import Engines

BUILTIN = "builtin"


log = logging.getLogger(__name__)


class SearchLimit(Refusal):
    """The solver has given up."""


class Outcome(NamedTuple):
    """The result of a search. It has either a solution or a proof."""

    graph: Graph | None = None
    proof: Proof | None = None
    has_backtracked: bool = False


def search(problem: ResolutionProblem, *, may_build: bool = True) -> Outcome:
    """Find a solution with our own solver, or a proof that there is none.

    Raises SearchLimit and, without `may_build`, NeedsBuild.
    """
    candidates = Candidates(problem)
    # A pin is let go only once a proof has relied on it, so one that fits costs no request.
    at_record = {name for name in problem.records if candidates.may_leave_record(name)}
    has_backtracked = False
    while True:
        provider = TargetProvider(candidates, at_record, may_build=may_build)
        try:
            pubgrub.solve(provider, provider.requirements())
            return Outcome(provider.graph, has_backtracked=has_backtracked or provider.has_backtracked)
        except StartAgain as again:
            candidates = Candidates(again.problem)
            at_record &= again.problem.records.keys()
        except pubgrub.TooManySteps as error:
            raise _search_limit(problem, error) from None
        except pubgrub.NoSolution as error:
            proof = Proof(candidates, error.facts)
            if at_record.isdisjoint(proof.packages):
                return Outcome(proof=proof)
            at_record -= proof.packages
            has_backtracked = True


def _search_limit(problem: ResolutionProblem, error: pubgrub.TooManySteps) -> SearchLimit:
    names = dict.fromkeys(name_of(str(package)) for package in error.most_conflicts)
    finding = Finding(
        code=Code.SEARCH_LIMIT,
        summary=f"the solver stopped at its limit of {pubgrub.MAX_STEPS:,} steps, and there may still be a solution",
        details=(f"most conflicts were about {', '.join(list(names)[:5])}",),
        fix="give those packages bounds in an input, or try --engine uv",
        targets=(problem.target_id,),
    )
    return SearchLimit.from_findings([finding])


class Solver:
    """Solves problems, on any number of threads. The result of one does not depend on any other."""

    def __init__(self, engine: str | None = None) -> None:
        """`engine` is used in place of the one that each set configures."""
        self._engine = engine
        self._engines: ComputeOnce[Engines] = ComputeOnce()
        self._cleanup = contextlib.ExitStack()

    def close(self) -> None:
        """Stop the engines' index and delete their files."""
        self._cleanup.close()

    def solve(self, problem: ResolutionProblem) -> Outcome:
        """Return the solution to lock. An engine is asked only if there is one, and more than one way to find it."""
        engine = self._engine or problem.index.policy.lock_set.engine
        if engine == BUILTIN:
            return search(problem)
        try:
            outcome = search(problem)
        except SearchLimit:
            graph = self._ask(engine, problem)
            if graph is None:
                raise
            return Outcome(graph)
        if outcome.graph and outcome.has_backtracked:
            # An engine passes over some releases that pip installs, such as one with a number past 2**64.
            return Outcome(self._ask(engine, problem.adapted_to(outcome.graph)) or outcome.graph)
        return outcome

    def _ask(self, engine: str, problem: ResolutionProblem) -> Graph | None:
        from updater.resolver.engine.run import Engines

        log.info("solving %s with %s", problem.target, engine)
        engines = self._engines.get(None, lambda: self._cleanup.enter_context(contextlib.closing(Engines())))
        return engines.solve(engine, problem)
