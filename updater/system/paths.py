"""Paths as people type them, made relative to the workspace root."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path


def workspace_path(root: Path, text: str, base: str = "") -> str:
    """Return a path relative to the root, with forward slashes. A relative `text` starts from the folder `base`."""
    text = text.replace("\\", "/")
    if Path(text).is_absolute():
        return Path(os.path.relpath(text, root)).as_posix()
    return posixpath.normpath(posixpath.join(base, text))


def is_inside_workspace(path: str) -> bool:
    """Return whether a result of `workspace_path` is below the root. Symbolic links are not looked at."""
    return path.split("/")[0] != ".."


def real_path(path: Path) -> Path:
    """Return a path with its symbolic links followed. `Path.resolve` would raise on a loop before Python 3.13."""
    return Path(os.path.realpath(path))


def is_file(path: Path) -> bool:
    """Return whether a typed path is a file. `Path.is_file` would raise on one that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def is_folder(path: Path) -> bool:
    """Return whether a typed path is a folder, without raising on one that is too long."""
    return os.path.isdir(path)  # noqa: PTH112


def file_identity(path: Path) -> tuple[int, int] | Path:
    """Return a value that is equal for two paths of one file: through links, or in another case on macOS."""
    try:
        status = path.stat()
    except OSError:
        return real_path(path)
    # Some network file systems have no inode numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else real_path(path)
