"""Making venvs and installing verified wheels in them, with uv. It gets no network and none of the user's settings."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import parse_wheel_filename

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


def install_wheels(
    scratch: Path,
    python: Path,
    wheels: Mapping[Path, str],
    *options: str | Path,
    exact: bool = False,
    group: process.ProcessGroup | None = None,
) -> process.Outcome:
    """Install wheels, given with their sha256, and no dependency of theirs. With `exact`, remove all else.

    They are installed by name from a folder of links. From a path, `pip freeze` would show it (PEP 610).
    """
    folder = Path(tempfile.mkdtemp(prefix="install-", dir=scratch))
    lines = []
    for path, sha256 in wheels.items():
        name, version, _, _ = parse_wheel_filename(path.name)
        lines.append(f"{name}=={version} --hash=sha256:{sha256}\n")
        try:
            (folder / path.name).symlink_to(path.absolute())
        except OSError:
            # On Windows a link takes a privilege.
            shutil.copyfile(path, folder / path.name)
    requirements = folder / "requirements.txt"
    requirements.write_text("".join(lines), encoding="utf-8")

    command: list[str | Path] = (
        ["sync", requirements] if exact else ["install", "--no-deps", "--requirements", requirements]
    )
    sources: list[str | Path] = ["--no-index", "--find-links", folder, "--require-hashes"]
    return run_uv(scratch, "pip", *command, *sources, "--quiet", "--python", python, *options, group=group)
