"""`updater wheel test`: every check, for each wheel and each Python that it fits."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, UsageError
from updater.model.finding import Finding, Severity
from updater.model.target import Python, Target
from updater.project.config.loader import Config
from updater.project.config.wheel import VenvSettings, read_wheel
from updater.sdist.client import open_client
from updater.system.interpreters import current_platform
from updater.wheeltest.checks.pytest_files import pytest_paths
from updater.wheeltest.checks.registry import VENV_CHECKS, WHEEL_CHECKS
from updater.wheeltest.context import TestContext, VenvSession, WheelSession, WheelTestOptions
from updater.wheeltest.earlier import EarlierReleases
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.gaps import gaps_of, little_tested
from updater.wheeltest.locker import load_locker
from updater.wheeltest.lowest import LOWER_BOUNDS
from updater.wheeltest.results import Results
from updater.wheeltest.selection import (
    configured_targets,
    declares,
    extras_for,
    find_wheels,
    incompatibility,
    pythons_to_test,
)
from updater.wheeltest.step_runner import StepRunner, reason_to_skip
from updater.wheeltest.wheel import Wheel


def run_wheel_tests(config: Config, options: WheelTestOptions) -> Results:
    """Test the wheels on this host. Raises UsageError if the run could not do what it was asked."""
    runner = StepRunner(options.skip)
    results = Results(steps=runner.steps)
    with _open_context(config, options, results) as context:
        sessions = [
            WheelSession(context=context, wheel=wheel, extras=_extras_to_test(context, wheel))
            for wheel in context.locker.wheels
        ]
        _validate(context, sessions)
        untested = [_test_wheel(runner, session, results) for session in sessions]
        results.gaps = gaps_of(sessions)
    # Other hosts and Pythons have their wheels in the same folder. But a run must install something, if it may.
    if all(untested):
        severity: Severity = "warning" if options.skip & {"lock", "install"} else "error"
        results.findings += [replace(finding, severity=severity) for finding in untested if finding]
    if results.has_passed:
        results.findings += little_tested(sessions)
    if options.strict:
        results.make_strict()
    return results


def _extras_to_test(context: TestContext, wheel: Wheel) -> list[str]:
    options = context.options
    return extras_for(wheel, context.locker.wheels, options.extras, context.settings, all_extras=options.all_extras)


@contextlib.contextmanager
def _open_context(config: Config, options: WheelTestOptions, results: Results) -> Iterator[TestContext]:
    settings = read_wheel(config.table)
    wheels = find_wheels(options.wheels)
    platform = current_platform()
    if not platform:
        raise EnvironmentFailure("wheels cannot be tested on this host's operating system or architecture")
    pythons = pythons_to_test(config, options.set_name, options.pythons, wheels, platform)
    targets = [target for _, target in configured_targets(config, [options.set_name], (), ())]
    # Resolved, because a process's maps show real paths.
    scratch = Path(tempfile.mkdtemp(prefix="updater-wheel-")).resolve()
    try:
        with open_client(config.root, offline=bool(options.wheelhouse)) as client:
            locker = load_locker(config, config.lock_set(options.set_name), client, wheels, options.wheelhouse)
            fetcher = VenvFetcher(locker, scratch)
            yield TestContext(
                root=config.root,
                options=options,
                settings=settings,
                platform=platform,
                pythons=pythons,
                configured_targets=targets if "python" in config.settings_of(options.set_name) else [],
                locker=locker,
                fetcher=fetcher,
                earlier=EarlierReleases(options.against, settings, locker, fetcher),
                scratch=scratch,
            )
    finally:
        shutil.rmtree(scratch / "uv" if results.kept else scratch, ignore_errors=True)


def _test_wheel(runner: StepRunner, session: WheelSession, results: Results) -> Finding | None:
    """Return a finding if the wheel fits none of the Pythons."""
    context = session.context
    runner.run_checks(WHEEL_CHECKS, session)
    unusable = reason_to_skip("metadata", session.verdicts)
    reasons = {
        python: "" if unusable else incompatibility(session.wheel, Target(python, context.platform))
        for python in context.pythons
    }
    fitting = [python for python in context.pythons if not reasons[python]]
    for python in fitting or context.pythons:
        for extra in _venv_extras(session):
            reason = unusable or reasons[python]
            if not reason and not declares(session.wheel, extra):
                reason = "extras did not pass"
            _test_venvs(runner, session, python, extra, reason, results)
    runner.finish_pending()
    if fitting:
        return None
    kind = "configured" if context.configured_targets else "installed"
    if context.options.pythons:
        kind = "chosen"
    return Finding(
        code=Code.NOTHING_TESTED,
        summary=f"{session.wheel.path.name} fits no {kind} Python on this host",
        fix="choose one that it fits with --python, or test it on its platform; to only read it, --skip install",
        package=session.wheel.name,
        details=tuple(dict.fromkeys(reasons.values())),
    )


def _test_venvs(
    runner: StepRunner, parent: WheelSession, python: Python, extra: str, skip_reason: str, results: Results
) -> None:
    """Test one Python and extra: in a plain venv, and then in each variant that is asked for."""
    options = parent.context.options

    def run(session: VenvSession, reason: str) -> None:
        runner.run_checks(VENV_CHECKS, session, reason)
        if not reason:
            parent.venvs.append(session)
        if options.keep and session.venv.root.exists():
            results.kept[session.scope] = session.venv.python
        else:
            session.remove_venv()

    plain = VenvSession(parent=parent, python=python, extra=extra)
    run(plain, skip_reason)
    if options.bazel_layout or parent.settings.bazel_layout:
        run(plain.in_bazel_layout(), skip_reason)
    if options.lowest:
        lowest = VenvSession(parent=parent, python=python, extra=extra, highest=plain)
        skip_reason = skip_reason or reason_to_skip("lock", plain.verdicts)
        run(lowest, skip_reason)
        runner.run_checks([LOWER_BOUNDS], lowest, skip_reason)


def _venv_extras(session: WheelSession) -> list[str]:
    """The extra of each venv. That of the bare wheel is empty."""
    return ["", *session.extras] if session.context.options.bare else session.extras


def _validate(context: TestContext, sessions: Sequence[WheelSession]) -> None:
    """Refuse a run that would pass without having done what it was asked."""
    options = context.options
    venvs = [session.settings.for_venv(extra) for session in sessions for extra in _venv_extras(session)]
    if not venvs:
        raise UsageError("--only-extras, and no extra is asked for or configured", fix="add --extra NAME")
    if options.gpu == "require":
        is_skipped = bool(options.skip & {"lock", "install", "gpu-smoke"})
        if is_skipped or not any(venv.gpu_smoke for venv in venvs):
            context.gpu.require()
            fix = "give gpu-smoke lines for the wheel or an extra, test that venv, and skip no step that it needs"
            raise UsageError("--gpu require, and nothing would run on the GPU", fix=fix)
    wheelhouse = context.locker.wheelhouse
    if options.lowest and wheelhouse and not wheelhouse.has_lowest_versions:
        fix = "updater wheelhouse DIR --lowest --wheel WHEEL"
        raise UsageError("--lowest, and the wheelhouse was not filled with the lowest versions", fix=fix)
    if "pytest" not in options.skip:
        for venv in venvs:
            _require_test_files(context.root, venv)
    context.earlier.validate(context.platform)


def _require_test_files(root: Path, venv: VenvSettings) -> None:
    try:
        pytest_paths(root, venv.pytest)
    except ValueError as error:
        raise venv.table.error("pytest", f"pytest: {error}") from None
