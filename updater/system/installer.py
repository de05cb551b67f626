"""Running uv, to make venvs. It gets no network and none of the user's settings."""

from __future__ import annotations

from pathlib import Path

from updater.model.errors import EnvironmentFailure
from updater.system import process
from updater.system.interpreters import uv_binary

TIMEOUT = 1800


def run_uv(scratch: Path, *arguments: str | Path, group: process.ProcessGroup | None = None) -> process.Outcome:
    """Run uv in `scratch`, where its cache goes too. Raises EnvironmentFailure for a time-out or a full disk."""
    settings = {"UV_CACHE_DIR": str(scratch / "uv"), "HOME": str(scratch), "NO_COLOR": "1"}
    command = [uv_binary(), "--no-config", "--offline", "--no-python-downloads", *arguments]
    outcome = process.run(
        command, env=process.clean_environment() | settings, cwd=scratch, timeout=TIMEOUT, group=group
    )
    if outcome.timed_out:
        raise EnvironmentFailure(f"uv {arguments[0]} took over {TIMEOUT} s")
    if outcome.code and "No space left on device" in outcome.stderr:
        raise EnvironmentFailure("the disk is full", fix="make room, or set TMPDIR to a folder that has more")
    return outcome


def create_venv(scratch: Path, interpreter: Path, folder: Path) -> None:
    """Make a venv with no packages. Nothing in the folder is deleted. Raises EnvironmentFailure."""
    outcome = run_uv(scratch, "venv", "--no-project", "--allow-existing", "--python", interpreter, folder)
    if outcome.code:
        raise EnvironmentFailure(f"cannot make a venv with {interpreter}:\n{outcome.tail()}")
