"""Hashes that no seal vouches for: those in an input, in another tool's lock, and in a pin that was edited."""

from __future__ import annotations

from collections.abc import Iterator

from updater.index.pages import Link
from updater.lockfile.pins import was_sealed_with
from updater.model.codes import Code
from updater.model.filenames import name_and_version
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, Release, files_for
from updater.resolver.problem import ResolutionProblem

_MAX_LISTED = 3


def contradicted_hashes(problem: ResolutionProblem, release: Release) -> Iterator[Finding]:
    """Yield a finding if the unsealed pin of a release has a hash that none of its files has.

    Someone may have reviewed that hash. So it is an error if the new pin would have another in its place.
    """
    pin = problem.request.locked[release.name]
    if pin.version != release.version or release.source.folder:
        return
    old = {file.sha256 for file in pin.files}
    new = [file for file in files_for(problem.target, release.files) if file.sha256 not in old]
    links = _links_that_a_pin_may_mean(problem, pin)
    if new:
        unknown = _unknown_after_hashing(problem, old - {file.sha256 for file in release.files}, links)
    elif all(link.sha256 for link in links):
        unknown = old - {link.sha256 for link in links}
    else:
        return
    if not unknown:
        return

    details = [f"locked: sha256:{sha256}" for sha256 in sorted(unknown)[:_MAX_LISTED]]
    if new and not _only_the_hash_was_edited(problem, pin, links):
        yield Finding(
            code=Code.CHANGED_FILE,
            summary=f"hash mismatch: {pin} is locked with a hash that no file of it on the index has",
            details=(*details, f"now:    sha256:{new[0].sha256} ({new[0].name})"),
            fix=f"find out why; if you trust the index, updater lock --accept-changed {pin.name}",
            path=problem.request.lock_path,
            line=pin.line,
            package=pin.name,
            in_lock=True,
        )
    else:
        summary = f"{pin} had a hash that matches none of its files, and that is dropped"
        yield Finding(
            code=Code.REPLACED_HASH, summary=summary, package=pin.name, severity="warning", details=tuple(details)
        )


def false_input_hashes(problem: ResolutionProblem, release: Release) -> Iterator[Finding]:
    """Yield an error for each input line with a `--hash` that belongs to no file of the release."""
    links = problem.index.project_page(release.name).versions[release.version]
    # If the page lacks a hash, one that we did not compute may belong to a file for another target.
    if not all(link.sha256 for link in links):
        return
    for line in problem.request.lines_for(release.name):
        unknown = sorted(line.hashes - {link.sha256 for link in links})
        if unknown:
            yield Finding(
                code=Code.WRONG_HASH,
                summary=f"no file of {release} has sha256:{unknown[0]}",
                fix="correct or remove it",
                path=line.path,
                line=line.line,
                package=release.name,
            )


def _links_that_a_pin_may_mean(problem: ResolutionProblem, pin: Pin) -> list[Link]:
    """After an edit of the version alone, the hashes are those of the version that the pin's records name."""
    versions = problem.index.project_page(pin.name).versions
    recorded = [release[1] for file in pin.files if (release := name_and_version(file.name))]
    return [link for version in dict.fromkeys([pin.version, *recorded]) for link in versions.get(version, ())]


def _unknown_after_hashing(problem: ResolutionProblem, hashes: set[str], links: list[Link]) -> set[str]:
    """A file with no listed hash is downloaded, for as long as some hash is not accounted for."""
    unknown = hashes - {link.sha256 for link in links}
    for link in links:
        if unknown:
            unknown.discard(problem.index.client.sha256(link))
    return unknown


def _only_the_hash_was_edited(problem: ResolutionProblem, pin: Pin, links: list[Link]) -> bool:
    """Then the seal shows that the index still has the files that were locked."""
    by_name = {link.name: link for link in links}
    if not pin.seal or not all(file.name in by_name for file in pin.files):
        return False
    files = tuple(File(file.name, problem.index.client.sha256(by_name[file.name])) for file in pin.files)
    return any(lock.header and was_sealed_with(pin, files, lock.header) for lock in problem.request.trusted_locks)
