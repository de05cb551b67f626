"""Asking git: for files as they were at a revision, and for those that it does not track."""

from __future__ import annotations

import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from updater.model.errors import EnvironmentFailure, UsageError
from updater.system.text import decode

log = logging.getLogger(__name__)


def resolve_revision(root: Path, revision: str) -> str:
    """Return the id of the commit that a branch, tag or other revision names."""
    result = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if result.returncode:
        raise UsageError(_reason(result) or f"git has no revision {revision!r}")
    return result.stdout.decode().strip()


def text_at(root: Path, commit: str, path: str) -> str | None:
    """Return the text of a file at a commit, or None if the commit has no such file."""
    if not _git(root, "ls-tree", commit, "--", path).stdout:
        return None
    result = _git(root, "cat-file", "blob", f"{commit}:./{path}")
    if result.returncode:
        raise EnvironmentFailure(f"git cannot read {path}: {_reason(result)}")
    return decode(result.stdout, path)


def require_repository(root: Path) -> None:
    """Raise UsageError unless a folder is in a git checkout."""
    result = _git(root, "rev-parse", "--show-toplevel")
    if result.returncode:
        raise UsageError(_reason(result))


def untracked_files(root: Path, paths: Sequence[str]) -> list[str]:
    """Return those of these files that exist, and that git neither tracks nor ignores."""
    result = _git(root, "ls-files", "--others", "--exclude-standard", "-z", "--", *paths)
    if result.returncode:
        raise EnvironmentFailure(f"git cannot list files: {_reason(result)}")
    untracked = set(os.fsdecode(result.stdout).split("\0"))
    return [path for path in paths if path in untracked]


def _reason(result: subprocess.CompletedProcess[bytes]) -> str:
    return result.stderr.decode(errors="replace").strip().removeprefix("fatal: ")


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    log.debug("running git %s", " ".join(arguments))
    # A partial clone would otherwise fetch missing objects from the network.
    environment = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    # A hook in a linked worktree gets GIT_DIR alone, with which git would take `root` for the top of the checkout.
    if "GIT_WORK_TREE" not in environment:
        environment.pop("GIT_DIR", None)
    try:
        return subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, check=False)
    except FileNotFoundError:
        raise EnvironmentFailure("git is not installed, or not on PATH") from None
