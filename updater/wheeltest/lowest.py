"""The step `lower-bounds`: after a test at the lowest versions, which requirement allows one that is too old."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence

from packaging.version import Version

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate, count
from updater.wheeltest.checks.registry import VENV_CHECKS
from updater.wheeltest.context import VenvSession
from updater.wheeltest.step_runner import Check, StepRunner
from updater.wheeltest.steps import Verdict

log = logging.getLogger(__name__)


def _check_lower_bounds(session: VenvSession) -> Verdict:
    highest = session.highest
    assert highest
    direct = session.context.locker.direct_dependencies(session.wheel, session.lock)
    versions = {name: session.lock.pins[name].version for name in direct}
    declared = {name: " and ".join(dependency.without_marker for dependency in direct[name]) for name in direct}
    findings = [
        Finding(
            code=Code.NO_LOWER_BOUND,
            summary=f"the requirement on {name} has no lower bound",
            fix="declare the oldest version that works, with >=",
            severity="warning",
        )
        for name in direct
        if not any(dependency.url or dependency.has_lower_bound for dependency in direct[name])
    ]
    failed = [
        name
        for name, verdict in session.verdicts.items()
        if verdict.status == "failed" and _is_new_failure(name, session, highest)
    ]
    lowered = {name: version for name, version in versions.items() if version != highest.lock.pins[name].version}
    if failed and lowered:
        culprits = [name for name in lowered if len(lowered) == 1 or _fails_alone(session, name, failed)]
        findings += [_low_bound([name], declared, lowered, failed) for name in culprits]
        if not culprits:
            findings.append(_low_bound(list(lowered), declared, lowered, failed))
    rows = [(declared[name], f"tested at {version}") for name, version in versions.items()]
    summary = f"{count(len(direct), 'requirement')}, {len(lowered)} tested at a lower version"
    return Verdict.from_findings(findings, summary, rows)


LOWER_BOUNDS = Check("lower-bounds", _check_lower_bounds, needs="lock")
"""Runs the other checks again, so it follows their list and is not in it."""


def _is_new_failure(step: str, session: VenvSession, highest: VenvSession) -> bool:
    if step in ("imports", "entry-points"):
        return bool(session.failed_names - highest.failed_names)
    return step not in highest.verdicts or highest.verdicts[step].status != "failed"


def _fails_alone(session: VenvSession, package: str, steps: Collection[str]) -> bool:
    """Whether the failed steps fail again in a venv where only this dependency is at its lowest version."""
    assert session.highest
    trial = VenvSession(
        parent=session.parent,
        python=session.python,
        extra=session.extra,
        highest=session.highest,
        lowered={package: session.lock.pins[package].version},
        only_names=frozenset(session.failed_names - session.highest.failed_names),
    )
    needed = {"lock", "install", *steps}
    if "libraries" in steps:
        trial.only_names = None
        needed |= {"imports", "smoke"}
    StepRunner(skip=()).run_checks([check for check in VENV_CHECKS if check.name in needed], trial)
    trial.remove_venv()
    fails = any(trial.verdicts[step].status == "failed" for step in steps if step in trial.verdicts)
    log.debug("with only %s lowered, %s: %s", package, ", ".join(steps), "failed" if fails else "passed")
    return fails


def _low_bound(
    packages: Sequence[str], declared: dict[str, str], versions: dict[str, Version], steps: Sequence[str]
) -> Finding:
    releases = abbreviate([f"{name} {versions[name]}" for name in packages], 10)
    if len(packages) == 1:
        summary = f"the requirement {declared[packages[0]]} allows {releases}, with which the wheel fails"
        fix = f"require a later {packages[0]} than {versions[packages[0]]}"
    else:
        summary = f"the wheel fails with {releases} together, and with none of them alone"
        fix = "raise the lower bound of one of them"
    return Finding(code=Code.LOW_BOUND, summary=summary, fix=fix, details=(f"failed: {', '.join(steps)}",))
