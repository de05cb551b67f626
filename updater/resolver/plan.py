"""What a run of `lock` would do."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.project.config.sets import LockSpec

if TYPE_CHECKING:
    from updater.lockfile.diff import Change
    from updater.resolver.diagnose.dead_ends import Blocker
    from updater.resolver.diagnose.held_back import HeldBack


@dataclass
class LockPlan:
    locks: dict[LockSpec, Lock] = field(default_factory=dict)
    """As they will be."""
    files: dict[str, bytes | None] = field(default_factory=dict)
    """Only the files that change. None deletes."""
    findings: list[Finding] = field(default_factory=list)
    """With an error among them, nothing may be written."""
    blockers: list[Blocker] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    held: list[HeldBack] = field(default_factory=list)
