"""Changing several workspace files together or not at all, one run at a time.

A journal names the files before any is touched. New contents and copies of the old are staged beside them, and
then renamed into place. Renaming the journal commits. Until then, `recover` puts the old files back.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.system.paths import is_inside_workspace, real_path, workspace_path
from updater.system.text import content_digest, digests_when_first_read, watching_reads

JOURNAL = ".updater-journal"
_COMMITTED_JOURNAL = ".updater-journal-done"

Changes = Mapping[str, bytes | None]
"""New contents by workspace-relative path. None deletes."""

log = logging.getLogger(__name__)


class _Journal(NamedTuple):
    files: dict[str, tuple[str | None, str | None]]
    """The sha256 of each file before and after. None means that it does not exist."""
    folders: list[str]
    """The folders that are created, deepest first."""


class _StagedFile:
    """The real file behind any symbolic link, and where its new and old contents are staged."""

    def __init__(self, path: Path) -> None:
        self.real = real_path(path)
        self.new = self.real.with_name(f".{self.real.name}.updater-new")
        self.old = self.real.with_name(f".{self.real.name}.updater-old")


@contextlib.contextmanager
def lock_folder(root: Path) -> Iterator[None]:
    """Wait for other runs in this workspace, and undo what a killed one left. Read the workspace only inside."""
    with _run_lock(root), watching_reads():
        recover(root)
        try:
            yield
        finally:
            # An interrupt may have come while `commit` cleaned up.
            recover(root)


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
    """Return whether a run was killed before it had written all its files, and no run has recovered since."""
    return (root / JOURNAL).exists()


def commit(root: Path, changes: Changes) -> list[str]:
    """Apply the changes that differ from what is on disk, and return their paths. Call it inside `lock_folder`."""
    _refuse_conflicting_links(root, changes)
    digests = {path: (_file_digest(root / path), content_digest(data)) for path, data in sorted(changes.items())}
    changed = {path: (before, after) for path, (before, after) in digests.items() if before != after}
    if not changed:
        return []
    _refuse_edited_files(root, changed)
    new_folders = {str(folder) for path in changed for folder in Path(path).parents if not (root / folder).exists()}
    journal = _Journal(files=changed, folders=sorted(new_folders, reverse=True))

    path = JOURNAL
    try:
        _write_new_file(root / JOURNAL, json.dumps(journal._asdict()).encode())
        for path in changed:
            _stage(_StagedFile(root / path), changes[path])
        for path in changed:
            _apply(root, path, is_deleted=changes[path] is None)
        (root / JOURNAL).replace(root / _COMMITTED_JOURNAL)
    except OSError as error:
        message = f"cannot write this file: {error.strerror}. Nothing was changed"
        raise EnvironmentFailure(message, path=path) from None
    finally:
        recover(root)
    return list(changed)


def _refuse_edited_files(root: Path, changed: Mapping[str, tuple[str | None, str | None]]) -> None:
    """A command may wait on the network for minutes, while someone saves a file that it has read."""
    first_reads = digests_when_first_read()
    for path, (now, _) in changed.items():
        if first_reads.get(real_path(root / path), now) != now:
            message = "this file was saved while the command ran, and would be overwritten. Nothing was changed"
            raise Refusal(message, path=path, fix="run the command again")


def _refuse_conflicting_links(root: Path, changes: Changes) -> None:
    """If two paths are one file, one change would silently replace the other."""
    paths_by_file: dict[Path, str] = {}
    for path in sorted(changes):
        other = paths_by_file.setdefault(real_path(root / path), path)
        if other != path:
            message = f"{other} and {path} are the same file, and both would be written"
            raise UsageError(message, path=path, fix="remove the symbolic link")


def _stage(file: _StagedFile, data: bytes | None) -> None:
    file.real.parent.mkdir(parents=True, exist_ok=True)
    exists = file.real.exists()
    if exists:
        _write_new_file(file.old, file.real.read_bytes())
        shutil.copymode(file.real, file.old)
    if data is None:
        return
    _write_new_file(file.new, data)
    if exists:
        shutil.copymode(file.real, file.new)
    elif data.startswith(b"#!"):
        file.new.chmod(0o755)


def _apply(root: Path, path: str, *, is_deleted: bool) -> None:
    log.debug("%s %s", "deleting" if is_deleted else "writing", path)
    file = _StagedFile(root / path)
    if not is_deleted:
        file.new.replace(file.real)
        return
    if (root / path).is_symlink():
        # Only the link goes. Once it has, `recover` could not find the copy beside the real file.
        file.old.unlink()
    (root / path).unlink()


def recover(root: Path) -> None:
    """Roll back a transaction that was not committed, and remove what any transaction staged."""
    for name in JOURNAL, _COMMITTED_JOURNAL:
        if not (root / name).is_file():
            continue
        journal = _read_journal(root, name)
        for path, (before, after) in journal.files.items():
            file = _StagedFile(root / path)
            # A file that someone has edited since is left as it is.
            if name == JOURNAL and _file_digest(file.real) == after:
                _roll_back(file, existed=before is not None)
            for staged in file.new, file.old:
                if staged.exists():
                    staged.unlink()
        if name == JOURNAL:
            for folder in journal.folders:
                with contextlib.suppress(OSError):
                    (root / folder).rmdir()
        (root / name).unlink()


def _roll_back(file: _StagedFile, *, existed: bool) -> None:
    if not existed:
        file.real.unlink(missing_ok=True)
    elif file.old.exists():
        file.old.replace(file.real)


def _read_journal(root: Path, name: str) -> _Journal:
    """A journal may have been checked in, so its paths outside the workspace are ignored."""

    def is_ours(path: str) -> bool:
        relative = workspace_path(root, path)
        return relative != "." and relative.isprintable() and is_inside_workspace(relative)

    try:
        content = json.loads((root / name).read_bytes())
        files = {path: (before, after) for path, (before, after) in content["files"].items() if is_ours(path)}
        return _Journal(files=files, folders=list(filter(is_ours, content["folders"])))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        # It was cut short, so nothing had been staged yet.
        return _Journal(files={}, folders=[])


def _write_new_file(path: Path, data: bytes) -> None:
    # A symbolic link of this name must not be written through.
    if path.is_symlink():
        path.unlink()
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _file_digest(file: Path) -> str | None:
    return content_digest(file.read_bytes()) if file.is_file() else None
