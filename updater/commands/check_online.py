"""`updater check --online`: comparing each pin with what only its index knows."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from updater.index.client import IndexClient
from updater.index.metadata import Metadata
from updater.index.pages import Link
from updater.index.remarks import status_remarks
from updater.lockfile.pins import without_secrets
from updater.lockfile.workspace import Workspace
from updater.locking.preferences import own_pins
from updater.model.active import recorded_dependencies
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.finding import Finding, Severity
from updater.model.graph import build_graph
from updater.model.lock import Lock, Pin
from updater.model.markers import supports_python
from updater.model.release import Release, files_for, is_wheel
from updater.project.config.sets import LockSpec
from updater.resolver.newer_hosts import wheels_for_newer_hosts
from updater.resolver.request import TargetRequest
from updater.resolver.target_index import Rejection, TargetIndex
from updater.system.threads import parallel_map

_PARALLEL_REQUESTS = 16
_RELOCK = "updater lock"
_REFRESH = "updater lock --refresh"

log = logging.getLogger(__name__)


def check_online(workspace: Workspace) -> list[Finding]:
    """Return what the indexes say against the pins of every lock that exists. No package's code is run."""
    findings = []
    with contextlib.closing(IndexClient(workspace.config.root)) as client:
        for spec, lock in workspace.locks.items():
            policy = workspace.policies[spec.set_name]
            for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
                log.info("comparing %s with the index", target_id)
                request = TargetRequest(target=target, policy=policy, requirements=policy.lines_for(target))
                index = TargetIndex(client, request)
                findings += [replace(finding, targets=(target_id,)) for finding in _check_target(index, spec, lock)]
    return findings


def _check_target(index: TargetIndex, spec: LockSpec, lock: Lock) -> Iterator[Finding]:
    checks = {name: _PinCheck(index, lock, pin) for name, pin in own_pins(lock, spec, index.target).items()}
    parallel_map(_PinCheck.run, checks.values(), _PARALLEL_REQUESTS)
    for check in checks.values():
        yield from check.findings
    yield from _unmet_dependencies_of_unsealed_pins(index, lock, checks)


def _unmet_dependencies_of_unsealed_pins(
    index: TargetIndex, lock: Lock, checks: Mapping[str, _PinCheck]
) -> Iterator[Finding]:
    """The offline check cannot follow a pin that has no records. The index has now given its dependencies."""
    releases = {name: check.release for name, check in checks.items()}
    graph = build_graph(index.target, index.request.lines, lambda name, _: releases.get(name), index.policy.overrides)
    for name, requirements in graph.requirements.items():
        for requirement in requirements:
            if not isinstance(requirement.origin, Release):
                continue
            parent = checks[requirement.origin.name].pin
            if parent.sealed:
                continue
            if name not in releases:
                code = Code.MISSING_PIN
                summary = f"{name} is not pinned"
                detail = str(requirement)
            elif not requirement.dependency.allows(releases[name].version):
                code = Code.UNMET_EDGE
                summary = f"{requirement}, which is not met"
                detail = f"{releases[name].version} is pinned"
            else:
                continue
            yield Finding(
                code=code,
                summary=summary,
                details=(detail,),
                fix=_RELOCK,
                path=lock.path,
                line=parent.line,
                package=name,
                in_lock=True,
            )


