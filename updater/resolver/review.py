"""What a user should be told about a solution, and what must stop it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from updater.index.downloads import hash_mismatch
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.model.lock import Lock
from updater.model.target import TargetId
from updater.resolver.align import differing
from updater.resolver.diagnose.held_back import UNEXPLAINED, HeldBack, held_back, why_not
from updater.resolver.options import LockOptions
from updater.resolver.preferences import TargetJob


def changed_files(old: Sequence[Lock], job: TargetJob, graph: Graph, request: LockOptions) -> Iterator[Finding]:
    """A sealed file whose bytes changed needs consent. A file in the workspace is the user's own."""
    for name, release in graph.releases.items():
        if release.source.folder or name in request.accept_changed or name in job.offer.view.records:
            continue
        hashes = dict(release.files)
        for lock in old:
            for pin in lock.pins_named(name):
                same_place = pin.sealed and pin.source.url == release.source.url and not pin.source.folder
                for file in pin.files if same_place else ():
                    if hashes.get(file.name, file.sha256) != file.sha256:
                        finding = hash_mismatch(pin, file.name, file.sha256, hashes[file.name])
                        yield replace(finding, path=lock.path, line=pin.line, targets=(job.label,), in_lock=True)


def remarks(job: TargetJob, graph: Graph) -> Iterator[Finding]:
    def warning(code: Code, summary: str, name: str, fix: str | None = None, *details: str) -> Finding:
        return Finding(
            code=code, summary=summary, fix=fix, package=name, targets=(job.label,), severity="warning", details=details
        )

    view = job.offer.view
    for release, need, extra in graph.undeclared_extras():
        if release.name not in view.records:
            yield warning(Code.UNDECLARED_EXTRA, f"{need}, and {release} has no extra {extra}", release.name)
    for name, release in graph.releases.items():
        if name in view.records:
            continue
        listed = {link.sha256 for link in view.project_page(name).versions[release.version]}
        known = listed | {file.sha256 for file in release.files}
        pin = job.pinned.get(name)
        if pin and not pin.sealed and pin.version == release.version and not release.source.folder:
            old = {file.sha256 for file in pin.files}
            # Where the page has no hashes, one that we did not compute may belong to a file for another target.
            if (false := sorted(old - known)) and ("" not in listed or not old >= known - {""}):
                summary = f"{pin} had a hash that matches none of its files, and now has the true ones"
                yield warning(
                    Code.REPLACED_HASH, summary, name, None, *(f"dropped sha256:{each}" for each in false[:3])
                )
        for need in graph.requirements[name]:
            line = need.origin
            if isinstance(line, InputLine) and "" not in listed and (false := sorted(line.hashes - known)):
                finding = warning(
                    Code.WRONG_HASH, f"no file of {release} has sha256:{false[0]}", name, "correct or remove it"
                )
                yield replace(finding, severity="error", path=line.path, line=line.line)


def reason(job: TargetJob, graph: Graph, name: str, request: LockOptions) -> str:
    """Why a package was added or moved. What the user asked for needs none."""
    old = job.offer.held.get(name, [None])[0]
    if old is None or old == graph.releases[name].version:
        if name in job.pinned:
            return ""
        origin = next(need.origin for need in graph.requirements[name] if not need.is_constraint)
        return f"for {origin.location if isinstance(origin, InputLine) else origin.name}"
    held = why_not(job.offer, graph, name, old)
    if held.reason == UNEXPLAINED and job.request.align_group:
        return "aligned"
    return held.reason if held.cause in ("input", "parent") else f"{old} {held.reason.removeprefix('it ')}"


def held_packages(jobs: Sequence[TargetJob], graphs: Mapping[TargetId, Graph], request: LockOptions) -> list[HeldBack]:
    """For what was upgraded, every cause. For what is new, those that the user may not expect."""
    found: dict[HeldBack, list[TargetId]] = {}
    for job in jobs:
        graph = graphs[job.label]
        for name in graph.releases:
            if not request.upgrades(name) and name in job.offer.held:
                continue
            if (held := held_back(job.offer, graph, name)) and held.reason == UNEXPLAINED:
                held = _by_sibling(held, job, jobs, graphs)
            if held and (request.upgrades(name) or held.cause not in ("input", "parent", "requires-python")):
                found.setdefault(held, []).append(job.label)
    return [
        replace(held, targets=tuple(labels)) for held, labels in sorted(found.items(), key=lambda each: each[0].package)
    ]


def _by_sibling(
    held: HeldBack, job: TargetJob, jobs: Sequence[TargetJob], graphs: Mapping[TargetId, Graph]
) -> HeldBack:
    """Targets share a version, so the cause may lie with another. Its own Python's platforms are asked first."""
    for other in sorted(jobs, key=lambda each: each.target.python != job.target.python):
        graph = graphs[other.label]
        if other.label.set_name == job.label.set_name and graph.versions.get(held.package) == held.version:
            theirs = why_not(other.offer, graph, held.package, held.available)
            if theirs.reason != UNEXPLAINED:
                where = other.target.platform if other.target.python == job.target.python else other.target.python
                return replace(held, cause=theirs.cause, reason=f"{theirs.reason} on {where}")
    return held


def differences(jobs: Sequence[TargetJob], graphs: Mapping[TargetId, Graph]) -> Iterator[Finding]:
    """After aligning: for each package that still differs, what keeps each version from the other targets."""
    for name in differing({job.target: graphs[job.label] for job in jobs}):
        users = [job for job in jobs if name in graphs[job.label].releases]
        versions = sorted({graphs[job.label].releases[name].version for job in users})
        for job in users:
            graph = graphs[job.label]
            others = [
                why_not(job.offer, graph, name, each) for each in reversed(versions) if each != graph.versions[name]
            ]
            held = next((each for each in others if each.reason != UNEXPLAINED), None)
            detail = f"{graph.versions[name]}" + (f", and not {held.available}: {held.reason}" if held else "")
            summary = f"no one version of {name} fits every target"
            yield Finding(
                code=Code.UNALIGNED,
                summary=summary,
                package=name,
                targets=(job.label,),
                severity="note",
                details=(detail,),
            )
