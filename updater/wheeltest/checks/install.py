"""The steps `lock`, `install` and `consistency`: the wheel and its dependencies go into a fresh venv."""

from __future__ import annotations

from collections.abc import Iterator

from updater.model.active import NO_OVERRIDES, active_dependencies
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.markers import supports_python
from updater.model.wording import count
from updater.wheeltest.context import VenvSession, has_cuda_library
from updater.wheeltest.locker import VenvLock, wheel_line
from updater.wheeltest.steps import Row, Verdict
from updater.wheeltest.wheel import Wheel


def check_lock(session: VenvSession) -> Verdict:
    """Resolve the wheel's dependencies for this host, and fetch them."""
    context = session.context
    lock = session.lock = _resolve(session)
    session.wheels = context.fetcher.wheels(lock, session.host.interpreter)
    from_extra = lock.brought_by(session.wheel, session.extra) if session.extra else set()
    # With no extra to tell which libraries matter, a rule may name those of any dependency.
    all_matter = bool(session.tests.runpath) and not session.extra
    session.library_wheels = [
        wheel
        for wheel in session.wheels
        if wheel != session.wheel and (wheel.name in from_extra or all_matter or has_cuda_library(wheel))
    ]

    project_pins = context.locker.project_pins(lock.target)
    shared = [pin for name, pin in lock.pins.items() if name in project_pins and name != session.wheel.name]
    moved = [pin for pin in shared if pin.version != project_pins[pin.name].version]
    summary = f"{count(len(lock.pins), 'package')}, {len(shared) - len(moved)} at the project's pins"
    if session.extra:
        summary += f", {len(from_extra)} from the extra"
    rows = [(str(pin), f"the project pins {project_pins[pin.name].version}") for pin in moved]
    return Verdict.from_findings(lock.warnings, summary, rows)


def check_install(session: VenvSession) -> Verdict:
    """Create the venv and install the locked wheels."""
    session.venv.create(session.host.interpreter)
    session.venv.install(session.wheels)
    return Verdict("passed", f"{count(len(session.wheels), 'wheel')}, each checked against its hash")


def check_consistency(session: VenvSession) -> Verdict:
    """Check the requirements in the installed METADATA, which may differ from what an index said of the same wheels."""
    findings = [finding for wheel in session.wheels for finding in _unmet_requirements(wheel, session.lock)]
    rows = [row for wheel in session.wheels for row in _overridden_requirements(wheel, session.lock)]
    summary = "every requirement is met, overridden or excluded" if rows else "every requirement is met"
    return Verdict.from_findings(findings, summary, rows)


def _resolve(session: VenvSession) -> VenvLock:
    locker = session.context.locker
    if session.highest is None:
        return locker.lock(session.host.target, [wheel_line(session.wheel, session.extra)])
    if session.lowered is None:
        return locker.lock_lowest(session.wheel, session.extra, session.highest.lock)
    return locker.lock_lowering(session.wheel, session.extra, session.highest.lock, session.lowered)


def _unmet_requirements(wheel: Wheel, lock: VenvLock) -> Iterator[Finding]:
    metadata = wheel.metadata
    problems = []
    if not supports_python(metadata.requires_python, lock.target.python):
        problems.append(f"{wheel} requires Python {metadata.requires_python}")
    extras = lock.graph.active_extras(wheel.name)
    for dependency in active_dependencies(metadata.requires, lock.target, extras, lock.graph.overrides):
        pin = lock.pins.get(dependency.name)
        if pin is None:
            problems.append(f"{wheel} requires {dependency.without_marker}, which is not installed")
        elif not dependency.allows(pin.version):
            problems.append(f"{wheel} requires {dependency.without_marker}, but {pin} is installed")
    for problem in problems:
        if lock.pins[wheel.name].declared_metadata:
            fix = f"if that is not intended, correct the dependency-metadata of {wheel.name}"
            yield Finding(code=Code.INCONSISTENT, summary=problem, fix=fix, severity="warning")
        else:
            yield Finding(code=Code.INCONSISTENT, summary=problem)


def _overridden_requirements(wheel: Wheel, lock: VenvLock) -> Iterator[Row]:
    """The project's overrides do not reach the wheel's users, so the report shows where one made a difference."""
    declared = wheel.metadata.requires
    extras = lock.graph.active_extras(wheel.name)
    in_effect = active_dependencies(declared, lock.target, extras, lock.graph.overrides)
    for dependency in active_dependencies(declared, lock.target, extras, NO_OVERRIDES):
        if dependency in in_effect:
            continue
        pin = lock.pins.get(dependency.name)
        if pin is None:
            yield f"{wheel} requires {dependency.without_marker}", "excluded"
        elif not dependency.allows(pin.version):
            yield f"{wheel} requires {dependency.without_marker}", f"overridden: {pin} is installed"
