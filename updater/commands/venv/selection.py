"""Which lock, and which of its targets, a venv on this host is for."""

from __future__ import annotations

from updater.lockfile.workspace import select_locks
from updater.model.errors import EnvironmentFailure, UsageError
from updater.model.target import Platform, Python, Target
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.system.interpreters import current_python, find_interpreter


def is_match(installed: Python | None, configured: Python) -> bool:
    """Return whether an interpreter's version is the configured one. 3.12 stands for every patch release."""
    if installed is None or installed.sort_key != configured.sort_key:
        return False
    return configured.patch in (None, installed.patch)


def choose_python(config: Config, set_name: str, requested: Python | None, existing: Python | None) -> Python:
    """Return the Python to use: the one asked for, else the venv's own, else the running one, else the newest."""
    configured = config.lock_set(set_name).pythons
    if requested:
        python = select_locks(config, [set_name], [requested])[0].python
        if requested.patch is None:
            return python
        if not is_match(requested, python):
            raise UsageError(f"the lock is for Python {python}, not {requested}", path=config.name)
        return requested

    for at_hand in existing, current_python():
        for python in configured:
            if is_match(at_hand, python):
                return python
    # The free-threaded build of a version is the one that fewer people mean.
    for python in sorted(configured, key=lambda python: (python.free_threaded, -python.minor)):
        if find_interpreter(python):
            return python
    raise not_installed(*configured)


def not_installed(*pythons: Python) -> EnvironmentFailure:
    """Return the error for when none of these Pythons can be found."""
    return EnvironmentFailure(
        f"Python {' or '.join(map(str, pythons))} is not installed",
        fix=f"put it on PATH, or install it with pyenv or: uv python install {pythons[-1]}",
    )


def choose_target(config: Config, set_name: str, python: Python, host: Platform) -> tuple[LockSpec, Target]:
    """Return the lock of a set and Python that covers this host, and its target for the host."""
    for spec in select_locks(config, [set_name], [python]):
        for target in spec.targets:
            if target.platform.name == host.name:
                return spec, target
    raise UsageError(
        f"this host is {host}, and the {set_name} set is not locked for that",
        path=config.name,
        fix=f'add "{host}" to platforms, then: updater lock',
    )
