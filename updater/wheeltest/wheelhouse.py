"""`updater wheelhouse`: one folder with every file that some targets need, for hosts with no network."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.index.client import IndexClient
from updater.index.downloads import PARTIAL_DOWNLOADS, download_locked_file, file_to_install
from updater.lockfile.format import render_lock
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import EnvironmentFailure, Refusal, UpdaterError, UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import LockHeader, Pin
from updater.model.release import File, Source, is_wheel
from updater.model.target import DEFAULT_SET, Python, Target, TargetId
from updater.project.config.loader import Config
from updater.project.config.wheel import ExtraSettings, WheelSettings, read_wheel
from updater.system.threads import parallel_map
from updater.system.transaction import commit, lock_folder
from updater.wheeltest.checks.metadata import check_extras
from updater.wheeltest.fetcher import build_lines
from updater.wheeltest.locker import (
    PYTEST,
    RECORDS,
    Closure,
    Locker,
    lines_of,
    locker_for,
    stored_name,
    wheel_line,
)
from updater.wheeltest.selection import configured_targets, extras_for, find_wheels, host_for
from updater.wheeltest.wheel import Wheel


@dataclass(frozen=True)
class WheelhouseOptions:
    wheels: tuple[str, ...] = ()
    extras: tuple[str, ...] | None = None
    sets: tuple[str, ...] = ()
    pythons: tuple[Python, ...] = ()
    platforms: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Item:
    pin: Pin
    file: File
    target: Target
    set_name: str


@dataclass
class Stock:
    files: dict[str, File] = field(default_factory=dict)
    """Those that are in the folder and verified, by their names there."""
    fetched: int = 0
    findings: list[Finding] = field(default_factory=list)
    host_failed: bool = False


def fill_wheelhouse(config: Config, folder: Path, wanted: WheelhouseOptions) -> Stock:
    """Other files in the folder are left alone, so one wheelhouse can serve several runs."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    settings, wheels = read_wheel(config.table), find_wheels(wanted.wheels)
    targets = configured_targets(config, wanted.sets, wanted.pythons, wanted.platforms)
    lockers = {name: locker_for(config, config.lock_set(name), wheels) for name in dict(targets)}
    has_locks = any(locker.locks for locker in lockers.values())
    items = list(_locked(config, wanted, targets)) if has_locks or not wheels else []
    stock, records = Stock(), dict[str, bytes | None]()

    def add(set_name: str, name: str, closure: Closure) -> Iterator[_Item]:
        """The record lets a test host verify these files, which no lock of the project has."""
        target = closure.target
        pins = [pin for pin in closure.pins.values() if not lockers[set_name].is_under_test(pin)]
        text = render_lock(
            LockHeader((target.python,), (target.platform,)), [replace(pin, source=Source()) for pin in pins]
        )
        records[f"{RECORDS}/{name}_{target.python.slug()}_{target.platform.slug}.txt"] = text.encode()
        stock.findings += closure.warnings
        return (_Item(pin, file_to_install(pin, target), target, set_name) for pin in pins)

    tested = [(name, target) for name, target in targets if wanted.sets or name == DEFAULT_SET]
    for set_name, name, target, lines in _wheel_needs(wheels, tested, wanted, settings):
        items += add(set_name, name, lockers[set_name].lock(target, lines))
    folder.mkdir(parents=True, exist_ok=True)
    with lock_folder(folder), contextlib.closing(IndexClient(config.root)) as client:
        for draft in folder.glob(PARTIAL_DOWNLOADS):
            draft.unlink()
        seen: set[tuple[File, Target]] = set()
        while items:
            _fetch_all(client, config, folder, items, stock)
            sources = {(each.file, each.target): each for each in items if not is_wheel(each.file.name)}
            items = []
            for item in (item for key, item in sources.items() if key not in seen):
                name, locker = stored_name(item.pin, item.file), lockers[item.set_name]
                if name in stock.files and (tools := _build_tools(locker, folder / name, item.target, settings, stock)):
                    items += add(item.set_name, f"build_{item.pin.name}-{item.pin.version}", tools)
            seen |= sources.keys()
        commit(folder, records if stock.files else {})
    stock.findings = merge_findings(stock.findings)
    return stock


