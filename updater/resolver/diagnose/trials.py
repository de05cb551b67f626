"""Trying fixes out, by solving a problem as it would be after them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from updater.resolver.diagnose.fixes import AllowVersion, Fix, Override, RemoveBounds, RequestFix
from updater.resolver.problem import ResolutionProblem
from updater.resolver.proof import Proof
from updater.resolver.solver import Outcome, SearchLimit, search


class Trials:
    """Solves one problem with various fixes applied, and remembers the answers. It belongs to one thread."""

    def __init__(self, problem: ResolutionProblem, proof: Proof | None, similar: Trials | None = None) -> None:
        """`proof` is for no fix at all. A trial prefers the versions of earlier ones, and of those of `similar`."""
        self.problem = problem
        self._problems: dict[frozenset[RequestFix], ResolutionProblem] = {frozenset(): problem}
        self._outcomes: dict[frozenset[Fix], Outcome] = {frozenset(): Outcome(proof=proof)}
        self._similar_outcomes: dict[frozenset[Fix], Outcome] = dict(similar._outcomes) if similar else {}
        self._last_versions: dict[str, Version] = dict(similar._last_versions) if similar else {}

    def outcome(self, fixes: Iterable[Fix]) -> Outcome:
        """Return a solution with these fixes, or why there is none. It has neither if the solver gave up."""
        key = frozenset(fixes)
        if key not in self._outcomes:
            similar = self._similar_outcomes.get(key)
            if similar and similar.graph:
                self._last_versions.update(similar.graph.versions)
            self._outcomes[key] = self._search(self.problem_with(key))
        return self._outcomes[key]

    def works(self, fixes: Iterable[Fix]) -> bool:
        """Return whether these fixes give the problem a solution."""
        return self.outcome(fixes).graph is not None

    def version_that_works(self, fixes: Collection[Fix], name: str, versions: Sequence[Version]) -> Version | None:
        """Return any of a package's versions with which these fixes give a solution. It is mostly the first such."""
        problem = self.problem_with(fixes)
        graph = self._search(replace(problem, choices={**problem.choices, name: dict.fromkeys(versions)})).graph
        return graph.versions.get(name) if graph else None

    def problem_with(self, fixes: Collection[Fix]) -> ResolutionProblem:
        """Return the problem as it would be after these fixes."""
        request_fixes = frozenset(fix for fix in fixes if isinstance(fix, RequestFix))
        if request_fixes not in self._problems:
            request = self.problem.request
            for request_fix in sorted(request_fixes, key=str):
                request = request_fix.edit(request)
            self._problems[request_fixes] = self.problem.for_request(request)

        problem = self._problems[request_fixes]
        for fix in sorted(fixes, key=lambda fix: (not isinstance(fix, Override), str(fix))):
            problem = fix.apply(problem)
        return _allowing_versions(problem, [fix for fix in fixes if isinstance(fix, AllowVersion)])

    def _search(self, problem: ResolutionProblem) -> Outcome:
        preferred = {**problem.preferred, **{name: (version,) for name, version in self._last_versions.items()}}
        for name in problem.choices:
            preferred.pop(name, None)
        try:
            outcome = search(replace(problem, preferred=preferred))
        except SearchLimit:
            return Outcome()
        if outcome.graph:
            self._last_versions.update(outcome.graph.versions)
        return outcome


def _allowing_versions(problem: ResolutionProblem, fixes: Collection[AllowVersion]) -> ResolutionProblem:
    """A specifier cannot say "or", so the bounds of the lines are replaced by a list of versions."""
    for name in sorted({fix.name for fix in fixes}):
        lines = tuple(line for line in problem.lines if line.dependency.name == name)
        if not lines:
            continue
        versions = list(problem.index.project_page(name).versions)
        for line in lines:
            added = {fix.version for fix in fixes if fix.covers(line)}
            versions = [version for version in versions if version in added or line.dependency.allows(version)]
        choices = {**problem.choices, name: dict.fromkeys(versions)}
        problem = replace(RemoveBounds(lines).apply(problem), choices=choices)
    return problem
