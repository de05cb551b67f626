"""Locking what a wheel needs, under the project's rules. The one place where wheel tests meet the resolver."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from updater.lockfile.format import read_lock
from updater.lockfile.verify_pin import local_path
from updater.lockfile.workspace import Workspace
from updater.model.active import NO_OVERRIDES
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal, UsageError
from updater.model.filenames import SOURCE_SUFFIXES, name_and_version
from updater.model.finding import Finding
from updater.model.graph import build_graph
from updater.model.lock import Lock, LockHeader, Pin
from updater.model.release import File, files_for, is_wheel, wheels_for
from updater.model.target import DEFAULT_SET, Target
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet, LockSpec
from updater.project.policy import Policy, read_policy
from updater.resolver.options import LockOptions
from updater.resolver.relock import relock
from updater.wheeltest.wheel import Wheel

RECORDS = "locks"
"""The folder, in a wheelhouse, of the locks of what it holds beyond the project's own."""

PYTEST = Dependency("pytest")
_PATH = "wheel test"


@dataclass(frozen=True)
class Closure:
    """All that some lines need on one target."""

    target: Target
    lock: Lock
    warnings: tuple[Finding, ...]

    @property
    def pins(self) -> dict[str, Pin]:
        return self.lock.pins_for(self.target)

    def brought_by(self, wheel: Wheel, extra: str) -> set[str]:
        """The packages that an extra names, and all others that are here only for its sake."""
        releases = {name: pin.release(self.target) for name, pin in self.pins.items()}
        without = build_graph(self.target, [wheel_line(wheel)], lambda name, _: releases.get(name), NO_OVERRIDES)
        named = {edge.name for edge in releases[wheel.name].requires if extra in edge.marker_extras}
        return (releases.keys() - without.releases.keys() | named & releases.keys()) - {wheel.name}


@dataclass(frozen=True)
class Locker:
    config: Config
    policy: Policy
    locks: tuple[Lock, ...]
    """The project's own, whose pins are preferred."""
    wheels: tuple[Wheel, ...]
    """Those under test. Each stands in for its package where another needs it."""
    wheelhouse: Path | None
    records: tuple[Lock, ...]
    """The wheelhouse's own."""

    def lock(self, target: Target, lines: Sequence[InputLine], keeping: Closure | None = None) -> Closure:
        """Raises Refusal where there is no solution."""
        spec = LockSpec(_PATH, LockHeader((target.python,), (target.platform,)), target.python)
        policy = self._rules(target, lines)
        own = keeping.lock if keeping else Lock(_PATH, spec.header, self._source_pins(target))
        config = replace(self.config, sets={DEFAULT_SET: policy.lock_set})
        # Another lock's pins are wishes that may give way, where a lock's own could not move in silence.
        workspace = Workspace(config, {DEFAULT_SET: policy}, {spec: own} if own.pins else {}, list(self.locks))
        plan = relock(workspace, [spec], LockOptions(offline=bool(self.wheelhouse)))
        findings = [self._reword(finding, lines) for finding in plan.findings]
        if spec not in plan.locks or any(finding.severity == "error" for finding in findings):
            raise Refusal.from_findings(findings)
        return Closure(target, plan.locks[spec], tuple(findings))

    def project_pins(self, target: Target) -> dict[str, Pin]:
        return next((lock.pins_for(target) for lock in self.locks if _is_for(lock, target)), {})

    def is_under_test(self, pin: Pin) -> bool:
        files = {local_path(pin, file) for file in pin.files}
        return any(wheel.path.as_posix() in files for wheel in self.wheels)

    def recorded_hashes(self, filename: str) -> set[str]:
        """What a wheelhouse's file must hash to. The project's locks outrank the wheelhouse's word for itself."""
        project, own = self._hashes
        return project.get(filename) or own.get(filename) or project.get(name_and_version(filename), set())

    @cached_property
    def _hashes(self) -> list[dict[object, set[str]]]:
        """By file or, for another tool's lock, which names no files, by release."""
        tables: list[dict[object, set[str]]] = [{}, {}]
        for table, locks in zip(tables, (self.locks, self.records), strict=True):
            for pin in (pin for lock in locks for pin in lock.pins):
                for file in pin.files:
                    key = stored_name(pin, file) if file.name else (pin.name, pin.version)
                    table.setdefault(key, set()).add(file.sha256)
        return tables

    def _stock(self, wheelhouse: Path) -> dict[str, list[str]]:
        """A file that no lock records counts only for a package that has no other."""
        paths = sorted(wheelhouse.iterdir())
        return _by_package(paths) | _by_package(path for path in paths if self.recorded_hashes(path.name))

    def _rules(self, target: Target, lines: Sequence[InputLine]) -> Policy:
        """The project's constraints and sources hold. What it asks for itself does not: the wheel may need other."""
        inputs, local_files = self.policy.inputs, dict(self.policy.local_files)
        ours = {wheel.name for wheel in self.wheels}
        kept = [
            replace(line, dependency=replace(line.dependency, extras=frozenset()), constraint=True)
            for line in inputs.lines
            if line.dependency.name not in ours and (line.constraint or line.dependency.url or line.local_path)
        ]
        if self.wheelhouse:
            kept = [replace(line, local_path="") for line in kept if not line.dependency.url]
            local_files = self._stock(self.wheelhouse)
        fitting = wheels_for(target, [wheel.path for wheel in self.wheels])
        no_index = inputs.no_index or bool(self.wheelhouse)
        inputs = replace(inputs, lines=[*kept, *lines], no_index=no_index, only_binary=inputs.only_binary | ours)
        return Policy(self.policy.lock_set, inputs, local_files | _by_package(fitting))

    def _source_pins(self, target: Target) -> tuple[Pin, ...]:
        """With no network, what a source archive depends on can only come from a lock that has recorded it."""
        locks = [lock for lock in (*self.records, *self.locks) if self.wheelhouse and _is_for(lock, target)]
        pins = {
            name: replace(pin, marker="", files=tuple(File(stored_name(pin, each), each.sha256) for each in pin.files))
            for lock in locks
            for name, pin in lock.pins_for(target).items()
            if pin.sealed and not any(is_wheel(file.name) for file in files_for(target, pin.files))
        }
        return tuple(pins.values())

    def _reword(self, finding: Finding, lines: Sequence[InputLine]) -> Finding:
        """The lock and the lines made up here are no places that a user could go to."""
        if finding.path in (_PATH, *(line.path for line in lines if not line.line)):
            finding = replace(finding, path=None, line=None, in_lock=False)
        if self.wheelhouse and finding.code in (Code.NOT_FOUND, Code.NO_WHEEL):
            summary = finding.summary.replace("the --find-links folders, and --no-index rules out the rest", "")
            summary = f"{summary}the wheelhouse" if summary != finding.summary else summary
            return replace(finding, summary=summary, fix="fill it with updater wheelhouse DIR --wheel WHEEL")
        return finding


