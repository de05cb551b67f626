"""`updater check --online`: holding each pin against what only its index knows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from updater.index.client import IndexClient
from updater.index.pages import Link
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.model.graph import build_graph
from updater.model.lock import Lock, Pin
from updater.model.markers import supports_python
from updater.model.release import Release, files_for
from updater.model.target import Target
from updater.project.config.sets import LockSpec
from updater.resolver.preferences import own_pins
from updater.resolver.target_index import LockedState, TargetIndex
from updater.system.threads import parallel_map

_AT_ONCE = 16
_REFRESH = "updater lock --refresh"


def check_online(workspace: Workspace) -> list[Finding]:
    findings = []
    with contextlib.closing(IndexClient(workspace.config.root)) as client:
        for spec, lock in workspace.locks.items():
            for target in spec.targets:
                view = TargetIndex(
                    client, workspace.policies[spec.set_name], target, LockedState({}, {}, {}), cutoff=None, pre=True
                )
                findings += _check_target(view, spec, lock, target)
    return findings


def _check_target(view: TargetIndex, spec: LockSpec, lock: Lock, target: Target) -> list[Finding]:
    pins = own_pins(lock, target)
    trials = [_Trial(view, lock, pin) for pin in pins.values()]
    findings = [each for found in parallel_map(lambda trial: list(trial.faults()), trials, _AT_ONCE) for each in found]
    # The offline proof had no edges for a pin with no records. Now there are.
    releases = {trial.pin.name: trial.truth for trial in trials}
    graph = build_graph(target, view.lines, lambda name, _: releases.get(name), view.policy.overrides)
    for name, needs in graph.requirements.items():
        for need in needs:
            if isinstance(need.origin, Release) and not (parent := pins[need.origin.name]).sealed:
                at = Finding(
                    code=Code.MISSING_PIN,
                    summary=f"{name} is not pinned",
                    fix="updater lock",
                    path=lock.path,
                    line=parent.line,
                    package=name,
                    in_lock=True,
                )
                if name not in pins:
                    findings.append(replace(at, details=(str(need),)))
                elif not need.dependency.allows(pins[name].version):
                    pinned = f"{pins[name].version} is pinned"
                    findings.append(
                        replace(at, code=Code.UNMET_EDGE, summary=f"{need}, which is not met", details=(pinned,))
                    )
    return [replace(finding, targets=(spec.header.target_id(target),)) for finding in findings]


class _Trial:
    """One pin on one target."""

    def __init__(self, view: TargetIndex, lock: Lock, pin: Pin) -> None:
        self.view, self.lock, self.pin = view, lock, pin
        self.truth = Release(pin.name, pin.version)
        """With the edges that the index gives, once `faults` has read them."""

    def _finding(self, code: Code, summary: str, fix: str, *details: str, severity: Severity = "error") -> Finding:
        pin = self.pin
        return Finding(
            code=code,
            summary=summary,
            fix=fix,
            path=self.lock.path,
            line=pin.line,
            package=pin.name,
            targets=(),
            severity=severity,
            details=details,
            in_lock=True,
        )

    def faults(self) -> Iterator[Finding]:
        view, pin = self.view, self.pin
        listing, move = view.project_page(pin.name), f"updater lock -P {pin.name}"
        if not (links := listing.versions.get(pin.version)):
            yield self._finding(Code.DELETED, f"{pin} is not in {listing.where}", move)
            return
        yield from self._hashes(links)
        hashes = {file.sha256 for file in pin.files}
        names = {file.name for file in pin.files}
        installable = files_for(
            view.target, (each for each in links if supports_python(each.requires_python, view.target.python))
        )
        locked = [link for link in links if link.name in names or link.sha256 in hashes]
        used = files_for(view.target, locked) or installable
        if not installable:
            yield self._finding(Code.NO_WHEEL, f"{pin} has no file that installs", move)
            return
        if (yanked := [link for link in used if link.yanked]) and pin.name not in view.policy.lock_set.allow_yanked:
            why = [link.yanked for link in yanked[:1] if isinstance(link.yanked, str)]
            yield self._finding(Code.YANKED, f"{pin} was yanked", move if len(yanked) == len(used) else _REFRESH, *why)
        late = [link.name for link in installable if link.tags and link not in locked and not link.yanked]
        # An input's --hash or --no-binary leaves wheels out on purpose.
        chosen = view.links(pin.name, pin.version)
        late = [name for name in late if isinstance(chosen, list) and name in {link.name for link in chosen}]
        if late and pin.files and (pin.sealed or all(link.sha256 for link in installable)):
            yield self._finding(
                Code.NEW_WHEEL, f"{pin} has wheels that the lock does not list", _REFRESH, *late, severity="warning"
            )
        yield from self._edges(used[0])

    def _hashes(self, links: list[Link]) -> Iterator[Finding]:
        client, pin = self.view.client, self.pin
        by_name = {link.name: link for link in links}
        for file in pin.files:
            if file.name and file.name not in by_name:
                yield self._finding(Code.DELETED, f"{file.name} is no longer on its index", _REFRESH)
            elif file.name and (actual := client.sha256(by_name[file.name])) != file.sha256:
                fix = f"find out why; if you trust the index, updater lock --accept-changed {pin.name}"
                details = f"locked: sha256:{file.sha256}", f"index:  sha256:{actual}"
                yield self._finding(Code.FALSE_HASH, f"{file.name} does not have the locked hash", fix, *details)
            elif not file.name and not any(client.sha256(link) == file.sha256 for link in links):
                yield self._finding(
                    Code.FALSE_HASH, f"no file of {pin} has a locked hash", "updater lock", f"sha256:{file.sha256}"
                )

    def _edges(self, link: Link) -> Iterator[Finding]:
        pin, target = self.pin, self.view.target
        metadata = self.view.client.declared_metadata(link)
        if not metadata or not (link.tags or metadata.static):
            summary = f"the dependencies of {pin} were skipped: only building it would tell them"
            yield replace(self._finding(Code.EDGES_SKIPPED, summary, "", severity="note"), fix=None)
            return
        self.truth = replace(self.truth, requires=metadata.requires, extras=metadata.extras)
        if pin.sealed and self.lock.header and target in self.lock.header.targets:
            true, recorded = (
                {str(each) for each in requires if each.applies_to(target, pin.extras | pin.undeclared_extras)}
                for requires in (metadata.requires, pin.release(target).requires)
            )
            details = [f"it requires {each}" for each in sorted(true - recorded)]
            details += [f"it does not require {each}" for each in sorted(recorded - true)]
            if details:
                yield self._finding(
                    Code.FALSE_EDGE, f"the lock's record of {pin} is not what its file says", _REFRESH, *details
                )
