"""Running checks in order, so that each ends as passed, failed, skipped or an error of the host."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Protocol, TypeVar

from updater.model.errors import EnvironmentFailure, Refusal
from updater.wheeltest.steps import Scope, Step, Verdict, skipped

log = logging.getLogger(__name__)


class Session(Protocol):
    """What checks run on: a wheel, or a venv."""

    verdicts: dict[str, Verdict]

    @property
    def scope(self) -> Scope: ...


_Session = TypeVar("_Session", bound=Session)

PendingVerdict = Callable[[], Verdict]
"""Returned by a check that has started a slow process. It is called after the wheel's other steps."""


@dataclass(frozen=True)
class Check(Generic[_Session]):
    """The definition of a step."""

    name: str
    run: Callable[[_Session], Verdict | PendingVerdict]
    """May raise Refusal, which fails the step, or EnvironmentFailure."""
    needs: str = ""
    """An earlier step. Unless that one passes, this one is skipped."""
    applies: Callable[[_Session], bool] | None = None
    """Where this is false, the step is left out of the report."""


class StepRunner:
    """Runs checks and collects their steps. It is used on one thread."""

    def __init__(self, skip: Collection[str]) -> None:
        """`skip` has the values of `--skip`: STEP or STEP:PACKAGE."""
        self.steps: list[Step] = []
        self._skip = skip
        self._pending: dict[int, PendingVerdict] = {}

    def run_checks(self, checks: Iterable[Check[_Session]], session: _Session, skip_reason: str = "") -> None:
        """Run the checks that apply to a session or, given a reason, report them as skipped."""
        for check in checks:
            if check.applies is None or check.applies(session):
                reason = skip_reason or reason_to_skip(check.needs, session.verdicts)
                session.verdicts[check.name] = self.run(session.scope, check.name, partial(check.run, session), reason)

    def run(self, scope: Scope, name: str, check: Callable[[], Verdict | PendingVerdict], skip_reason: str) -> Verdict:
        """Run one step. Bad input is no verdict on a wheel, so a UsageError ends the whole run."""
        for argument in name, f"{name}:{scope.package}":
            if argument in self._skip:
                skip_reason = skip_reason or f"--skip {argument}"
        step = Step(name, scope, skipped(skip_reason))
        if not skip_reason:
            step = self._complete(step, len(self.steps), check)
        self.steps.append(step)
        return step.verdict

    def finish_pending(self) -> None:
        """Wait for the steps that run beside the others. Each keeps its place in the report."""
        for position in list(self._pending):
            self.steps[position] = self._complete(self.steps[position], position, self._pending.pop(position))

    def _complete(self, step: Step, position: int, check: Callable[[], Verdict | PendingVerdict]) -> Step:
        title = " ".join(filter(None, [step.scope.wheel, step.scope.venv_name, step.name]))
        log.info("%s", title)
        start = time.monotonic()
        try:
            result = check()
        except Refusal as refusal:
            result = Verdict.from_findings(refusal.findings)
        except EnvironmentFailure as failure:
            result = Verdict("error", failure.findings[0].summary, tuple(failure.findings))
        seconds = step.seconds + time.monotonic() - start

        if not isinstance(result, Verdict):
            self._pending[position] = result
            return replace(step, verdict=skipped("it has not finished"), seconds=seconds)
        log.debug("%s: %s in %.2f s", title, result.status, seconds)
        return replace(step, verdict=result, seconds=seconds)


def reason_to_skip(needed: str, verdicts: Mapping[str, Verdict]) -> str:
    """Return why a step that needs this one cannot run, or nothing if it can."""
    if not needed:
        return ""
    verdict = verdicts[needed]
    if verdict.status == "skipped":
        return verdict.summary
    if verdict.status == "passed" or not verdict.blocks_later_steps:
        return ""
    return f"{needed} did not pass"
