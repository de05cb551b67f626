"""Offline verification that a lock is exactly what its inputs and its own records call for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from updater.lockfile.builds import build_tool_findings, lost_build, outdated_build, why_out_of_date
from updater.lockfile.format import find_links_folders
from updater.lockfile.header import changed_settings
from updater.lockfile.local_files import split_by_file
from updater.lockfile.members import unmet_member_requirements
from updater.lockfile.urls import source_url, url_to_write
from updater.lockfile.verify_pin import find_pin_problem
from updater.model.codes import Code
from updater.model.dependency import InputLine, with_extras
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.lock import Lock, Pin
from updater.model.markers import excludes_patch_releases, marker_matches
from updater.model.release import Release, Source
from updater.model.risks import source_risk_errors
from updater.model.target import Target
from updater.project.config.sets import LockSpec
from updater.project.policy import Policy
from updater.system.excerpt import excerpt
from updater.system.secrets import without_credentials

RELOCK = "updater lock"
"""The fix for most drift."""


def verify_lock(spec: LockSpec, lock: Lock | None, policy: Policy, digests: Mapping[str, str]) -> list[Finding]:
    """Return the drift of a lock, which is None if its file is missing.

    `digests` has the sha256 of the local files that it pins, by path.
    """
    if lock is None:
        missing = Finding(code=Code.MISSING_LOCK, summary=f"Python {spec.python} has no lock", fix=RELOCK)
        return _about_whole_lock([missing], spec)
    if lock.conflict_line:
        summary = "this lock has merge conflict markers"
        conflict = Finding(code=Code.MERGE_CONFLICT, summary=summary, fix=RELOCK, line=lock.conflict_line)
        return _about_whole_lock([conflict], spec)

    findings = _about_whole_lock(_verify_file(spec, lock, policy), spec)
    for target in spec.targets:
        # A target that was added since has been reported as a stale setting.
        if not is_new_target(target, lock, spec):
            target_ids = (spec.header.target_id(target),)
            verifier = _TargetVerifier(lock, target, policy, digests)
            findings += [replace(finding, targets=target_ids) for finding in verifier.findings()]
    return findings


def is_new_target(target: Target, lock: Lock, spec: LockSpec) -> bool:
    """Return whether a target was added to one of our locks since it was written, so that it has no pins there."""
    if lock.header is None:
        return False
    if target.platform.name not in {platform.name for platform in lock.header.platforms}:
        return True
    locked_pythons = {python.sort_key for python in lock.header.pythons}
    # If none of the lock's Pythons is left, the others have replaced them and take over their pins.
    has_kept_a_python = any(python.sort_key in locked_pythons for python in spec.header.pythons)
    return has_kept_a_python and target.python.sort_key not in locked_pythons


def locked_graph(lock: Lock, target: Target, policy: Policy) -> Graph:
    """Return the graph that a lock records for a target. A pin with a broken seal has no dependencies."""
    pins = lock.pins_for(target)

    def choose(name: str, _requirements: Sequence[Requirement]) -> Release | None:
        pin = pins.get(name)
        if pin is None:
            return None
        return pin.release(target) if pin.sealed else Release(name, pin.version, extras=pin.extras)

    return build_graph(target, policy.lines_for(target), choose, policy.overrides)


def _about_whole_lock(findings: Iterable[Finding], spec: LockSpec) -> list[Finding]:
    return [replace(finding, path=spec.path, targets=spec.target_ids, in_lock=True) for finding in findings]


def _verify_file(spec: LockSpec, lock: Lock, policy: Policy) -> Iterator[Finding]:
    """Yield the drift that does not depend on a target."""
    has_no_seals = len(lock.pins) > 1 and not any(pin.sealed for pin in lock.pins)
    if lock.header is None or has_no_seals:
        summary = "this lock is unverified: another tool wrote it, or its records were stripped"
        yield Finding(code=Code.UNVERIFIED, summary=summary, fix=RELOCK, line=1)
    if lock.header is None:
        return

    for change in changed_settings(lock.header, spec.header):
        yield Finding(code=Code.STALE_SETTINGS, summary=f"this lock was made for {change}", fix=RELOCK, line=1)
    for name in lock.unrecorded_overrides(policy.overrides.replacements):
        summary = f"this lock was made without the override of {name}"
        yield Finding(code=Code.STALE_SETTINGS, summary=summary, fix=RELOCK, line=1, package=name)
    for unexpected in lock.unexpected_lines:
        yield Finding(
            code=Code.STRAY_LINE,
            summary=f"{excerpt(unexpected.text)!r} is not a pin",
            fix=f"fix or delete the line, then {RELOCK}" if unexpected.unreadable else RELOCK,
            line=unexpected.line,
        )
    for problem in lock.syntax_problems:
        summary = f"pip would refuse or misread this line: {problem.reason}"
        yield Finding(code=Code.LOCK_SYNTAX, summary=summary, fix=RELOCK, line=problem.line)
    if sorted(lock.folders) != find_links_folders(lock.pins):
        summary = "the --find-links lines are not those that the pins need"
        yield Finding(code=Code.STRAY_LINE, summary=summary, fix=RELOCK, line=1)
    if has_no_seals:
        return
    for pin in lock.pins:
        if not pin.sealed:
            summary = f"{pin} is unverified: its block was edited, or came from another tool or lock"
            yield Finding(code=Code.EDITED_PIN, summary=summary, fix=RELOCK, line=pin.line, package=pin.name)
        elif pin.source.url and pin.written_url != url_to_write(pin, lock.pins):
            summary = f"pip would refuse {pin}, since what requires it gives its URL another fragment"
            yield Finding(code=Code.LOCK_SYNTAX, summary=summary, fix=RELOCK, line=pin.line, package=pin.name)
        elif pin.find_links and not split_by_file(pin, lock.header.targets)[0].find_links:
            summary = f"{pin} is locked with --find-links, so an installer may take the index's file instead"
            yield Finding(code=Code.LOCAL_FILE, summary=summary, fix=RELOCK, line=pin.line, package=pin.name)


class _TargetVerifier:
    """Verifies one lock on one target."""

    def __init__(self, lock: Lock, target: Target, policy: Policy, digests: Mapping[str, str]) -> None:
        self.lock = lock.as_source
        self.written_pins = lock.pins_for(target)
        self.target = target
        self.policy = policy
        self.digests = digests
        self.pins = self.lock.pins_for(target)
        self.graph = locked_graph(self.lock, target, policy)

    def findings(self) -> Iterator[Finding]:
        yield from self._missing_pins()
        yield from self._unmet_requirements()
        yield from self._missing_extras()
        yield from unmet_member_requirements(self.policy, self.graph)
        # Records that were made for another Python, glibc or macOS say nothing about this target.
        if self.lock.header and self.target in self.lock.header.targets:
            for name, requirements in self.graph.requirements.items():
                pin = self.pins.get(name)
                if pin and pin.sealed:
                    yield from self._pin_problems(pin, requirements)
            yield from self._duplicates()
            yield from self._orphans()
            yield from self._missing_lower_bounds()

    def _at_pin(self, code: Code, summary: str, pin: Pin, *details: str) -> Finding:
        return Finding(
            code=code,
            summary=summary,
            fix=RELOCK,
            path=self.lock.path,
            line=pin.line,
            package=pin.name,
            details=details,
            in_lock=True,
        )

    def _at_origin(self, code: Code, summary: str, requirement: Requirement, *details: str) -> Finding:
        """Return a finding at the input line, or at the parent's pin, that a requirement comes from."""
        name = requirement.dependency.name
        origin = requirement.origin
        if isinstance(origin, Release):
            return replace(self._at_pin(code, summary, self.pins[origin.name], *details), package=name)
        return Finding(
            code=code,
            summary=summary,
            fix=RELOCK,
            path=origin.path,
            line=origin.line,
            package=name,
            details=details,
        )

    def _missing_pins(self) -> Iterator[Finding]:
        for name in self.graph.missing:
            requirements = self.graph.requirements[name]
            first = next(requirement for requirement in requirements if not requirement.is_constraint)
            details = [str(first)] if isinstance(first.origin, Release) else []
            yield self._at_origin(Code.MISSING_PIN, f"{name} is not pinned", first, *details)

    def _unmet_requirements(self) -> Iterator[Finding]:
        for release, requirement in self.graph.unmet_requirements():
            detail = f"{release.version} is pinned"
            if isinstance(requirement.origin, InputLine):
                summary = f"{requirement.dependency.without_marker} is not met"
                yield self._at_origin(Code.UNMET_INPUT, summary, requirement, detail)
            elif self.pins[release.name].sealed:
                yield self._at_origin(Code.UNMET_EDGE, f"{requirement}, which is not met", requirement, detail)

    def _missing_extras(self) -> Iterator[Finding]:
        for release, requirement, extra in self.graph.undeclared_extras():
            pin = self.pins[release.name]
            # As in pip, a parent may request an extra that the release does not have.
            is_tolerated = isinstance(requirement.origin, Release) and extra in pin.undeclared_extras
            if pin.sealed and not is_tolerated:
                summary = f"{pin.name} is locked without its extra {extra}"
                yield self._at_origin(Code.MISSING_EXTRA, summary, requirement)

    def _pin_problems(self, pin: Pin, requirements: list[Requirement]) -> Iterator[Finding]:
        lines = [origin for _, origin in requirements if isinstance(origin, InputLine)]
        problem = find_pin_problem(pin, self.target, self.policy, lines, self.digests)
        if problem:
            code, summary = problem
            yield self._at_pin(code, summary, pin)

        for package, marker, error in self.policy.unbound_sources:
            if package == pin.name and pin.source == Source() and marker_matches(marker, self.target):
                yield error
        if pin.builds_from_source(self.target):
            for finding in self._build_findings(pin):
                yield replace(finding, path=self.lock.path, line=pin.line, in_lock=True)

        for requirement in requirements:
            if requirement.dependency.url and isinstance(requirement.origin, Release):
                url = requirement.dependency.url
                wanted_hash = re.search(r"[#&]sha256=(\w+)", url)
                if source_url(url) not in (pin.source.url, without_credentials(pin.source.git)):
                    yield self._at_origin(Code.WRONG_SOURCE, f"{requirement}, which no input names", requirement)
                elif wanted_hash and wanted_hash[1].lower() != pin.files[0].sha256:
                    error = self._at_origin(
                        Code.WRONG_HASH, f"{requirement}, and the file has another hash", requirement
                    )
                    yield replace(error, fix="find out why; if you trust the file, name it in override-dependencies")

        if excludes_patch_releases(pin.requires_python, self.target.python):
            summary = f"{pin} needs Python {pin.requires_python}, which excludes some patch releases"
            fix = "name the patch that you use in python, or keep to a later one"
            yield replace(self._at_pin(Code.EARLY_PATCHES, summary, pin), severity="warning", fix=fix)

    def _build_findings(self, pin: Pin) -> Iterator[Finding]:
        lock_set = self.policy.lock_set
        yield from source_risk_errors(pin.name, pin, pin.risks, lock_set.accept)
        yield from build_tool_findings(pin, self.pins, self.target, lock_set)
        written = self.written_pins[pin.name]
        if written.was_built:
            yield lost_build(pin)
        elif written.built_from and (
            reason := why_out_of_date(written, self.pins, self.target, lock_set, self.digests)
        ):
            yield outdated_build(pin, reason)

    def _missing_lower_bounds(self) -> Iterator[Finding]:
        """The oldest release of all is rarely one that anyone meant to support."""
        resolution = self.policy.lock_set.resolution
        if resolution == "highest":
            return
        for name, release in self.graph.releases.items():
            requirements = self.graph.requirements[name]
            first = next(requirement for requirement in requirements if not requirement.is_constraint)
            takes_lowest = resolution == "lowest" or isinstance(first.origin, InputLine)
            is_from_index = not release.source.url and not release.source.folder
            if takes_lowest and is_from_index and not any(each.has_lower_bound for each, _ in requirements):
                summary = f'{name} has no lower bound, so resolution = "{resolution}" takes its oldest release'
                fix = f"give {name} a lower bound in an input or a constraint"
                yield replace(self._at_origin(Code.NO_LOWER_BOUND, summary, first), severity="warning", fix=fix)

    def _duplicates(self) -> Iterator[Finding]:
        for pin in self.lock.pins:
            if self.pins.get(pin.name) is not pin and marker_matches(pin.marker, self.target):
                yield self._at_pin(Code.DUPLICATE_PIN, f"{pin.name} is pinned twice", pin)

    def _orphans(self) -> Iterator[Finding]:
        """Yield the unneeded extras and pins. What only they require has the same cause, and is not reported."""
        # The dependencies of an edited pin are unknown, so any pin may be one of them.
        if any(not self.pins[name].sealed for name in self.graph.releases):
            return
        explained: set[str] = set()
        for name in self.graph.releases:
            pin = self.pins[name]
            unneeded_extras = pin.extras - self.graph.extras[name]
            if unneeded_extras:
                yield self._at_pin(Code.ORPHAN, f"nothing asks for {with_extras(name, unneeded_extras)}", pin)
                explained |= self._unreached_below(pin)

        orphans = [pin for name, pin in self.pins.items() if name not in self.graph.releases and pin.sealed]
        missing = set(self.graph.missing)
        for pin in orphans:
            if missing.intersection(pin.via):
                explained |= {pin.name, *self._unreached_below(pin)}

        for pin in _roots_first(orphans):
            if pin.name in explained:
                continue
            below = self._unreached_below(pin) - explained - {pin.name}
            explained |= below
            details = [f"only it needs {', '.join(sorted(below))}"] if below else []
            yield self._at_pin(Code.ORPHAN, f"{pin.name} is pinned, and no input leads to it", pin, *details)

    def _unreached_below(self, top: Pin) -> set[str]:
        """Return the pins that `top` depends on, directly or not, and that no input leads to."""
        found: set[str] = set()
        stack = [top]
        while stack:
            for edge in stack.pop().edges:
                name = edge.dependency.name
                if name in self.pins and name not in found and name not in self.graph.releases:
                    found.add(name)
                    stack.append(self.pins[name])
        return found


def _roots_first(pins: list[Pin]) -> list[Pin]:
    """Return the pins that none of the others depends on, and then the rest."""
    children = {edge.dependency.name for pin in pins for edge in pin.edges if edge.dependency.name != pin.name}
    return sorted(pins, key=lambda pin: pin.name in children)
