"""Putting what keeps targets from being locked into findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding, merge_findings
from updater.model.graph import Requirement
from updater.model.release import Release
from updater.model.values import dataclass
from updater.model.wording import summarize_targets
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import (
    Chain,
    DeadEnd,
    Rejected,
    host_marker,
    min_version_details,
)
from updater.resolver.diagnose.fixes import AllowSdist, AllowVersion, Exclude, Override, RemoveBounds, RemoveLines
from updater.resolver.problem import ResolutionProblem

if TYPE_CHECKING:
    from updater.resolver.diagnose.diagnosis import Diagnosis, Obstacle


@dataclass(frozen=True)
class Blocker:
    """One reason why a target cannot be locked."""

    finding: Finding
    version: Version | None = None
    """The release that the target cannot use, if that is the reason."""
    version_changes: tuple[AllowVersion, ...] = ()
    """Changes to input lines that together would remove it."""
    source_builds: frozenset[str] = frozenset()
    """Packages that it would help to name in `allow-sdist`."""

    @property
    def line_changes(self) -> tuple[AllowVersion, ...]:
        """The `version_changes`, if all their lines are in files that the user may edit."""
        lines = [line for change in self.version_changes for line in change.lines]
        return self.version_changes if all(line.line and not line.from_lock for line in lines) else ()


def blockers_of(diagnosis: Diagnosis, source_builds: frozenset[str]) -> list[Blocker]:
    """Return a blocker for each obstacle of a target."""
    problem = diagnosis.problem
    obstacles = diagnosis.obstacles_to_report()
    blockers = [replace(_blocker(diagnosis, obstacle), source_builds=source_builds) for obstacle in obstacles]
    if not diagnosis.is_complete:
        summary = f"the search stopped after {len(diagnosis.obstacles)} blockers, so there may be more"
        note = Finding(code=Code.SKIPPED, summary=summary, targets=(problem.target_id,), severity="note")
        blockers.append(Blocker(note))
    return blockers


def blocker_findings(blockers: Sequence[Blocker], allow_sdist: Iterable[str]) -> list[Finding]:
    """Return one finding for each cause, then a note with the `allow-sdist` line for every source build that helps."""
    findings = []
    for finding in merge_findings(_with_all_fixes([blocker.finding for blocker in blockers])):
        summary = finding.summary
        if finding.code == Code.NO_WHEEL:
            summary += f" for {summarize_targets(finding.targets)}"
        details = (*finding.details, *_nearest_releases(finding, blockers))
        findings.append(replace(finding, summary=summary, details=details))

    buildable = {name for blocker in blockers for name in blocker.source_builds}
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


def _nearest_releases(finding: Finding, blockers: Sequence[Blocker]) -> Iterator[str]:
    """Targets share a fix, so a release is the nearest only for all the targets that it was chosen for."""
    changes = [
        (f"{blocker.version_changes[0].name} {blocker.version_changes[0].version}", blocker.finding)
        for blocker in blockers
        if blocker.version_changes
    ]
    for release in dict.fromkeys(release for release, other in changes if other.cause == finding.cause):
        targets = [target for same, other in changes if same == release for target in other.targets]
        where = "" if set(targets) == set(finding.targets) else f" for {summarize_targets(targets)}"
        yield f"the nearest release that works{where} is {release}"


def _with_all_fixes(findings: Sequence[Finding]) -> list[Finding]:
    """Targets that share a cause may need different fixes, such as `glibc` on one and `macos` on another."""
    by_cause: dict[object, list[Finding]] = {}
    for finding in findings:
        by_cause.setdefault(finding.cause, []).append(finding)

    completed = []
    for same_cause in by_cause.values():
        by_fix: dict[str, list[Finding]] = {}
        for finding in same_cause:
            by_fix.setdefault(finding.fix or "", []).append(finding)
        if list(by_fix) == [str(AllowSdist(same_cause[0].package or ""))]:
            # The note after all the blockers has the whole setting.
            by_fix.clear()
        parts = []
        for fix, same_fix in by_fix.items():
            targets = summarize_targets(target for finding in same_fix for target in finding.targets)
            parts.append(f"for {targets}: {fix}" if fix and len(by_fix) > 1 else fix)
        completed += [replace(finding, fix="; ".join(filter(None, parts)) or None) for finding in same_cause]
    return completed


def _blocker(diagnosis: Diagnosis, obstacle: Obstacle) -> Blocker:
    dead_end = obstacle.dead_end
    problem = diagnosis.problem
    finding = _finding(dead_end, problem)
    changes = tuple(fix for fix in obstacle.fixes if isinstance(fix, AllowVersion))

    details = list(finding.details)
    lacks_files = dead_end.code in (Code.NO_WHEEL, Code.REQUIRES_PYTHON)
    if dead_end.rejected and lacks_files and all(change.name != dead_end.name for change in changes):
        details.append(_nearest_installable(Candidates(problem), dead_end.rejected))

    finding = replace(finding, details=tuple(details), fix=_describe_fixes(diagnosis, obstacle) or None)
    version = dead_end.rejected.version if dead_end.rejected else None
    return Blocker(finding, version, changes)


def _describe_fixes(diagnosis: Diagnosis, obstacle: Obstacle) -> str:
    # The note on allow-sdist offers a package's own source build.
    own_build = AllowSdist(obstacle.dead_end.name)
    alternatives = [fix for fix in diagnosis.alternatives(obstacle) if fix != own_build]
    if any(isinstance(fix, AllowVersion) for fix in obstacle.fixes):
        alternatives = [fix for fix in alternatives if not isinstance(fix, RemoveBounds | RemoveLines | Exclude)]
    if any(isinstance(fix, Override) for fix in obstacle.fixes):
        alternatives = [fix for fix in alternatives if not isinstance(fix, Override)]
    texts = [", and ".join(filter(None, map(str, obstacle.fixes))), *map(str, alternatives)]
    return ", or ".join(filter(None, texts))


def _finding(dead_end: DeadEnd, problem: ResolutionProblem) -> Finding:
    """A finding at the input line that leads to the first requirement, with the chain that leads to each."""
    chains = dead_end.chains
    lines = [chain[0].origin for chain in chains if isinstance(chain[0].origin, InputLine)]
    # Another set's lock is no place to make a change.
    line = min(lines, key=lambda line: line.from_lock)
    is_only_that_line = len(chains) == 1 and len(chains[0]) == 1
    details = [] if is_only_that_line else [_describe_chain(chain, problem) for chain in chains]
    details += dead_end.details
    for newer in dead_end.passed_over:
        reasons = [newer.rejection.reason, *min_version_details(newer.rejection, problem.target)]
        details.append(f"{newer.name} {newer.version} was passed over, since it {': '.join(reasons)}")
    return Finding(
        code=dead_end.code,
        summary=dead_end.summary,
        path=line.path,
        line=line.line or None,
        package=dead_end.name,
        targets=(problem.target_id,),
        details=tuple(details),
    )


def _describe_chain(chain: Chain, problem: ResolutionProblem) -> str:
    """A chain in words, with each marker that is true on only some hosts of a target."""
    steps = []
    for requirement in chain:
        written = _as_written(requirement, problem)
        step = str(written)
        marker = host_marker(requirement.dependency)
        if marker:
            step += f" if {marker}"
        if written.dependency.specifier != requirement.dependency.specifier:
            step += " (once that is fixed)"
        steps.append(step)
    return ", and ".join(steps)


def _as_written(requirement: Requirement, problem: ResolutionProblem) -> Requirement:
    """A dead end may lie behind the fix for another, and that fix may have changed a requirement that leads to it."""
    dependency, origin = requirement
    if isinstance(origin, Release):
        is_assumed = dependency.name not in problem.overrides.replacements
        return Requirement(dependency.overrides, origin) if dependency.overrides and is_assumed else requirement
    if origin in problem.lines:
        return requirement
    for line in problem.lines:
        if line.location == origin.location and line.dependency.name == dependency.name:
            return Requirement(line.dependency, line)
    return Requirement(dependency.overrides or dependency, origin)


def _nearest_installable(candidates: Candidates, rejected: Rejected) -> str:
    name = rejected.name
    versions = list(candidates.installable_versions(name))
    later = [version for version in versions if version > rejected.version]
    if later:
        return f"the first {name} that installs is {min(later)}"
    if versions:
        return f"the last {name} that installs is {max(versions)}"
    return f"no release of {name} installs there yet"
