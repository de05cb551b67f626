"""What the user should be told about a solution, and what must keep it from being used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from updater.index.cache import find_cached_file
from updater.index.downloads import hash_mismatch
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.options import LockOptions
from updater.resolver.problem import ResolutionProblem

_MAX_DROPPED_HASHES = 3


def review_solution(problem: ResolutionProblem, graph: Graph, hashed: Graph, options: LockOptions) -> list[Finding]:
    """Return the errors and warnings about a solution. `hashed` is the same graph after `add_hashes`."""
    # What was taken from the lock was reviewed when it was locked.
    fresh = {
        name: hashed.releases[name] for name, release in graph.releases.items() if not problem.is_recorded(release)
    }
    findings = list(_unnamed_urls(problem, graph))
    for release in fresh.values():
        if release.name not in options.accept_changed:
            findings += _changed_files(problem, release)
    for release, requirement, extra in graph.undeclared_extras():
        if release.name in fresh:
            summary = f"{requirement}, and {release} has no extra {extra}"
            findings.append(
                Finding(code=Code.UNDECLARED_EXTRA, summary=summary, package=release.name, severity="warning")
            )
    for release in fresh.values():
        findings += _false_hashes(problem, release)
        findings += _remarks(problem, release)
    return [replace(finding, targets=(problem.target_id,)) for finding in findings]


def _remarks(problem: ResolutionProblem, release: Release) -> list[Finding]:
    client = problem.index.client
    lock_set = problem.index.policy.lock_set
    findings = client.status_remarks(release, lock_set, problem.target)
    # A source archive that is locked already is not downloaded again for the sake of a warning.
    locked = problem.built_before.get(release.name)
    if not locked or any(file not in locked.files or find_cached_file(file.sha256) for file in release.files):
        findings += client.source_remarks(release, lock_set, problem.target)
    return findings


def _unnamed_urls(problem: ResolutionProblem, graph: Graph) -> Iterator[Finding]:
    """Most such releases are rejected as they are read. These are behind an extra that another release asks for."""
    for requirements in graph.requirements.values():
        for requirement in requirements:
            parent = requirement.origin
            if isinstance(parent, InputLine):
                continue
            rejection = problem.index.check_url(requirement.dependency)
            if rejection:
                summary = f"{parent} {rejection.reason}"
                yield Finding(code=Code.WRONG_SOURCE, summary=summary, fix=rejection.fix, package=parent.name)


def _changed_files(problem: ResolutionProblem, release: Release) -> Iterator[Finding]:
    """A locked file whose hash has changed needs consent, unless it is the user's own, in the workspace."""
    if release.source.folder:
        return
    hashes = dict(release.files)
    for lock in problem.request.trusted_locks:
        for pin in lock.pins_named(release.name):
            # Two indexes may each have their own build under one file name.
            if not pin.sealed or pin.source != release.source:
                continue
            for file in pin.files:
                if file.name in hashes and hashes[file.name] != file.sha256:
                    finding = hash_mismatch(pin, file.name, file.sha256, hashes[file.name])
                    yield replace(finding, path=lock.path, line=pin.line, in_lock=True)


def _false_hashes(problem: ResolutionProblem, release: Release) -> Iterator[Finding]:
    """Hashes in an input or in an unsealed pin that belong to no file of the release."""
    links = problem.index.project_page(release.name).versions[release.version]
    known = {link.sha256 for link in links if link.sha256} | {file.sha256 for file in release.files}
    # If the page lacks a hash, one that we did not compute may belong to a file for another target.
    knows_all = all(link.sha256 for link in links)

    pin = problem.request.locked.get(release.name)
    if pin and not pin.sealed and pin.version == release.version and not release.source.folder:
        old = {file.sha256 for file in pin.files}
        dropped = sorted(old - known)
        if dropped and (knows_all or not old >= known):
            yield Finding(
                code=Code.REPLACED_HASH,
                summary=f"{pin} had a hash that matches none of its files, and now has the true ones",
                package=release.name,
                severity="warning",
                details=tuple(f"dropped sha256:{sha256}" for sha256 in dropped[:_MAX_DROPPED_HASHES]),
            )

    for line in problem.request.lines_for(release.name):
        unknown = sorted(line.hashes - known)
        if unknown and knows_all:
            yield Finding(
                code=Code.WRONG_HASH,
                summary=f"no file of {release} has sha256:{unknown[0]}",
                fix="correct or remove it",
                path=line.path,
                line=line.line,
                package=release.name,
            )
