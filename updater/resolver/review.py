"""What the user should be told about a solution, and what must keep it from being used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from updater.index.downloads import hash_mismatch
from updater.index.remarks import status_remarks
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.model.release import Release, files_for, is_wheel, wheels_for
from updater.model.risks import source_risk_errors
from updater.resolver.options import ResolveOptions
from updater.resolver.problem import ResolutionProblem
from updater.resolver.rivals import rival_packages
from updater.resolver.unsealed_hashes import contradicted_hashes, false_input_hashes


def add_source_facts(problem: ResolutionProblem, graph: Graph, hashed: Graph, options: ResolveOptions) -> None:
    """Give each release of `hashed` that the target builds from source what its archive shows of the build."""
    index = problem.index
    for name, release in hashed.releases.items():
        # The best file comes first.
        if problem.is_recorded(graph.releases[name]) or is_wheel(graph.releases[name].files[0].name):
            continue
        # A release that was read from the lock has these facts, so its archive is not downloaded again.
        if graph.releases[name].undeclared_extras is None or (options.refresh and not options.offline):
            with_extras = bool(graph.extras[name])
            lock_set = index.policy.lock_set
            hashed.releases[name] = index.client.with_source_facts(
                release, lock_set, problem.target, with_extras=with_extras
            )


def review_solution(problem: ResolutionProblem, graph: Graph, hashed: Graph, options: ResolveOptions) -> list[Finding]:
    """Return the errors and warnings about a solution. `hashed` is the same graph after `add_hashes`."""
    # What was taken from the lock was reviewed when it was locked.
    fresh = {
        name: hashed.releases[name] for name, release in graph.releases.items() if not problem.is_recorded(release)
    }
    lock_set = problem.index.policy.lock_set
    findings = list(_unnamed_urls(problem, graph))
    unaccepted = [release for name, release in fresh.items() if name not in options.accept_changed]
    findings += _changed_files(problem, unaccepted)
    unsealed = {name for name, pin in problem.request.locked.items() if not pin.sealed}
    for release in unaccepted:
        if release.name in unsealed:
            findings += contradicted_hashes(problem, release)
    for release, requirement, extra in graph.undeclared_extras():
        if release.name in fresh:
            summary = f"{requirement}, and {release} has no extra {extra}"
            findings.append(
                Finding(code=Code.UNDECLARED_EXTRA, summary=summary, package=release.name, severity="warning")
            )
    with_hashes = {line.dependency.name for line in problem.request.lines if line.hashes}
    for name, release in fresh.items():
        if len(release.files) > 1:
            findings += _name_clashes(problem, release)
        if name in with_hashes:
            findings += false_input_hashes(problem, release)
        findings += status_remarks(release, problem.index.project_page(name))
    findings += rival_packages(problem, list(fresh.values()))
    for name, release in hashed.releases.items():
        if release.risks and not wheels_for(problem.target, release.files):
            findings += source_risk_errors(name, release, release.risks, lock_set.accept)
    return [replace(finding, targets=(problem.target_id,)) for finding in findings]


def _name_clashes(problem: ResolutionProblem, release: Release) -> Iterator[Finding]:
    """A page may link to several folders, each with its own build under one file name."""
    best = files_for(problem.target, release.files)[0]
    hashes = sorted(file.sha256 for file in release.files if file.name == best.name)
    if len(hashes) > 1:
        where = problem.index.project_page(release.name).where
        line = f"{release.name}=={release.version} --hash=sha256:..."
        yield Finding(
            code=Code.NAME_CLASH,
            summary=f"{where} has {len(hashes)} different files named {best.name}",
            details=tuple(f"sha256:{sha256}" for sha256 in hashes),
            fix=f"use an address that has only one of them, or add to an input: {line}",
            package=release.name,
        )


def _unnamed_urls(problem: ResolutionProblem, graph: Graph) -> Iterator[Finding]:
    """Most such releases are rejected as they are read. These are behind an extra that another release asks for."""
    for requirements in graph.requirements.values():
        for requirement in requirements:
            parent = requirement.origin
            if not requirement.dependency.url or isinstance(parent, InputLine):
                continue
            rejection = problem.index.check_url(requirement.dependency)
            if rejection:
                summary = f"{parent} {rejection.reason}"
                yield Finding(code=Code.WRONG_SOURCE, summary=summary, fix=rejection.fix, package=parent.name)


def _changed_files(problem: ResolutionProblem, releases: Sequence[Release]) -> Iterator[Finding]:
    """A locked file whose hash has changed needs consent, unless it is the user's own, in the workspace."""
    for lock in problem.request.trusted_locks:
        for release in releases:
            for pin in lock.as_source.pins_named(release.name):
                # Two indexes may each have their own build under one file name.
                if pin.files == release.files or not pin.sealed or pin.source != release.source or pin.source.folder:
                    continue
                hashes = dict(release.files)
                for file in pin.files:
                    if file.name in hashes and file not in release.files:
                        finding = hash_mismatch(pin, file.name, file.sha256, hashes[file.name])
                        yield replace(finding, path=lock.path, line=pin.line, in_lock=True)
