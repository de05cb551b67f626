"""Deleting from a venv only what an installer or a venv tool is known to have written there."""

from __future__ import annotations

import base64
import contextlib
import glob
import itertools
import os
import re
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from updater.commands.venv.folder import InstalledPackage, VenvFolder
from updater.commands.venv.wheel_files import PlannedWheel
from updater.system.digests import file_sha256
from updater.system.paths import real_path

SAVED_FOLDER = "updater-saved"
"""Where a file goes that must make way, and that someone may have edited."""

_INTERPRETER = re.compile(r"(python|\U0001d70bthon)[0-9.]*t?|pythonw?\.exe")


class Remover:
    """Removes packages and the venv's own files. No symbolic link is followed out of the folder that it is in."""

    def __init__(self, venv: VenvFolder) -> None:
        self.saved: list[str] = []
        """The paths, in the venv, of the files that went to SAVED_FOLDER."""
        self._venv = venv
        self._roots = [venv.path, *venv.site_folders()]
        self._real_path = cache(real_path)

    def files_in_the_way(self, wheels: Iterable[PlannedWheel], leaving: Collection[InstalledPackage]) -> Iterator[Path]:
        """Yield what these wheels would overwrite, apart from equal files and those of packages that are leaving."""
        owned = {file for package in leaving for file in package.files()}
        for wheel in wheels:
            for file, crc in wheel.files.items():
                if self._real_path(file.parent) != file.parent:
                    yield next(folder for folder in file.parents if folder.is_symlink())
                elif self._is_interpreter(file) or (
                    file not in owned and os.path.lexists(file) and not _has_crc(file, crc)
                ):
                    yield file

    def uninstall(self, package: InstalledPackage, *, is_unchanged: bool) -> None:
        """Remove the files of a package's RECORD. Unless it `is_unchanged`, an edited file is saved."""
        folders = set()
        # The .dist-info goes last, so that an interrupted run can be finished.
        for file, recorded_hash in sorted(package.hashes().items(), key=lambda item: package.info in item[0].parents):
            if not self._is_in_venv(file) or not (file.is_symlink() or file.is_file()):
                continue
            if is_unchanged or file.is_symlink() or _has_recorded_hash(file, recorded_hash):
                file.unlink()
            else:
                self._save(file)
            _remove_bytecode(file)
            folders.add(file.parent)
        if package.info.is_dir() and not package.info.is_symlink():
            shutil.rmtree(package.info)
        for folder in sorted(folders, reverse=True):
            self._remove_if_empty(folder)

    def remove_interpreter(self) -> None:
        """Make room for the files of a new venv. People edit some of those, such as `activate`."""
        unchanged = self._venv.unchanged_own_files()
        for file in self._venv.own_files():
            if file in unchanged or file.is_symlink():
                file.unlink()
            else:
                self._save(file)
        for file in list(filter(self._is_interpreter, self._venv.interpreter.parent.glob("*"))):
            file.unlink()

    def _is_interpreter(self, file: Path) -> bool:
        return file.parent == self._venv.interpreter.parent and bool(_INTERPRETER.fullmatch(file.name))

    def _is_in_venv(self, file: Path) -> bool:
        return any(map(file.is_relative_to, self._roots)) and self._real_path(file.parent) == file.parent

    def _save(self, file: Path) -> None:
        path = next(file.relative_to(root) for root in self._roots if file.is_relative_to(root))
        first = self._venv.path / SAVED_FOLDER / path
        choices = itertools.chain([first], (first.with_name(f"{first.name}.{number}") for number in itertools.count(1)))
        copy = next(choice for choice in choices if not os.path.lexists(choice))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, copy)
        self.saved.append(path.as_posix())

    def _remove_if_empty(self, folder: Path) -> None:
        """An empty folder in site-packages could still be imported."""
        with contextlib.suppress(OSError):
            (folder / "__pycache__").rmdir()
        with contextlib.suppress(OSError):
            while folder not in self._roots:
                folder.rmdir()
                folder = folder.parent


def _remove_bytecode(file: Path) -> None:
    folder = file.parent / "__pycache__"
    if file.suffix == ".py" and folder.is_dir() and not folder.is_symlink():
        for bytecode in folder.glob(f"{glob.escape(file.stem)}.*.pyc"):
            bytecode.unlink()


def _has_crc(file: Path, crc: int) -> bool:
    return file.is_file() and not file.is_symlink() and zlib.crc32(file.read_bytes()) == crc


def _has_recorded_hash(file: Path, recorded: str) -> bool:
    """RECORD has no hash for itself, nor for the files of an install that was interrupted."""
    if not recorded:
        return True
    digest = base64.urlsafe_b64encode(bytes.fromhex(file_sha256(file))).decode()
    return recorded.rstrip("=") == f"sha256={digest.rstrip('=')}"