def _locked(config: Config, wanted: WheelhouseOptions, targets: Sequence[tuple[str, Target]]) -> Iterator[_Item]:
    specs = select_locks(config, wanted.sets, wanted.pythons)
    specs = [spec for spec in specs if any((spec.set_name, target) in targets for target in spec.targets)]
    for spec, lock in load_workspace(config).verified_locks(specs).items():
        for target in spec.targets:
            for pin in lock.pins_for(target).values() if (spec.set_name, target) in targets else ():
                yield _Item(pin, file_to_install(pin, target), target, spec.set_name)


def _wheel_needs(
    wheels: Sequence[Wheel], targets: Sequence[tuple[str, Target]], wanted: WheelhouseOptions, settings: WheelSettings
) -> Iterator[tuple[str, str, Target, list[InputLine]]]:
    """Each lock that `wheel test` will ask for: its set, a name for it, its target and its lines."""
    fits = [(name, wheel, host) for wheel in wheels for name, each in targets if (host := host_for(wheel, each))]
    if wheels and not fits:
        raise UsageError("no wheel given fits a chosen target", fix="check python and platforms in [tool.updater]")
    for set_name, wheel, target in fits:
        extras = extras_for(wheel, wheels, wanted.extras, settings)
        if undeclared := check_extras(wheel, extras).findings:
            raise Refusal.from_findings(undeclared)
        for extra in "", *extras:
            name = "_".join(
                filter(None, [set_name * (set_name != DEFAULT_SET), f"{wheel.name}-{wheel.version}", extra])
            )
            yield set_name, name, target, [wheel_line(wheel, extra)]
            if settings.extras.get(extra, ExtraSettings()).pytest if extra else settings.pytest:
                tools = lines_of("the test", [PYTEST, *settings.test_requires])
                yield set_name, f"{name}_pytest", target, [wheel_line(wheel, extra), *tools]


def _build_tools(locker: Locker, source: Path, target: Target, settings: WheelSettings, stock: Stock) -> Closure | None:
    """The archive is of use to a host that has its own tools, so their absence is only a warning."""
    try:
        lines = build_lines(source, settings.build_requires)
        return locker.lock(target, lines) if lines else None
    except Refusal as refusal:
        summary = f"{source.name} cannot be built from this wheelhouse alone"
        details = tuple(finding.summary for finding in refusal.findings)
        stock.findings.append(
            Finding(
                code=Code.BUILD_TOOLS,
                summary=summary,
                targets=(TargetId(DEFAULT_SET, target.python, target.platform.name),),
                severity="warning",
                details=details,
            )
        )
        return None


def _fetch_all(client: IndexClient, config: Config, folder: Path, items: Iterable[_Item], stock: Stock) -> None:
    """One failure does not stop the rest, so that a second run has only that file left to fetch."""
    by_name: dict[str, _Item] = {}
    for item in items:
        name = stored_name(item.pin, item.file)
        if stock.files.get(name, by_name.setdefault(name, item).file).sha256 != item.file.sha256:
            fix = "give each set its own wheelhouse, with --set"
            raise Refusal.from_findings(
                [Finding(code=Code.NAME_CLASH, summary=f"two different files are locked as {name}", fix=fix)]
            )

    def attempt(name: str) -> bool | UpdaterError:
        item = by_name[name]
        try:
            return download_locked_file(client, config.lock_set(item.set_name), item.pin, item.file, folder / name)
        except (Refusal, EnvironmentFailure) as error:
            return error

    names = [name for name in by_name if name not in stock.files]
    for name, result in zip(names, parallel_map(attempt, names), strict=True):
        if isinstance(result, UpdaterError):
            stock.findings += result.findings
            stock.host_failed |= isinstance(result, EnvironmentFailure)
        else:
            stock.files[name] = by_name[name].file
            stock.fetched += result
