"""The earlier release in a venv of its own, to tell a new failure from an old one."""

from __future__ import annotations

import re
from dataclasses import replace

from updater.model.errors import Refusal
from updater.wheeltest.context import VenvSession, WheelSession
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.selection import incompatibility
from updater.wheeltest.wheel import Wheel


def baseline_of(session: VenvSession) -> VenvSession | None:
    """Return the earlier release, installed like the wheel under test. It is installed when it is first asked for.

    With none, `session.no_baseline` says why, unless no baseline was named.
    """
    if session.baseline is None and not session.no_baseline:
        earlier = session.parent.earlier
        if earlier is None:
            return None
        try:
            reason = incompatibility(earlier, session.host.target)
            if not reason:
                session.baseline = _install(session, earlier)
        except Refusal as refusal:
            reason = refusal.findings[0].summary
        if reason:
            session.no_baseline = f"{earlier} cannot be installed: {reason}"
    return session.baseline


def fail_alike(failure: str, other: str) -> bool:
    """Return whether two messages are the same but for versions, line numbers, addresses and temporary names."""
    changing = re.compile(r"0x[0-9a-f]+|(?<!\w)\d+(\.\d+)*|\btmp\w+")
    return changing.sub("", failure) == changing.sub("", other)


def _install(session: VenvSession, earlier: Wheel) -> VenvSession:
    context = session.context
    siblings = [context.earlier_wheel(wheel) or wheel for wheel in session.wheels if wheel in context.locker.wheels]
    locker = replace(context.locker, wheels=tuple(dict.fromkeys([earlier, *siblings])))
    earlier_context = replace(context, locker=locker, fetcher=VenvFetcher(locker, context.scratch))
    baseline = VenvSession(
        parent=WheelSession(context=earlier_context, wheel=earlier, extras=[]),
        python=session.python,
        extra=session.extra,
        bazel_layout=session.bazel_layout,
    )
    baseline.lock = locker.lock_like(session.lock, earlier, session.extra)
    baseline.wheels = earlier_context.fetcher.wheels(baseline.lock, session.host.interpreter)
    baseline.venv.create(session.host.interpreter)
    baseline.venv.install(baseline.wheels)
    return baseline
