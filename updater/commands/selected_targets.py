"""The targets that `--set`, `--python` and `--platform` select, for commands that describe the locks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from updater.lockfile.needs import Need, locked_needs
from updater.lockfile.workspace import Workspace
from updater.model.errors import UsageError
from updater.model.lock import Pin
from updater.model.target import Target, TargetId
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling
from updater.project.policy import Policy


class LockedTarget(NamedTuple):
    """What a current lock has for one target."""

    id: TargetId
    target: Target
    policy: Policy
    pins: dict[str, Pin]
    needs: list[Need]


def locked_targets(workspace: Workspace, specs: Sequence[LockSpec], platforms: Collection[str]) -> list[LockedTarget]:
    """Return the targets of some locks, on these platforms or on all. Raises Refusal if a lock has drifted."""
    known = {target.platform.name for spec in specs for target in spec.targets}
    for platform in platforms:
        if platform not in known:
            raise UsageError(f"the platform {platform} is not configured", fix=suggest_spelling(platform, known))
    selected = [
        (spec, target)
        for spec in specs
        for target in spec.targets
        if not platforms or target.platform.name in platforms
    ]
    locks = workspace.verified_locks(dict.fromkeys(spec for spec, _ in selected))
    return [
        LockedTarget(
            id=spec.header.target_id(target),
            target=target,
            policy=workspace.policies[spec.set_name],
            pins=locks[spec].pins_for(target),
            needs=locked_needs(workspace, spec, target),
        )
        for spec, target in selected
    ]
