"""Running steps one after another, so that each ends as passed, failed, skipped or the host's error."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from updater.model.errors import EnvironmentFailure, Refusal
from updater.wheeltest.steps import Scope, Step, Verdict, judge, skipped

log = logging.getLogger(__name__)


@dataclass
class Journal:
    skip: Collection[str]
    steps: list[Step] = field(default_factory=list)

    def run(self, scope: Scope, name: str, check: Callable[[], Verdict], unless: str = "") -> Verdict:
        """`unless` is a reason not to. Bad input is no verdict on a wheel, so a UsageError ends the run."""
        log.info("%s", " ".join(filter(None, [scope.wheel, scope.python, scope.variant, name])))
        start = time.monotonic()
        try:
            verdict = skipped(f"--skip {name}") if name in self.skip else skipped(unless) if unless else check()
        except Refusal as refusal:
            verdict = judge(refusal.findings, "")
        except EnvironmentFailure as failure:
            verdict = Verdict("error", failure.findings[0].summary, tuple(failure.findings))
        self.steps.append(Step(name, scope, verdict, time.monotonic() - start))
        return verdict


def needs(name: str, verdict: Verdict) -> str:
    """The reason to skip what builds on a step. Empty if that passed."""
    if verdict.status == "skipped":
        return verdict.summary
    return "" if verdict.status == "passed" else f"{name} did not pass"
