"""Trying fixes out, by solving a problem as it would be after them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from updater.model.conflict import Conflict
from updater.resolver.diagnose.fixes import AllowVersion, Fix, Override, RemoveBounds, RequestFix
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver, Verdict


class Trials:
    """Solves one problem with various fixes applied, and remembers the answers. It belongs to one thread."""

    def __init__(self, solver: Solver, problem: ResolutionProblem, similar: Trials | None = None) -> None:
        """Each trial starts from what the earlier ones found, and the first from what `similar` has found."""
        self._solver = solver
        self._problems: dict[frozenset[RequestFix], ResolutionProblem] = {frozenset(): problem}
        self._verdicts: dict[frozenset[Fix], Verdict] = {}
        self.problem = problem
        self._similar_verdicts: dict[frozenset[Fix], Verdict] = dict(similar._verdicts) if similar else {}
        self._last_versions: dict[str, Version] = dict(similar._last_versions) if similar else {}
        self._conflicts: tuple[Conflict, ...] = (similar._conflicts if similar else ()) + problem.suspected

    def verdict(self, fixes: Iterable[Fix]) -> Verdict:
        """Return whether these fixes give the problem a solution and, if not, why."""
        key = frozenset(fixes)
        if key not in self._verdicts:
            similar = self._similar_verdicts.get(key)
            if similar and similar.versions:
                self._last_versions.update(similar.versions)
            self._verdicts[key] = self._judge(self.problem_with(key))
        return self._verdicts[key]

    def works(self, fixes: Iterable[Fix]) -> bool:
        """Return whether these fixes give the problem a solution."""
        return self.verdict(fixes).is_solvable

    def version_that_works(self, fixes: Collection[Fix], name: str, versions: Sequence[Version]) -> Version | None:
        """Return any of a package's versions with which these fixes give a solution. It is mostly the first such."""
        problem = self.problem_with(fixes)
        verdict = self._judge(replace(problem, choices={**problem.choices, name: dict.fromkeys(versions)}))
        return verdict.versions.get(name) if verdict.versions else None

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

    def _judge(self, problem: ResolutionProblem) -> Verdict:
        preferred = {**problem.preferred, **{name: (version,) for name, version in self._last_versions.items()}}
        for name in problem.choices:
            preferred.pop(name, None)
        verdict = self._solver.judge(replace(problem, preferred=preferred, suspected=self._conflicts))
        if verdict.versions:
            self._last_versions.update(verdict.versions)
        if verdict.conflict:
            self._conflicts += tuple(verdict.conflict.steps())
        return verdict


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
