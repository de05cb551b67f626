"""Copies of the locks that have local wheels. pip runs outside the workspace, so it needs absolute paths."""

from __future__ import annotations

from urllib.parse import quote

from updater.bazel.context import Context
from updater.bazel.syntax import call
from updater.model.lock import Lock

RULE = "locks_with_local_wheels"
_REPOSITORY = "updater_locks"


def lock_label(context: Context, lock: Lock) -> str:
    """Return the label of the file that rules_python reads for a lock: its copy, if it needs one."""
    return f"@{_REPOSITORY}//:{lock.path}" if lock.folders else context.lock_labels[lock.path]


def declare_copies(context: Context) -> str:
    """Return the call of `RULE` that makes the copies, or nothing if no lock needs one."""
    locks = [lock for lock in context.locks.values() if lock.folders]
    if not locks:
        return ""
    return call(
        RULE,
        name=_REPOSITORY,
        folders=sorted({quote(folder) for lock in locks for folder in lock.folders}),
        locks={context.lock_labels[lock.path]: lock.path for lock in locks},
    )
