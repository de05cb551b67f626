"""A lock's path may be a symbolic link, and is written through. This refuses the links that would lose a file."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from updater.model.errors import UsageError
from updater.model.lock import Lock
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.system.paths import file_identity, is_inside_workspace, real_path, workspace_path

_FIX = "remove the symbolic link, or change output"


def refuse_linked_locks(config: Config, input_paths: Collection[str], locks: Mapping[LockSpec, Lock]) -> None:
    """Raise UsageError if writing a lock would overwrite an input, another lock, or any file that is no lock."""
    root = config.root
    paths_by_file = {file_identity(root / path): path for path in (*sorted(input_paths), config.name)}
    for spec in config.locks:
        other = paths_by_file.setdefault(file_identity(root / spec.path), spec.path)
        if other != spec.path:
            message = f"this lock is the same file as {other}, and would overwrite it"
            raise UsageError(message, path=spec.path, fix=_FIX)
        if not (root / spec.path).is_symlink():
            continue
        linked = workspace_path(root, str(real_path(root / spec.path)))
        if spec not in locks and not is_inside_workspace(linked):
            message = f"this lock is a link to {linked}, which is outside the workspace and does not exist"
            raise UsageError(message, path=spec.path, fix=_FIX)
        if spec in locks and not _is_a_lock(locks[spec]):
            message = f"this lock is a link to {linked}, which is not a lock and would be overwritten"
            raise UsageError(message, path=spec.path, fix=_FIX)


def _is_a_lock(lock: Lock) -> bool:
    """Another tool's lock may have options beside its pins, and nothing else."""
    if lock.header:
        return True
    if not lock.pins:
        return not lock.unexpected_lines
    return all(line.text.startswith("-") for line in lock.unexpected_lines)
