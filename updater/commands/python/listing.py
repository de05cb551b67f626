"""`updater python list`: what each target installs from, by the locks alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from updater.lockfile.workspace import Workspace
from updater.model.lock import Pin
from updater.model.target import Target, TargetId
from updater.project.config.sets import LockSpec


@dataclass(frozen=True, kw_only=True)
class LockSummary:
    """One configured lock."""

    spec: LockSpec
    pin_count: int | None
    """Of a lock that several Pythons share, those that this one uses. None if the lock does not exist."""
    installs: dict[TargetId, dict[str, str]]
    """For each target and package: wheel, source or unverified."""

    @property
    def source_builds(self) -> list[str]:
        """The packages that some target builds from source, sorted."""
        return sorted({name for kinds in self.installs.values() for name, kind in kinds.items() if kind == "source"})


def summarize_locks(workspace: Workspace, specs: Sequence[LockSpec]) -> list[LockSummary]:
    """Return a summary of each of these locks, whether or not it is current."""
    summaries = []
    for spec in specs:
        lock = workspace.locks.get(spec)
        installs = {}
        used_pins: set[Pin] = set()
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            pins = lock.pins_for(target) if lock else {}
            installs[target_id] = {name: _install_kind(pin, target) for name, pin in pins.items()}
            used_pins.update(pins.values())
        summaries.append(LockSummary(spec=spec, pin_count=len(used_pins) if lock else None, installs=installs))
    return summaries


def _install_kind(pin: Pin, target: Target) -> str:
    if not pin.sealed:
        return "unverified"
    return "source" if pin.builds_from_source(target) else "wheel"
