"""Changing several workspace files together or not at all, one run at a time.

A journal names the files before any is touched. New contents and copies of the old are staged beside them, then
renamed into place, and deleting the journal commits. While a journal exists, `recover` puts the old files back.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from updater.model.errors import EnvironmentFailure
from updater.system.paths import is_inside_workspace, workspace_path

JOURNAL = ".updater-journal"
_COMMITTED = ".updater-journal-done"

Changes = Mapping[str, bytes | None]
"""New contents by workspace-relative path. None deletes."""

log = logging.getLogger(__name__)


@contextlib.contextmanager
def lock_folder(root: Path) -> Iterator[None]:
    """Wait for other runs in this workspace, and undo what a killed one left. Read the workspace only inside."""
    with _run_lock(root):
        recover(root)
        yield


if sys.platform == "win32":

    @contextlib.contextmanager
    def _run_lock(root: Path) -> Iterator[None]:
        import filelock

        with filelock.FileLock(root / ".updater-running"):
            yield

else:

    @contextlib.contextmanager
    def _run_lock(root: Path) -> Iterator[None]:
        # Locking the folder itself leaves no file behind, even after a kill.
        import fcntl

        folder = os.open(root, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.warning("waiting for another updater run in this workspace")
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)


def was_interrupted(root: Path) -> bool:
    return (root / JOURNAL).exists() or (root / _COMMITTED).exists()


def commit(root: Path, changes: Changes) -> list[str]:
    """Apply the changes that differ from what is on disk, and return their paths. Call it inside `exclusive`."""
    changes = {path: data for path, data in sorted(changes.items()) if _digest_of(root / path) != _digest(data)}
    if not changes:
        return []
    folders = {str(folder) for path in changes for folder in Path(path).parents if not (root / folder).exists()}
    journal = {
        "files": {path: [_digest_of(root / path), _digest(data)] for path, data in changes.items()},
        "folders": sorted(folders, reverse=True),
    }
    path = JOURNAL
    try:
        _write(root / JOURNAL, json.dumps(journal).encode())
        for path, data in changes.items():
            _stage(root / path, data)
        for path, data in changes.items():
            file, new, _ = _places(root / path)
            if data is None:
                (root / path).unlink()
            else:
                new.replace(file)
        (root / JOURNAL).replace(root / _COMMITTED)
    except OSError as error:
        message = f"cannot write this file: {error.strerror}. Nothing was changed"
        raise EnvironmentFailure(message, path=path) from None
    finally:
        recover(root)
    return list(changes)


def recover(root: Path) -> None:
    for name in JOURNAL, _COMMITTED:
        try:
            journal = json.loads((root / name).read_bytes())
        except FileNotFoundError:
            continue
        except ValueError:
            # It was cut short, so nothing had been staged yet.
            journal = {"files": {}, "folders": []}
        for path, (before, after) in journal["files"].items():
            if not is_inside_workspace(workspace_path(root, path)):
                continue
            file, new, old = _places(root / path)
            # A file that someone has edited since is theirs.
            if name == JOURNAL and _digest_of(file) == after:
                if before is None:
                    file.unlink()
                elif old.exists():
                    old.replace(file)
            for leftover in new, old:
                if leftover.exists():
                    leftover.unlink()
        for folder in journal["folders"] if name == JOURNAL else ():
            with contextlib.suppress(OSError):
                (root / folder).rmdir()
        (root / name).unlink()


def _stage(path: Path, data: bytes | None) -> None:
    file, new, old = _places(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    if data is not None:
        _write(new, data)
    if file.exists():
        _write(old, file.read_bytes())
        for copy in (old,) if data is None else (old, new):
            shutil.copymode(file, copy)
    elif data and data.startswith(b"#!"):
        new.chmod(0o755)


def _places(path: Path) -> tuple[Path, Path, Path]:
    """The real file behind any link, and where its new and old contents are staged."""
    file = path.resolve()
    return file, file.with_name(f".{file.name}.updater-new"), file.with_name(f".{file.name}.updater-old")


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _digest_of(file: Path) -> str | None:
    return _digest(file.read_bytes() if file.is_file() else None)
