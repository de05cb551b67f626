"""`updater wheelhouse`: one folder with every file that some targets need, for hosts with no network."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.index.client import IndexClient
from updater.index.downloads import PARTIAL_DOWNLOADS, download_locked_file, file_to_install, stored_name
from updater.index.pages import url_subdirectory
from updater.lockfile.format import render_lock
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal, UpdaterError, UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import LockHeader, Pin
from updater.model.release import File, Source, is_wheel
from updater.model.target import DEFAULT_SET, Python, Target, TargetId
from updater.project.config.loader import Config
from updater.project.config.wheel import read_wheel
from updater.sdist.client import open_client
from updater.sdist.tools import build_requirements, runtime_constraints
from updater.system.threads import parallel_map
from updater.system.transaction import commit, lock_folder
from updater.wheeltest.checks.metadata import undeclared_extras
from updater.wheeltest.earlier import EarlierReleases
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.locker import VenvLock, load_locker, pytest_lines, wheel_line
from updater.wheeltest.offline import LOWEST_RECORD, RECORDS
from updater.wheeltest.selection import configured_targets, extras_for, find_wheels, host_for, incompatibility
from updater.wheeltest.wheel import Wheel


@dataclass(frozen=True, kw_only=True)
class WheelhouseOptions:
    """The command line of `updater wheelhouse`."""

    wheels: tuple[str, ...] = ()
    extras: tuple[str, ...] | None = None
    """None stands for those that are configured."""
    all_extras: bool = False
    against: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    pythons: tuple[Python, ...] = ()
    platforms: tuple[str, ...] = ()
    lowest: bool = False


@dataclass
class WheelhouseResult:
    """What a run put in the folder, and what it could not."""

    files: dict[str, File] = field(default_factory=dict)
    """Those that are in the folder and verified, by their names there."""
    fetched: int = 0
    findings: list[Finding] = field(default_factory=list)
    host_failed: bool = False


@dataclass(frozen=True)
class _Download:
    set_name: str
    target: Target
    pin: Pin
    runtime: Mapping[str, Pin]
    """The pins that it is installed with, at whose versions it is to be built."""

    @property
    def file(self) -> File:
        return file_to_install(self.pin, self.target)

    @property
    def name(self) -> str:
        return stored_name(self.pin, self.file)


def fill_wheelhouse(config: Config, folder: Path, options: WheelhouseOptions) -> WheelhouseResult:
    """Download and verify the files. Others in the folder are left alone, so one wheelhouse can serve several runs."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    with open_client(config.root) as client, tempfile.TemporaryDirectory(prefix="updater-wheel-") as scratch:
        filler = _Filler(config, folder, options, client, Path(scratch))
        downloads = [*filler.locked_downloads(), *filler.wheel_test_downloads()]
        folder.mkdir(parents=True, exist_ok=True)
        with lock_folder(folder):
            for partial in folder.glob(PARTIAL_DOWNLOADS):
                partial.unlink()
            # A build tool may itself be a source archive.
            while downloads:
                filler.fetch(downloads)
                downloads = filler.build_tool_downloads(downloads)
            commit(folder, filler.records if filler.result.files else {})
    return replace(filler.result, findings=merge_findings(filler.result.findings))