def locker_for(config: Config, lock_set: LockSet, wheels: Sequence[Wheel], wheelhouse: Path | None = None) -> Locker:
    """A project that only tests wheels needs neither inputs nor locks."""
    header_of = {spec.path: spec.header for spec in lock_set.locks}
    locks = [lock for path in header_of if (lock := read_lock(config.root, path))]
    locks = [replace(lock, header=replace(lock.header or header_of[lock.path], set_name=DEFAULT_SET)) for lock in locks]
    if "input" not in config.table and lock_set.name == DEFAULT_SET:
        lock_set = replace(lock_set, inputs=tuple(path for path in lock_set.inputs if (config.root / path).exists()))
    policy = read_policy(config, lock_set)
    policy = replace(policy, lock_set=replace(lock_set, name=DEFAULT_SET, all_hashes=False, align=False))
    records: list[Lock] = []
    if wheelhouse:
        if not wheelhouse.is_dir():
            raise UsageError(f"there is no folder {wheelhouse}", fix=f"updater wheelhouse {wheelhouse}")
        wheelhouse = wheelhouse.resolve()
        paths = [f"{RECORDS}/{file.name}" for file in sorted((wheelhouse / RECORDS).glob("*.txt"))]
        records = [lock for path in paths if (lock := read_lock(wheelhouse, path))]
    return Locker(config, policy, tuple(locks), tuple(wheels), wheelhouse, tuple(records))


def wheel_line(wheel: Wheel, extra: str = "") -> InputLine:
    dependency = Dependency(wheel.name, frozenset([extra] if extra else []), f"=={wheel.version}")
    return InputLine(dependency, "the test", 0, local_path=wheel.path.as_posix())


def lines_of(origin: str, dependencies: Iterable[Dependency]) -> list[InputLine]:
    return [InputLine(dependency, origin, 0) for dependency in dependencies]


def stored_name(pin: Pin, file: File) -> str:
    """An archive from a URL may be called main.zip, which in a folder would name no package."""
    if name_and_version(file.name) == (pin.name, pin.version):
        return file.name
    suffix = next((suffix for suffix in SOURCE_SUFFIXES if file.name.endswith(suffix)), "")
    return f"{pin.name.replace('-', '_')}-{pin.version}{suffix}"


def _is_for(lock: Lock, target: Target) -> bool:
    """Whatever the patch and the floor: a test host has its own."""

    def kind(each: Target) -> object:
        return each.python.sort_key, each.platform.system, each.platform.machine, each.platform.runtime

    return kind(target) in map(kind, lock.header.targets if lock.header else ())


def _by_package(paths: Iterable[Path]) -> dict[str, list[str]]:
    local_files: dict[str, list[str]] = {}
    for path in paths:
        if parsed := name_and_version(path.name):
            local_files.setdefault(parsed[0], []).append(path.as_posix())
    return local_files
