"""Everything that keeps a target from being locked.

An engine stops at its first conflict. So find one blocker, relax the problem as if it were fixed, and ask again.
"""

from __future__ import annotations

import logging
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding, merge_findings
from updater.model.wording import summarize_targets
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import Blocker, conflicting_lines, find_dead_ends
from updater.resolver.diagnose.suggestions import Suggestion, suggest_version, with_specifier
from updater.resolver.greedy import prefetch
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver

MAX_BLOCKERS = 50

log = logging.getLogger(__name__)


def find_blockers(solver: Solver, unsolvable: ResolutionProblem) -> tuple[list[Blocker], ResolutionProblem]:
    """Return the blockers of a problem that has no solution, and the problem with all of them relaxed."""
    problem = replace(unsolvable, preferred={}, pinned=frozenset(), minimal_upgrade=frozenset(), movable=None)
    prefetch(problem)
    original_lines = {(line.path, line.line, line.dependency.name): line for line in unsolvable.lines}
    blockers: list[Blocker] = []
    for _ in range(MAX_BLOCKERS):
        core = _unsolvable_core(solver, problem)
        if not core:
            break
        log.info("finding what blocks %s", problem.target)
        failing = replace(problem, lines=core)
        found = find_dead_ends(failing) or [conflicting_lines(core)]
        suggestion = suggest_version(solver, failing, found)
        if suggestion:
            name = suggestion.name
            lines = tuple(original_lines[line.path, line.line, name] for line in core if line.dependency.name == name)
            blockers = _add_with_suggestion(blockers, found, lines, suggestion.version)
        else:
            blockers += found
        problem = _relax(problem, core, found, suggestion)

    candidates = Candidates(problem)
    relaxed = replace(unsolvable, lines=problem.lines, ignored=problem.ignored, assumed_source=problem.assumed_source)
    return [_with_advice(candidates, blocker) for blocker in blockers], relaxed


def blocker_findings(blockers: Sequence[Blocker], allow_sdist: Iterable[str]) -> list[Finding]:
    """Return one finding for each cause, then a note with the `allow-sdist` line for every source build that helps."""
    findings = []
    for finding in merge_findings(blocker.finding for blocker in blockers):
        if finding.code == Code.NO_WHEEL:
            findings.append(replace(finding, summary=f"{finding.summary} for {summarize_targets(finding.targets)}"))
        else:
            findings.append(finding)

    buildable = {
        blocker.finding.package or "" for blocker in blockers if blocker.rejection and blocker.rejection.has_source
    }
    if buildable:
        names = ", ".join(sorted(buildable))
        setting = ", ".join(f'"{name}"' for name in sorted(buildable.union(allow_sdist)))
        note = Finding(
            code=Code.ALLOW_SDIST,
            summary=f"{names} can be built from source, which runs code from the index and is opt-in",
            fix=f"to allow it, set allow-sdist = [{setting}]",
            severity="note",
        )
        findings.append(note)
    return findings


def _unsolvable_core(solver: Solver, problem: ResolutionProblem) -> list[InputLine]:
    """A group of lines that has no solution and none to spare. Empty if the problem has a solution."""

    def fails(lines: list[InputLine]) -> bool:
        chosen = set(lines)
        return not solver.is_solvable(replace(problem, lines=[line for line in problem.lines if line in chosen]))

    rest = list(problem.lines)
    if not fails(rest):
        return []
    candidates = Candidates(problem)
    for name in dict.fromkeys(line.dependency.name for line in rest if not line.constraint):
        if not candidates.has_versions(name):
            return [line for line in rest if line.dependency.name == name]

    # The shortest prefix that fails ends with a line of the core.
    core: list[InputLine] = []
    while rest and not (core and fails(core)):
        last = bisect_left(range(len(rest) - 1), True, key=lambda end: fails(core + rest[: end + 1]))
        core.insert(0, rest[last])
        del rest[last:]
    return core


def _add_with_suggestion(
    blockers: list[Blocker], found: list[Blocker], lines: tuple[InputLine, ...], version: Version
) -> list[Blocker]:
    if not any(blocker.lines == lines for blocker in blockers):
        return blockers + [replace(blocker, lines=lines, suggested_version=version) for blocker in found]
    # The version that was suggested for these lines before does not fit the other lines, and this one does.
    return [replace(blocker, suggested_version=version) if blocker.lines == lines else blocker for blocker in blockers]


def _relax(
    problem: ResolutionProblem, core: list[InputLine], blockers: list[Blocker], suggestion: Suggestion | None
) -> ResolutionProblem:
    """The problem as if these blockers were fixed, in the way that hides the least of the graph."""
    source_only = set()
    unavailable = set()
    for blocker in blockers:
        name = blocker.finding.package or ""
        if blocker.rejection and blocker.rejection.has_source and not blocker.rejection.wheels:
            source_only.add(name)
        if blocker.finding.code != Code.CONFLICT:
            unavailable.add(name)

    if source_only - problem.assumed_source:
        return replace(problem, assumed_source=problem.assumed_source | source_only)
    if suggestion:
        return replace(problem, lines=with_specifier(problem.lines, suggestion.name, f"=={suggestion.version}"))
    if unavailable - problem.ignored:
        lines = [line for line in problem.lines if line.dependency.name not in unavailable]
        return replace(problem, lines=lines, ignored=problem.ignored | unavailable)
    return replace(problem, lines=[line for line in problem.lines if line != core[-1]])


def _with_advice(candidates: Candidates, blocker: Blocker) -> Blocker:
    """Add the nearest release that installs, and the change to an input line, to the blocker's finding."""
    finding = blocker.finding
    name = finding.package or ""
    details = list(finding.details)
    fix = finding.fix
    suggests_own_version = bool(blocker.lines) and blocker.lines[0].dependency.name == name
    if blocker.version and finding.code in (Code.NO_WHEEL, Code.REQUIRES_PYTHON) and not suggests_own_version:
        details.append(_nearest_installable(candidates, name, blocker.version))
    if blocker.suggested_version:
        line = next(line for line in blocker.lines if line.dependency.specifier)
        release = f"{line.dependency.name} {blocker.suggested_version}"
        details.append(f"the nearest release that works is {release}")
        change = f"change {line.location} to allow {release}"
        fix = f"{change}, or {fix}" if fix and blocker.rejection else change
    return replace(blocker, finding=replace(finding, details=tuple(details), fix=fix))


def _nearest_installable(candidates: Candidates, name: str, rejected: Version) -> str:
    may_build = candidates.problem.index.policy.allows_sdist(name)
    versions = [
        version
        for version in candidates.installable_versions(name)
        if may_build or not candidates.is_source_only(name, version)
    ]
    later = [version for version in versions if version > rejected]
    if later:
        return f"the first {name} that installs is {min(later)}"
    if versions:
        return f"the last {name} that installs is {max(versions)}"
    return f"no release of {name} installs there yet"