class _PinCheck:
    """Compares one pin, on one target, with its index. `run` fills in `findings` and `release`."""

    def __init__(self, index: TargetIndex, lock: Lock, pin: Pin) -> None:
        self._index = index
        self._lock = lock
        self._upgrade = f"updater lock -P {pin.name}"
        self.pin = pin
        self.findings: list[Finding] = []
        self.release = Release(pin.name, pin.version)
        """The pinned release, with the dependencies that the index gives if they could be read."""

    def run(self) -> None:
        pin = self.pin
        target = self._index.target
        page = self._index.project_page(pin.name)
        links = page.versions.get(pin.version)
        if not links:
            self._report(Code.DELETED, f"{pin} is not in {page.where}", fix=self._upgrade)
            return
        self._check_hashes(links)
        self._check_project_status()

        installable = files_for(
            target, (link for link in links if supports_python(link.requires_python, target.python))
        )
        if not installable:
            self._report(Code.NO_WHEEL, f"{pin} has no file that installs", fix=self._upgrade)
            return
        locked_names = {file.name for file in pin.files}
        locked_hashes = {file.sha256 for file in pin.files}
        locked = [link for link in links if link.name in locked_names or link.sha256 in locked_hashes]
        in_use = files_for(target, locked) or installable
        self._check_yanks(in_use)
        self._check_new_wheels(installable, locked)
        self._check_dependencies(in_use[0], wheels_for_newer_hosts(target, locked))

    def _check_hashes(self, links: Sequence[Link]) -> None:
        client = self._index.client
        # Of two files with one name, the locked one comes last.
        locked_hashes = {file.sha256 for file in self.pin.files}
        links_by_name = {link.name: link for link in sorted(links, key=lambda link: link.sha256 in locked_hashes)}
        for file in self.pin.files:
            if not file.name:
                if not any(client.sha256(link) == file.sha256 for link in links):
                    summary = f"no file of {self.pin} has a locked hash"
                    self._report(Code.FALSE_HASH, summary, fix=_RELOCK, details=[f"sha256:{file.sha256}"])
            elif file.name not in links_by_name:
                self._report(Code.DELETED, f"{file.name} is no longer on its index", fix=_REFRESH)
            elif (actual := client.sha256(links_by_name[file.name])) != file.sha256:
                self._report(
                    Code.FALSE_HASH,
                    f"{file.name} does not have the locked hash",
                    fix=f"find out why; if you trust the index, updater lock --accept-changed {self.pin.name}",
                    details=[f"locked: sha256:{file.sha256}", f"index:  sha256:{actual}"],
                )

    def _check_project_status(self) -> None:
        index = self._index
        for remark in status_remarks(self.pin.release(index.target), index.project_page(self.pin.name)):
            self.findings.append(replace(remark, path=self._lock.path, line=self.pin.line, in_lock=True))

    def _check_yanks(self, in_use: Sequence[Link]) -> None:
        yanked = [link for link in in_use if link.yanked]
        if not yanked or self.pin.name in self._index.policy.lock_set.allow_yanked:
            return
        reason = yanked[0].yanked
        self._report(
            Code.YANKED,
            f"{self.pin} was yanked",
            fix=self._upgrade if len(yanked) == len(in_use) else _REFRESH,
            details=[reason] if isinstance(reason, str) else [],
        )

    def _check_new_wheels(self, installable: Sequence[Link], locked: Sequence[Link]) -> None:
        pin = self.pin
        # Another tool's lock names no files, so only hashes can tell which of them it has.
        if not pin.files or not (pin.sealed or all(link.sha256 for link in installable)):
            return
        # An input's --hash or --no-binary leaves wheels out on purpose.
        allowed = self._index.installable_files(pin.name, pin.version)
        if isinstance(allowed, Rejection):
            return
        allowed_names = {link.name for link in allowed}
        new_wheels = [
            link.name
            for link in installable
            if is_wheel(link.name) and link.name in allowed_names and link not in locked and not link.yanked
        ]
        if new_wheels:
            summary = f"{pin} has wheels that the lock does not list"
            self._report(Code.NEW_WHEEL, summary, fix=_REFRESH, details=new_wheels, severity="warning")

    def _check_dependencies(self, link: Link, for_newer_hosts: Sequence[Link]) -> None:
        pin = self.pin
        target = self._index.target
        declared = self._index.policy.lock_set.declared_metadata(pin.name, pin.version)
        metadata = declared or self._metadata_of(link)
        if metadata is None:
            summary = f"the dependencies of {pin} were skipped, because comparing them needs a source build"
            self._report(Code.EDGES_SKIPPED, summary, severity="note")
            return
        self.release = replace(self.release, requires=metadata.requires, extras=metadata.extras)

        header = self._lock.header
        if not pin.sealed or header is None or target not in header.targets:
            return
        # `dependency-metadata` replaces what the file says, and the offline check compares the pin with that.
        if declared or pin.declared_metadata:
            return
        actual = self._as_recorded(metadata.requires)
        for other in filter(None, map(self._metadata_of, for_newer_hosts)):
            actual |= self._as_recorded(other.requires)
        recorded = self._as_recorded(pin.release(target).requires)
        details = [f"it requires {dependency}" for dependency in sorted(actual - recorded)]
        details += [f"it does not require {dependency}" for dependency in sorted(recorded - actual)]
        if details:
            summary = f"the lock's record of {pin} is not what its file says"
            self._report(Code.FALSE_EDGE, summary, fix=_REFRESH, details=details)

    def _metadata_of(self, link: Link) -> Metadata | None:
        metadata = self._index.client.metadata_in_file(link)
        if metadata and (is_wheel(link.name) or metadata.static_dependencies):
            return metadata
        return None

    def _as_recorded(self, declared: Iterable[Dependency]) -> set[str]:
        extras = self.pin.extras | self.pin.undeclared_extras
        recorded = recorded_dependencies(declared, self._index.target, extras, self._index.policy.overrides)
        return {str(without_secrets(dependency)) for dependency in recorded}

    def _report(
        self,
        code: Code,
        summary: str,
        *,
        fix: str | None = None,
        details: Sequence[str] = (),
        severity: Severity = "error",
    ) -> None:
        self.findings.append(
            Finding(
                code=code,
                summary=summary,
                details=tuple(details),
                fix=fix,
                path=self._lock.path,
                line=self.pin.line,
                package=self.pin.name,
                severity=severity,
                in_lock=True,
            )
        )
