"""Paths as people type them, made relative to the workspace root."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path


def workspace_path(root: Path, text: str, base: str = "") -> str:
    """A path with forward slashes, relative to the root. `base` is the folder that a relative `text` starts from."""
    text = text.replace("\\", "/")
    if Path(text).is_absolute():
        return Path(os.path.relpath(text, root)).as_posix()
    return posixpath.normpath(posixpath.join(base, text))


def is_inside_workspace(path: str) -> bool:
    return path.split("/")[0] != ".."
