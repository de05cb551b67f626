"""The files that are kept beside the locks: source archives of git requirements, and built wheels."""

from __future__ import annotations

from collections.abc import Iterable

from updater.lockfile.local_files import local_path
from updater.lockfile.workspace import Workspace
from updater.model.lock import Lock


def kept_files(locks: Iterable[Lock]) -> dict[str, str]:
    """Return the sha256 of each such file that some locks have, by its path."""
    files = {}
    for lock in locks:
        built = [pin for pin in lock.pins if pin.built_from and pin.source.folder and pin.sealed]
        for pin in *built, *lock.git_pins:
            files[local_path(pin, pin.files[0])] = pin.files[0].sha256
    return files


def unneeded_files(workspace: Workspace, new_locks: Iterable[Lock]) -> list[str]:
    """Return those that the workspace's locks had and the new ones do not, if they are still as they were written."""
    old_locks = [*workspace.locks.values(), *workspace.leftover_locks]
    new_locks = [*new_locks, *workspace.old.kept]
    needed = {
        local_path(pin, file)
        for lock in new_locks
        for pin in (*lock.pins, *lock.git_pins)
        if pin.source.folder
        for file in pin.files
    }
    return [
        path
        for lock in old_locks
        for path, sha256 in kept_files([lock]).items()
        if path not in needed and workspace.digests(lock).get(path) == sha256
    ]
