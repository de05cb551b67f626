"""What a run of `lock` would do."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.project.config.sets import LockSpec

# A run with nothing to do makes a plan too, and should not pay for importing the resolver.
if TYPE_CHECKING:
    from updater.lockfile.diff import Change
    from updater.resolver.diagnose.dead_ends import Blocker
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
    unlisted_hashes: set[str] = field(default_factory=set)
    """The packages whose index, as this run read it, lists no sha256 for a locked file."""

    @property
    def held(self) -> list[HeldBack]:
        return self.held_back
