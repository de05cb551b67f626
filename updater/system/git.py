"""Files as they were at a git revision."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from updater.model.errors import EnvironmentFailure, UsageError
from updater.system.text import decode


def resolve_revision(root: Path, revision: str) -> str:
    done = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UsageError(reason or f"git has no revision {revision!r}")
    return done.stdout.decode().strip()


def text_at(root: Path, commit: str, path: str) -> str | None:
    """None where the revision has no such file."""
    if not _git(root, "ls-tree", commit, "--", path).stdout:
        return None
    done = _git(root, "cat-file", "blob", f"{commit}:./{path}")
    if done.returncode:
        raise EnvironmentFailure(f"git cannot read {path}: {done.stderr.decode(errors='replace').strip()}")
    return decode(done.stdout, path)


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # A partial clone would otherwise fetch what it lacks.
    environment = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    return subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True, check=False)
