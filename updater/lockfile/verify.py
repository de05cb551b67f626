"""The proof that a lock is exactly what its inputs and its own records call for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from updater.lockfile.verify_pin import find_pin_problem
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.lock import Lock, LockHeader, Pin
from updater.model.markers import excludes_patch_releases, marker_matches
from updater.model.release import Release
from updater.model.target import Target
from updater.project.config.sets import LockSpec
from updater.project.policy import Policy

RELOCK = "updater lock"


def verify_lock(spec: LockSpec, lock: Lock | None, policy: Policy, digests: Mapping[str, str]) -> list[Finding]:
    """With no error among the findings, `lock` leaves the file alone."""
    if lock is None:
        summary = f"Python {spec.python} has no lock"
        return [
            Finding(
                code=Code.MISSING_LOCK,
                summary=summary,
                fix=RELOCK,
                path=spec.path,
                targets=spec.target_ids,
                in_lock=True,
            )
        ]
    findings = [
        replace(each, path=lock.path, targets=spec.target_ids, in_lock=True) for each in _file_faults(spec, lock)
    ]
    if lock.conflict_line:
        return findings
    for target in spec.targets:
        # A platform that the lock was not made for has been reported as such.
        if lock.header is None or target.platform.name in {each.name for each in lock.header.platforms}:
            faults = _Proof(lock, target, policy, digests).faults()
            findings += [replace(each, targets=(spec.header.target_id(target),)) for each in faults]
    return findings


def locked_graph(lock: Lock, target: Target, policy: Policy) -> Graph:
    """The graph that a lock records. A pin with no intact seal has no edges."""
    pins = lock.pins_for(target)

    def choose(name: str, _: object) -> Release | None:
        if (pin := pins.get(name)) is None:
            return None
        return pin.release(target) if pin.sealed else Release(name, pin.version, extras=pin.extras)

    return build_graph(target, policy.inputs.lines_for(target), choose, policy.overrides)


def _file_faults(spec: LockSpec, lock: Lock) -> Iterator[Finding]:
    if lock.conflict_line:
        yield Finding(
            code=Code.MERGE_CONFLICT,
            summary="this lock holds merge conflict markers",
            fix=RELOCK,
            line=lock.conflict_line,
        )
        return
    if _is_foreign(lock):
        summary = "this lock is unverified: another tool wrote it, or its records were stripped"
        yield Finding(code=Code.UNVERIFIED, summary=summary, fix=RELOCK, line=1)
    if lock.header is None:
        return
    for setting, was, now in _settings(lock.header, spec.header):
        yield Finding(
            code=Code.STALE_SETTINGS, summary=f"this lock was made for {setting} {was}, not {now}", fix=RELOCK, line=1
        )
    for stray in lock.unexpected_lines:
        fix = f"mend or delete the line, then {RELOCK}" if stray.unreadable else RELOCK
        yield Finding(code=Code.STRAY_LINE, summary=f"{stray.text[:80]!r} is not a pin", fix=fix, line=stray.line)
    if sorted(lock.folders) != sorted({pin.source.folder for pin in lock.pins} - {""}):
        yield Finding(
            code=Code.STRAY_LINE, summary="the --find-links lines are not those that the pins need", fix=RELOCK, line=1
        )
    for pin in lock.pins if not _is_foreign(lock) else ():
        if not pin.sealed:
            summary = f"{pin} is unverified: its block was edited, or came from another tool or lock"
            yield Finding(code=Code.EDITED_PIN, summary=summary, fix=RELOCK, line=pin.line, package=pin.name)


def _is_foreign(lock: Lock) -> bool:
    return lock.header is None or (len(lock.pins) > 1 and not any(pin.sealed for pin in lock.pins))


def _settings(was: LockHeader, now: LockHeader) -> Iterator[tuple[str, object, object]]:
    def values(header: LockHeader) -> dict[str, object]:
        return {
            "Python": header.python,
            "the platforms": ", ".join(platform.description for platform in header.platforms),
            "the set": header.set_name,
            "hashes =": "all" if header.all_hashes else "targets",
            "align =": str(header.align).lower(),
            "the configuration": header.config,
        }

    return ((key, value, values(now)[key]) for key, value in values(was).items() if value != values(now)[key])


class _Proof:
    """One lock on one target."""

    def __init__(self, lock: Lock, target: Target, policy: Policy, digests: Mapping[str, str]) -> None:
        self.lock, self.target, self.policy, self.digests = lock, target, policy, digests
        self.pins = lock.pins_for(target)
        self.graph = locked_graph(lock, target, policy)
        # Records made for another Python or floor say nothing about this target.
        self.trusted = lock.header is not None and target in lock.header.targets

    def faults(self) -> Iterator[Finding]:
        yield from self._missing()
        yield from self._unmet()
        yield from self._extras()
        if self.trusted:
            yield from self._pins()
            yield from self._duplicates()
            yield from self._orphans()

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

    def _at_need(self, code: Code, summary: str, need: Requirement, *details: str) -> Finding:
        name = need.dependency.name
        if isinstance(need.origin, InputLine):
            return Finding(
                code=code,
                summary=summary,
                fix=RELOCK,
                path=need.origin.path,
                line=need.origin.line,
                package=name,
                details=details,
            )
        return replace(self._at_pin(code, summary, self.pins[need.origin.name], *details), package=name)

    def _missing(self) -> Iterator[Finding]:
        for name in self.graph.missing:
            need = next(each for each in self.graph.requirements[name] if not each.is_constraint)
            why = () if isinstance(need.origin, InputLine) else (str(need),)
            yield self._at_need(Code.MISSING_PIN, f"{name} is not pinned", need, *why)

    def _unmet(self) -> Iterator[Finding]:
        for release, need in self.graph.unmet_requirements():
            if isinstance(need.origin, InputLine):
                summary = f"{need.dependency.without_marker} is not met"
                yield self._at_need(Code.UNMET_INPUT, summary, need, f"{release.version} is pinned")
            elif self.pins[release.name].sealed:
                yield self._at_need(Code.UNMET_EDGE, f"{need}, which is not met", need, f"{release.version} is pinned")

    def _extras(self) -> Iterator[Finding]:
        for release, need, extra in self.graph.undeclared_extras():
            pin = self.pins[release.name]
            if pin.sealed and (isinstance(need.origin, InputLine) or extra not in pin.undeclared_extras):
                yield self._at_need(Code.MISSING_EXTRA, f"{pin.name} is locked without its extra {extra}", need)

    def _pins(self) -> Iterator[Finding]:
        for name, needs in self.graph.requirements.items():
            if (pin := self.pins.get(name)) is None or not pin.sealed:
                continue
            lines = [need.origin for need in needs if isinstance(need.origin, InputLine)]
            if fault := find_pin_problem(pin, self.target, self.policy, lines, self.digests):
                yield self._at_pin(*fault, pin)
            for need in needs:
                if isinstance(need.origin, Release) and need.dependency.url.partition("#")[0] not in (
                    "",
                    pin.source.url,
                ):
                    yield self._at_need(Code.WRONG_SOURCE, f"{need}, which no input names", need)
            if excludes_patch_releases(pin.requires_python, self.target.python):
                summary = f"{pin} needs Python {pin.requires_python}, which shuts out some patch releases"
                fix = "name the patch that you use in python, or keep to a later one"
                yield replace(self._at_pin(Code.EARLY_PATCHES, summary, pin), severity="warning", fix=fix)

    def _duplicates(self) -> Iterator[Finding]:
        for pin in self.lock.pins:
            if self.pins.get(pin.name) is not pin and marker_matches(pin.marker, self.target):
                yield self._at_pin(Code.DUPLICATE_PIN, f"{pin.name} is pinned twice", pin)

    def _orphans(self) -> Iterator[Finding]:
        """Only the tops of what is unneeded: what hangs from them has the same cause."""
        graph, pins = self.graph, self.pins
        if any(not pins[name].sealed for name in graph.releases):
            return
        explained: set[str] = set()
        for name in graph.releases:
            if unasked := pins[name].extras - graph.extras[name]:
                yield self._at_pin(Code.ORPHAN, f"nothing asks for {name}[{','.join(sorted(unasked))}]", pins[name])
                explained |= self._below(name)
        orphans = [pin for name, pin in pins.items() if name not in graph.releases and pin.sealed]
        lost = set(graph.missing)
        for pin in orphans:
            if lost.intersection(pin.via):
                explained |= {pin.name, *self._below(pin.name)}
        children = {edge.dependency.name for pin in orphans for edge in pin.edges if edge.dependency.name != pin.name}
        for pin in sorted(orphans, key=lambda each: each.name in children):
            if pin.name not in explained:
                below = self._below(pin.name) - explained - {pin.name}
                explained |= below
                also = [f"only it needs {', '.join(sorted(below))}"] * bool(below)
                yield self._at_pin(Code.ORPHAN, f"{pin.name} is pinned, and no input leads to it", pin, *also)

    def _below(self, top: str) -> set[str]:
        """The pins under one that nothing else reaches."""
        found: set[str] = set()
        stack = [top]
        while stack:
            for edge in self.pins[stack.pop()].edges:
                name = edge.dependency.name
                if name in self.pins and name not in found and name not in self.graph.releases:
                    found.add(name)
                    stack.append(name)
        return found
