"""`updater wheel test`: every step, for each wheel and each configured Python that it fits."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from updater.index.client import IndexClient
from updater.lockfile.workspace import select_locks
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, UsageError
from updater.model.finding import Finding
from updater.model.target import DEFAULT_SET, Platform, Python, Target
from updater.project.config.loader import Config
from updater.project.config.wheel import WheelSettings, extra_name, read_wheel
from updater.system import process
from updater.system.interpreters import current_platform, find_interpreter
from updater.wheeltest.checks.gpu import Gpu, find_gpu
from updater.wheeltest.checks.metadata import check_extras, check_metadata, check_size, declared_extras
from updater.wheeltest.checks.platform_tag import check_platform_tag
from updater.wheeltest.checks.record import check_record
from updater.wheeltest.context import Bench, Trial, pytest_paths
from updater.wheeltest.fetcher import Supply
from updater.wheeltest.locker import locker_for
from updater.wheeltest.selection import extras_for, find_wheels, misfit
from updater.wheeltest.step_runner import Journal, needs
from updater.wheeltest.steps import Scope, Step
from updater.wheeltest.wheel import Wheel


@dataclass(frozen=True)
class WheelTestOptions:
    """What a user asks of one run."""

    wheels: tuple[str, ...]
    extras: tuple[str, ...] | None = None
    """None is those that are configured."""
    bare: bool = True
    """Test the wheel without any extra too."""
    pythons: tuple[Python, ...] = ()
    set_name: str = DEFAULT_SET
    gpu: str = "auto"
    wheelhouse: Path | None = None
    bazel_layout: bool = False
    skip: frozenset[str] = frozenset()
    keep: bool = False


@dataclass(frozen=True)
class Results:
    steps: list[Step]
    kept: dict[Scope, Path]
    findings: list[Finding]
    """Those about the run as a whole."""


def run_wheel_tests(config: Config, order: WheelTestOptions) -> Results:
    settings, wheels = read_wheel(config.table), find_wheels(order.wheels)
    pythons = list(dict.fromkeys(spec.python for spec in select_locks(config, [order.set_name], order.pythons)))
    extras = {wheel: extras_for(wheel, wheels, order.extras, settings) for wheel in wheels}
    asked = {extra for each in extras.values() for extra in each}
    gpu = cache(lambda: Gpu(absent="--gpu skip") if order.gpu == "skip" else find_gpu(settings.pass_env))
    _refuse_empty_order(order, settings, asked, gpu)
    _refuse_missing_tests(config, order, asked)
    if not (platform := current_platform()):
        raise EnvironmentFailure("wheels cannot be tested on this host's operating system or architecture")
    locker = locker_for(config, config.lock_set(order.set_name), wheels, order.wheelhouse)
    journal, kept = Journal(order.skip), dict[Scope, Path]()
    with (
        _scratch(kept) as scratch,
        contextlib.closing(IndexClient(config.root, offline=bool(order.wheelhouse))) as client,
    ):
        supply = Supply(locker, client, settings.build_requires, scratch)
        apart = order.bazel_layout or settings.bazel_layout
        bench = Bench(
            config.root, settings, supply, journal, scratch, gpu, order.gpu == "require", apart, order.keep, kept
        )
        reasons = {wheel: _test_wheel(bench, wheel, pythons, platform, extras[wheel], order.bare) for wheel in wheels}
    return Results(journal.steps, kept, list(_untested(reasons, order)))


def _test_wheel(
    bench: Bench, wheel: Wheel, pythons: Sequence[Python], platform: Platform, extras: Sequence[str], bare: bool
) -> list[str]:
    """Gives the reasons where the wheel fits none of the Pythons."""
    journal, settings = bench.journal, bench.settings
    scope = Scope(wheel.path.name, wheel.name)
    record = journal.run(scope, "record", lambda: check_record(wheel))
    # A file that differs from its RECORD still installs, and the other steps may say more.
    unless = needs("record", record) * any(finding.code != Code.BAD_RECORD for finding in record.findings)
    unless = needs("metadata", journal.run(scope, "metadata", lambda: check_metadata(wheel), unless))
    journal.run(scope, "size", lambda: check_size(wheel, settings.size_limit), unless)
    audit = partial(check_platform_tag, wheel, settings.external_libraries, bench.scratch)
    journal.run(scope, "platform-tag", audit, unless)
    journal.run(scope, "extras", lambda: check_extras(wheel, extras), unless)

    misfits = {python: "" if unless else misfit(wheel, Target(python, platform)) for python in pythons}
    fitting = [python for python in pythons if not misfits[python]]
    for python in fitting or pythons:
        for extra in [*[""] * bare, *extras]:
            reason = unless or misfits[python]
            if not reason and extra and extra not in declared_extras(wheel):
                reason = "extras did not pass"
            own = replace(scope, python=str(python), extra=extra)
            Trial(bench, wheel, own, partial(_host, python, platform)).run(reason)
    return [] if fitting else list(dict.fromkeys(misfits.values()))


@cache
def _real_patch(interpreter: Path) -> int:
    command = [str(interpreter), "-I", "-S", "-c", "import sys; print(sys.version_info[2])"]
    outcome = process.run(command, env=process.clean_environment(), timeout=60)
    if not outcome.stdout.strip().isdecimal():
        raise EnvironmentFailure(f"{interpreter} does not run: {outcome.tail()}")
    return int(outcome.stdout)


def _host(python: Python, platform: Platform) -> tuple[Path, Target]:
    """The target is this very interpreter on this very host, so the lock is what a user here would install."""
    if not (interpreter := find_interpreter(python)):
        fix = f"uv python install {python}, or pyenv install {python}; or choose another with --python"
        raise EnvironmentFailure(f"Python {python} is not installed", fix=fix)
    return interpreter, Target(replace(python, patch=_real_patch(interpreter)), platform)


def _untested(reasons: dict[Wheel, list[str]], order: WheelTestOptions) -> Iterator[Finding]:
    """Other hosts and Pythons have their own wheels in the same folder. But a run must install something."""
    if all(reasons.values()):
        for wheel, why in reasons.items():
            summary = f"{wheel.path.name} fits no {'chosen' if order.pythons else 'configured'} Python on this host"
            fix = "updater python add VERSION, or test it on a host of its platform"
            yield Finding(code=Code.NOTHING_TESTED, summary=summary, fix=fix, package=wheel.name, details=tuple(why))


def _refuse_empty_order(
    order: WheelTestOptions, settings: WheelSettings, extras: set[str], gpu: Callable[[], Gpu]
) -> None:
    """Such a run would pass without having done what it was asked for."""
    if not order.bare and not extras:
        raise UsageError("--only-extras, and no extra is asked for or configured", fix="add --extra NAME")
    has_lines = any(settings.extras[extra].gpu_smoke for extra in extras if extra in settings.extras)
    if order.gpu == "require" and (not has_lines or order.skip & {"lock", "install", "gpu-smoke"}):
        gpu().require()
        fix = "give gpu-smoke lines in [tool.updater.wheel.extras.NAME], test that extra, and skip no step it needs"
        raise UsageError("--gpu require, and nothing would run on the GPU", fix=fix)


def _refuse_missing_tests(config: Config, order: WheelTestOptions, extras: set[str]) -> None:
    table = config.table.table("wheel")
    tables = [each for name, each in table.tables("extras").items() if extra_name(name) in extras]
    for each in [*[table] * order.bare, *tables] if "pytest" not in order.skip else ():
        for pattern in each.strings("pytest"):
            each.convert("pytest", lambda text: pytest_paths(config.root, [text]), pattern)


@contextlib.contextmanager
def _scratch(kept: dict[Scope, Path]) -> Iterator[Path]:
    # Resolved, because a process's maps show real paths.
    folder = Path(tempfile.mkdtemp(prefix="updater-wheel-")).resolve()
    try:
        yield folder
    finally:
        shutil.rmtree(folder / "uv" if kept else folder, ignore_errors=True)
