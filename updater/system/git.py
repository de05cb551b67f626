"""Files as they were at a git revision."""

from __future__ import annotations

import logging
import os
import subprocess
from pathlib import Path

from updater.model.errors import EnvironmentFailure, UsageError
from updater.system.text import decode

log = logging.getLogger(__name__)


def resolve_revision(root: Path, revision: str) -> str:
    """Return the id of the commit that a branch, tag or other revision names."""
    result = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UsageError(reason or f"git has no revision {revision!r}")
    return result.stdout.decode().strip()


def text_at(root: Path, commit: str, path: str) -> str | None:
    """Return the text of a file at a commit, or None if the commit has no such file."""
    if not _git(root, "ls-tree", commit, "--", path).stdout:
        return None
    result = _git(root, "cat-file", "blob", f"{commit}:./{path}")
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip()
        raise EnvironmentFailure(f"git cannot read {path}: {reason}")
    return decode(result.stdout, path)


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    log.debug("running git %s", " ".join(arguments))
    # A partial clone would otherwise fetch missing objects from the network.
    environment = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    return subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, check=False)
