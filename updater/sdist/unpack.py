"""Unpacking a source archive safely."""

from __future__ import annotations

import os
import tarfile
import zipfile
from pathlib import Path
from typing import IO

from updater.index.distributions import (
    DAMAGED_ARCHIVE_ERRORS,
    MAX_UNPACKED_SIZE,
    is_macos_clutter,
    tar_members,
    zip_members,
)
from updater.sdist.errors import BuildError


def unpack_project(file: IO[bytes], filename: str, subdirectory: str, folder: Path) -> Path:
    """Unpack an archive into a folder, and return the folder of its project. Raises BuildError."""
    file.seek(0)
    folder.mkdir()
    try:
        if filename.endswith(".zip"):
            _unpack_zip(file, folder)
        else:
            _unpack_tar(file, folder)
    except (*DAMAGED_ARCHIVE_ERRORS, KeyError, OverflowError) as error:
        # tarfile raises the last two for a hard link to nothing, and for a time that the system cannot store.
        reason = getattr(error, "strerror", None) or str(error)
        raise BuildError(f"it cannot be unpacked: {reason.replace(str(folder), '')}") from None

    entries = [entry for entry in folder.iterdir() if not is_macos_clutter(entry.name)]
    root = entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
    return project_folder(root, subdirectory, inside=folder)


def project_folder(root: Path, subdirectory: str, *, inside: Path) -> Path:
    """Return the folder of the project in an unpacked archive or a checkout. Raises BuildError."""
    project = (root / subdirectory.replace("\0", "")).resolve()
    is_folder = os.path.isdir(project)  # noqa: PTH112 - Path.is_dir raises for a name that is too long
    if not is_folder or not project.is_relative_to(inside.resolve()):
        raise BuildError(f"it has no subdirectory {subdirectory}")
    if not (project / "pyproject.toml").is_file() and not (project / "setup.py").is_file():
        place = f"its subdirectory {subdirectory}" if subdirectory else "it"
        raise BuildError(f"{place} has neither pyproject.toml nor setup.py")
    return project


def _unpack_zip(file: IO[bytes], folder: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = zip_members(archive)
        if sum(member.file_size for member in members) > MAX_UNPACKED_SIZE:
            raise ValueError(f"it is over the limit of {MAX_UNPACKED_SIZE >> 30} GiB")
        for member in members:
            path = Path(archive.extract(member, folder))
            # zipfile drops permissions, and a build may run a script such as `configure`.
            if (member.external_attr >> 16) & 0o111 and path.is_file():
                path.chmod(0o755)


def _unpack_tar(file: IO[bytes], folder: Path) -> None:
    # PEP 721
    if not hasattr(tarfile, "data_filter"):
        raise ValueError("doing that safely needs Python 3.10.12, 3.11.4 or later")
    with tarfile.open(fileobj=file) as archive:
        archive.extractall(folder, tar_members(archive), filter="data")
