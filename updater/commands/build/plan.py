"""`updater build`: build source packages for this host's targets, and lock the wheels in their place."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from updater.archives.findings import Subject
from updater.archives.mirrors import MirrorClient, MirroredFile
from updater.archives.probe import bazel_client
from updater.bazel.downloads.lock import mirror_path
from updater.commands.build.wheels import BuiltWheel, build_wheel, differences_from_the_lock
from updater.commands.lock import plan_lock
from updater.index.downloads import file_to_install
from updater.lockfile.builds import why_out_of_date
from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import Pin
from updater.model.release import Source
from updater.model.target import Target, TargetId
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling
from updater.sdist.client import open_client
from updater.sdist.wheels import Environment
from updater.system.interpreters import current_platform, find_interpreter

WHEELS_FOLDER = "lockfiles/wheels"
MAX_COMMITTED_SIZE = 96 * 2**20
"""The large hosts of git repositories refuse a file of 100 MiB."""


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """The command line of `updater build`."""

    names: tuple[str, ...]
    force: bool = False
    remove: bool = False
    skip: frozenset[str] = frozenset()


class _Job(NamedTuple):
    """A package that one target takes as source, or as a wheel that was built of it."""

    spec: LockSpec
    target: Target
    pin: Pin

    @property
    def key(self) -> tuple[TargetId, str]:
        return self.spec.header.target_id(self.target), self.pin.name


def plan_build(workspace: Workspace, specs: Sequence[LockSpec], options: BuildOptions) -> LockPlan:
    """Build what is not built or is out of date, and return what to write. A wheel for a mirror is uploaded by now."""
    _require_current_locks(workspace, specs, options.names)
    jobs = _find_jobs(workspace, specs, options.names)
    if options.remove:
        plan = plan_lock(workspace, LockOptions(new_builds=dict.fromkeys(job.key for job in jobs)))
        return replace(plan, changes=_changes(workspace, plan))
    host = current_platform()
    for_host = [job for job in jobs if host and job.target.platform.name == host.name]
    for name in sorted({*options.names} - {job.pin.name for job in for_host}):
        platforms = ", ".join(dict.fromkeys(str(job.target.platform) for job in jobs if job.pin.name == name))
        raise UsageError(f"{name} is built from source only for {platforms}", fix="run this command on such a host")

    with tempfile.TemporaryDirectory(prefix="updater-build-", ignore_cleanup_errors=True) as scratch:
        builder = _Builder(workspace, Path(scratch), options)
        new_builds = builder.build_all(for_host)
    plan = plan_lock(workspace, LockOptions(new_builds=new_builds))
    plan.files |= builder.files
    plan.changes = _changes(workspace, plan)
    plan.findings = merge_findings([*builder.findings, *plan.findings])
    return plan


def _changes(workspace: Workspace, plan: LockPlan) -> list[Change]:
    """`lock` compares the source archives, which are the same."""
    return compare(
        [
            Comparison(target_id, target, lock.pins_for(target), plan.locks[spec].pins_for(target))
            for spec, lock in workspace.locks.items()
            for target, target_id in zip(spec.targets, spec.target_ids, strict=True)
        ]
    )


def _require_current_locks(workspace: Workspace, specs: Sequence[LockSpec], names: Collection[str]) -> None:
    """What a build mends does not count."""
    errors = [
        finding
        for spec in specs
        for finding in workspace.verify_lock(spec, workspace.locks.get(spec))
        if finding.severity == "error" and finding.code != Code.OUTDATED_BUILD
        if not (finding.code == Code.STALE_SETTINGS and finding.package in names)
    ]
    if errors:
        raise Refusal.from_findings(merge_findings(errors), "The locks must be current first.")


def _find_jobs(workspace: Workspace, specs: Sequence[LockSpec], names: Sequence[str]) -> list[_Job]:
    jobs = []
    for name in names:
        pinned = [
            _Job(spec, target, pin)
            for spec in specs
            for target in spec.targets
            if (pin := workspace.locks[spec].pins_for(target).get(name))
        ]
        if not pinned:
            known = {pin.name for lock in workspace.locks.values() for pin in lock.pins}
            raise UsageError(f"no lock has {name}", fix=suggest_spelling(name, known))
        from_source = [job for job in pinned if job.pin.as_source().builds_from_source(job.target)]
        if not from_source:
            fix = f"to build it all the same, add --no-binary {name} to an input, and {name} to allow-sdist"
            raise UsageError(f"{name} is locked as a wheel on every target", fix=fix)
        jobs += from_source
    return jobs


class _Builder:
    """Builds and stores the wheels of one run."""

    def __init__(self, workspace: Workspace, scratch: Path, options: BuildOptions) -> None:
        self._workspace = workspace
        self._scratch = scratch
        self._options = options
        self._built: list[tuple[BuiltWheel, Pin]] = []
        self.files: dict[str, bytes | None] = {}
        self.findings: list[Finding] = []

    def build_all(self, jobs: Sequence[_Job]) -> dict[tuple[TargetId, str], Pin | None]:
        """Return the pin of each new wheel. Nothing is stored until all have been built."""
        wheels: dict[tuple[TargetId, str], tuple[BuiltWheel, Pin]] = {}
        without_python = []
        for job in jobs:
            if job.pin.built_from and not self._options.force and self._serves(job.pin, job):
                continue
            built = self._built_already(job) or self._build(job)
            if built:
                wheels[job.key] = built
            else:
                without_python.append(job)
        for job in without_python:
            if built := self._built_already(job):
                wheels[job.key] = built
            else:
                self.findings.append(_no_python(job))
        if without_python and not wheels:
            raise EnvironmentFailure.from_findings(replace(finding, severity="error") for finding in self.findings)

        sources = {wheel.file: self._store(wheel) for wheel, _ in self._built}
        return {key: replace(pin, source=sources[wheel.file]) for key, (wheel, pin) in wheels.items()}

    def _pins(self, job: _Job) -> dict[str, Pin]:
        return self._workspace.locks[job.spec].pins_for(job.target)

    def _serves(self, built: Pin, job: _Job) -> bool:
        lock_set = self._workspace.config.sets[job.spec.set_name]
        digests = self._workspace.digests(self._workspace.locks[job.spec])
        return not why_out_of_date(built, self._pins(job), job.target, lock_set, digests)

    def _built_already(self, job: _Job) -> tuple[BuiltWheel, Pin] | None:
        """A wheel of this run serves each of the host's targets that it installs on, if its tools are the same."""
        source = job.pin.as_source()
        policy = self._workspace.policies[job.spec.set_name]
        for wheel, pin in self._built:
            made_from = wheel.built_from.archive, wheel.built_from.source
            if made_from != (file_to_install(source, job.target), source.source) or not self._serves(pin, job):
                continue
            if not any(differences_from_the_lock(wheel.path, source, self._pins(job), job.target, policy)):
                return wheel, pin
        return None

    def _build(self, job: _Job) -> tuple[BuiltWheel, Pin] | None:
        interpreter = find_interpreter(job.target.python)
        if interpreter is None:
            return None
        config = self._workspace.config
        policy = self._workspace.policies[job.spec.set_name]
        source = job.pin.as_source()
        # A wheel that is out of date is no tool for another build.
        pins = {
            name: pin if pin.built_from and self._serves(pin, job) else pin.as_source()
            for name, pin in self._pins(job).items()
        }
        environment = Environment(job.target, interpreter, {**pins, source.name: source})
        with open_client(config.root) as client:
            wheel = build_wheel(config, client, policy, source, environment, self._scratch, self._options.skip)
        self.findings += wheel.warnings
        self._built.append((wheel, replace(source, files=(wheel.file,), source=Source(), built_from=wheel.built_from)))
        return self._built[-1]

    def _store(self, wheel: BuiltWheel) -> Source:
        config = self._workspace.config
        if config.bazel and any(mirror.upload for mirror in config.bazel.mirrors):
            return Source(url=self._upload(config, wheel))
        if wheel.path.stat().st_size > MAX_COMMITTED_SIZE:
            message = (
                f"{wheel.file.name} is over the limit of {MAX_COMMITTED_SIZE >> 20} MiB for a file in the workspace"
            )
            raise Refusal(message, fix="in [tool.updater.bazel], give one of the mirrors an upload location")
        # Two builds may give one name.
        folder = f"{WHEELS_FOLDER}/{wheel.file.sha256[:12]}"
        path = f"{folder}/{wheel.file.name}"
        content = self.files[path] = wheel.path.read_bytes()
        self._workspace.expect_file(path, content)
        return Source(folder=folder)

    def _upload(self, config: Config, wheel: BuiltWheel) -> str:
        """Return its address on the first mirror, from which it has been read back."""
        assert config.bazel
        file = MirroredFile(
            subject=Subject(wheel.file.name, config.name, config.table.table("bazel").line("mirrors")),
            sha256=wheel.file.sha256,
            mirrors=[mirror for mirror in config.bazel.mirrors if mirror.upload],
            mirror_path=mirror_path(wheel.file),
        )
        mirrors = MirrorClient(root=config.root, required=True, upload=True, http=bazel_client(config.root))
        with contextlib.ExitStack() as stack:
            self.findings += mirrors.verify(file, lambda: stack.enter_context(wheel.path.open("rb"))).findings
        return file.mirrors[0].url_of(file.mirror_path)


def _no_python(job: _Job) -> Finding:
    python = job.target.python
    return Finding(
        code=Code.SKIPPED,
        summary=f"{job.pin} was not built for Python {python}, which is not installed",
        fix=f"put it on PATH, or install it with pyenv or: uv python install {python}",
        package=job.pin.name,
        severity="warning",
    )
