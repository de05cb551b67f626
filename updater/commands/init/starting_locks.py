"""The locks that `init` writes so that the first `lock` finds the pins of a uv.lock or the like."""

from __future__ import annotations

from collections.abc import Sequence

from updater.commands.init.readers.existing_lock import ExistingLock
from updater.model.dependency import Dependency
from updater.model.git import is_git_url
from updater.model.lock import Pin
from updater.model.markers import marker_for
from updater.model.target import Target
from updater.system.secrets import without_credentials


def render_starting_lock(lock: ExistingLock, targets: Sequence[Target]) -> str:
    """Return the pins that a lock has for some targets, in pip's format."""
    targets_by_pin: dict[Pin, list[Target]] = {}
    for target in targets:
        for pin in lock.pins_for(target).values():
            targets_by_pin.setdefault(pin, []).append(target)

    lines = [f"# The pins of {lock.path}. To complete this file, run: updater lock"]
    for pin in sorted(targets_by_pin, key=lambda pin: (pin.name, pin.version)):
        marker = marker_for(targets_by_pin[pin], targets)
        dependency = Dependency(pin.name, pin.extras, f"=={pin.version}", marker, pin.source.url)
        lines.append(" \\\n    ".join([str(dependency), *(f"--hash=sha256:{file.sha256}" for file in pin.files)]))
    lines += [f"{name} @ {without_credentials(url)}" for name, url in lock.direct_urls.items() if is_git_url(url)]
    return "\n".join(lines) + "\n"