class _Filler:
    def __init__(
        self, config: Config, folder: Path, options: WheelhouseOptions, client: IndexClient, scratch: Path
    ) -> None:
        self.result = WheelhouseResult()
        self.records: dict[str, bytes | None] = {}
        self._config = config
        self._folder = folder
        self._options = options
        self._client = client
        self._settings = read_wheel(config.table)
        self._wheels = find_wheels(options.wheels)
        self._targets = configured_targets(config, options.sets, options.pythons, options.platforms)
        self._lockers = {
            name: load_locker(config, config.lock_set(name), client, self._wheels) for name in dict(self._targets)
        }
        self._earlier = {
            name: EarlierReleases(options.against, self._settings, locker, VenvFetcher(locker, scratch))
            for name, locker in self._lockers.items()
        }
        self._seen_sources: set[tuple[File, Target, frozenset[str]]] = set()

    def locked_downloads(self) -> list[_Download]:
        """The pins of the project's locks. A project that only tests wheels may have none."""
        if self._wheels and not any(locker.locks for locker in self._lockers.values()):
            return []
        targets_by_spec = {}
        for spec in select_locks(self._config, self._options.sets, self._options.pythons):
            targets = [target for target in spec.targets if (spec.set_name, target) in self._targets]
            if targets:
                targets_by_spec[spec] = targets
        downloads = []
        for spec, lock in load_workspace(self._config).verified_locks(targets_by_spec).items():
            for target in targets_by_spec[spec]:
                pins = lock.pins_for(target)
                downloads += [_Download(spec.set_name, target, pin, pins) for pin in pins.values()]
        return downloads

    def wheel_test_downloads(self) -> list[_Download]:
        """The pins of each lock that `wheel test` will make."""
        downloads = []
        any_fits = False
        for set_name, target in self._targets:
            if set_name != DEFAULT_SET and not self._options.sets:
                continue
            for wheel in self._wheels:
                host = host_for(wheel, target)
                if host:
                    any_fits = True
                    downloads += self._downloads_for_wheel(set_name, wheel, host)
        if self._wheels and not any_fits:
            raise UsageError("no wheel given fits a chosen target", fix="check python and platforms in [tool.updater]")
        return downloads

    def _downloads_for_wheel(self, set_name: str, wheel: Wheel, target: Target) -> list[_Download]:
        locker = self._lockers[set_name]
        settings = self._settings.for_package(wheel.name)
        extras = extras_for(
            wheel, self._wheels, self._options.extras, self._settings, all_extras=self._options.all_extras
        )
        undeclared = undeclared_extras(wheel, extras)
        if undeclared:
            raise Refusal.from_findings(undeclared)
        downloads = []
        for extra in "", *extras:
            name = f"{wheel.name}-{wheel.version}" + (f"_{extra}" if extra else "")
            locks = {name: locker.lock(target, [wheel_line(wheel, extra)])}
            downloads += self._downloads_for_baseline(set_name, name, wheel, extra, locks[name])
            if self._options.lowest:
                locks[f"{name}_{LOWEST_RECORD}"] = locker.lock_lowest(wheel, extra, locks[name])
            for record_name, lock in locks.items():
                downloads += self._record_lock(set_name, record_name, lock)
                if settings.for_venv(extra).pytest:
                    with_pytest = locker.lock(target, pytest_lines(wheel, extra, settings), keeping=lock)
                    downloads += self._record_lock(set_name, f"{record_name}_pytest", with_pytest)
        return downloads

    def _downloads_for_baseline(
        self, set_name: str, name: str, wheel: Wheel, extra: str, lock: VenvLock
    ) -> list[_Download]:
        """The earlier release and, if it can still be installed, what it needs."""
        releases = self._earlier[set_name]
        target = lock.target
        releases.validate(target.platform)
        earlier = releases.wheel_for(wheel, [target.python], target.platform)
        if earlier is None or incompatibility(earlier, target):
            return []
        siblings = [
            releases.wheel_for(other, [target.python], target.platform) or other
            for other in self._wheels
            if other.name in lock.pins and host_for(other, target)
        ]
        locker = replace(self._lockers[set_name], wheels=tuple(dict.fromkeys([earlier, *siblings])))
        pins = [releases.pins[earlier]] if earlier in releases.pins else []
        # The test says so if it has no baseline to install.
        with contextlib.suppress(Refusal):
            earlier_lock = locker.lock_like(lock, earlier, extra)
            pins += [pin for pin in earlier_lock.pins.values() if not locker.is_under_test(pin)]
        return self._record(set_name, f"{name}_against", target, pins)

    def build_tool_downloads(self, fetched: Iterable[_Download]) -> list[_Download]:
        """What the source archives among some downloads need in order to build."""
        downloads = []
        for source in fetched:
            key = source.file, source.target, frozenset(map(str, source.runtime.values()))
            if is_wheel(source.name) or source.name not in self.result.files or key in self._seen_sources:
                continue
            self._seen_sources.add(key)
            tools = self._lock_build_tools(source)
            if tools:
                name = f"build_{source.pin.name}-{source.pin.version}"
                # Each choice of the tools that are pins too has a record of its own.
                name += "".join(f"_{tool.name}-{tool.version}" for tool in tools if tool.name in source.runtime)[:100]
                downloads += self._record(source.set_name, name, source.target, tools, source.runtime)
        return downloads

    def _lock_build_tools(self, source: _Download) -> tuple[Pin, ...]:
        """The archive is of use to a host that has its own tools, so their absence is only a warning."""
        locker = self._lockers[source.set_name]
        try:
            archive = self._folder / source.name
            subdirectory = url_subdirectory(source.pin.source.url)
            lines = build_requirements(source.pin.name, archive, locker.policy, subdirectory)
            lines += runtime_constraints(source.pin.name, locker.policy, source.runtime)
            return locker.lock_build_tools(source.target, lines, source.runtime)
        except Refusal as refusal:
            warning = Finding(
                code=Code.BUILD_TOOLS,
                summary=f"{source.name} cannot be built from this wheelhouse alone",
                targets=(TargetId(source.set_name, source.target.python, source.target.platform.name),),
                severity="warning",
                details=tuple(finding.summary for finding in refusal.findings),
            )
            self.result.findings.append(warning)
            return ()

    def _record_lock(self, set_name: str, name: str, lock: VenvLock) -> list[_Download]:
        self.result.findings += lock.warnings
        pins = [pin for pin in lock.pins.values() if not self._lockers[set_name].is_under_test(pin)]
        return self._record(set_name, name, lock.target, pins)

    def _record(
        self, set_name: str, name: str, target: Target, pins: Sequence[Pin], runtime: Mapping[str, Pin] | None = None
    ) -> list[_Download]:
        """The record lets a test host verify these files, which no lock of the project has."""
        header = LockHeader((target.python,), (target.platform,), set_name)
        text = render_lock(header, [replace(pin, source=Source()) for pin in pins])
        prefix = "" if set_name == DEFAULT_SET else f"{set_name}_"
        self.records[f"{RECORDS}/{prefix}{name}_{target.python.slug()}_{target.platform.slug}.txt"] = text.encode()
        runtime = runtime or {pin.name: pin for pin in pins}
        return [_Download(set_name, target, pin, runtime) for pin in pins]

    def fetch(self, downloads: Sequence[_Download]) -> None:
        """One failure does not stop the rest, so that a second run has only that file left to fetch."""
        by_name: dict[str, _Download] = {}
        for download in downloads:
            first = by_name.setdefault(download.name, download)
            if self.result.files.get(download.name, first.file).sha256 != download.file.sha256:
                summary = f"two different files are locked as {download.name}"
                fix = "give each set or platform its own wheelhouse, with --set or --platform"
                raise Refusal.from_findings([Finding(code=Code.NAME_CLASH, summary=summary, fix=fix)])

        missing = [download for name, download in by_name.items() if name not in self.result.files]
        for download, outcome in zip(missing, parallel_map(self._try_download, missing), strict=True):
            if isinstance(outcome, UpdaterError):
                self.result.findings += outcome.findings
                self.result.host_failed |= isinstance(outcome, EnvironmentFailure)
            else:
                self.result.files[download.name] = download.file
                self.result.fetched += outcome

    def _try_download(self, download: _Download) -> bool | UpdaterError:
        lock_set = self._config.lock_set(download.set_name)
        try:
            return download_locked_file(
                self._client, lock_set, download.pin, download.file, self._folder / download.name
            )
        except (Refusal, EnvironmentFailure) as error:
            return error
