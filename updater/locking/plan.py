"""What a run of `lock` would do: which locks it resolves, and what it writes and reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from updater.locking.options import LockOptions
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.model.values import dataclass
from updater.project.config.sets import LockSpec

# A run with nothing to do makes a plan too, and should not pay for importing the resolver.
if TYPE_CHECKING:
    from updater.lockfile.diff import Change
    from updater.resolver.diagnose.blockers import Blocker
    from updater.resolver.diagnose.held_back import HeldBack


@dataclass
class LockPlan:
    """The files that a run of `lock` would write, and what it has to report."""

    locks: dict[LockSpec, Lock] = field(default_factory=dict)
    """The locks as they will be."""
    files: dict[str, bytes | None] = field(default_factory=dict)
    """The new content of each file that changes, by path. None deletes the file."""
    findings: list[Finding] = field(default_factory=list)
    """With an error among them, nothing may be written."""
    blockers: list[Blocker] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    held_back: list[HeldBack] = field(default_factory=list)


def stale_locks(drift: Mapping[LockSpec, list[Finding]], options: LockOptions) -> list[LockSpec]:
    """Return which of the selected locks to resolve."""
    return list(drift) if options.resolves_current_locks else movable_locks(drift, options)


def movable_locks(drift: Mapping[LockSpec, list[Finding]], options: LockOptions) -> list[LockSpec]:
    """Return the locks whose pins may move. With no flag for it: those that have drifted, or are aligned with one."""
    if options.moves_pins:
        return list(drift)
    drifted = {spec for spec, findings in drift.items() if has_errors(findings)}
    groups = {align_group(spec, options) for spec in drifted} - {None}
    return [spec for spec in drift if spec in drifted or align_group(spec, options) in groups]


def align_group(spec: LockSpec, options: LockOptions) -> str | None:
    """Return a name for all the locks that get the same versions as this one, or None if it is not aligned."""
    if spec.header.align == "all":
        # A set that tests lower bounds exists to differ from one that takes the newest releases.
        return f"all sets, {spec.header.resolution}"
    if spec.header.align or options.align:
        return spec.set_name
    return None
