"""Installing one wheel in a venv, and knowing beforehand which files that writes."""

from __future__ import annotations

import configparser
import csv
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination, WheelDestination
from installer.exceptions import InstallerError
from installer.records import InvalidRecordEntry, RecordEntry
from installer.scripts import InvalidScript, Script
from installer.sources import WheelContentElement, WheelFile
from installer.utils import Scheme, get_launcher_kind

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, zip_members
from updater.model.errors import Refusal
from updater.model.target import Python
from updater.system.interpreters import venv_python
from updater.system.paths import real_path

if TYPE_CHECKING:
    from installer.scripts import ScriptSection

_ADDED_METADATA = {"INSTALLER": b"hermetic-updater\n"}
# installer reports a bad entry point with an assertion, and a missing WHEEL or RECORD as zipfile does.
_BAD_WHEEL_ERRORS = (
    *ARCHIVE_FORMAT_ERRORS,
    *(AssertionError, KeyError, configparser.Error, InstallerError, InvalidRecordEntry, InvalidScript),
)


@dataclass(frozen=True, kw_only=True)
class PlannedWheel:
    """A wheel, and what installing it in a venv would write."""

    name: str
    path: Path
    folders: dict[str, str]
    """The folder for each kind of file, by its name in the wheel format."""
    interpreter: Path
    files: Mapping[Path, int]
    """The CRC-32 of each file."""
    members: Mapping[Path, str]
    """The member of the wheel that each file is a copy of, if it is one."""
    record: Path

    def read(self, file: Path) -> bytes:
        """Return the content of one of `members`."""
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(self.members[file])

    def install(self) -> None:
        """Write the files, over any that are there."""
        # RECORD comes first, so that the next run knows the files of an install that was interrupted.
        self.record.parent.mkdir(parents=True, exist_ok=True)
        with self.record.open("w", encoding="utf-8", newline="") as record:
            csv.writer(record).writerows([file, "", ""] for file in self.files)
        for folder in {file.parent for file in self.files}:
            folder.mkdir(parents=True, exist_ok=True)
        destination = SchemeDictionaryDestination(
            self.folders, str(self.interpreter), get_launcher_kind(), overwrite_existing=True
        )
        with zipfile.ZipFile(self.path) as archive:
            installer.install(_LenientWheel(archive), destination, _ADDED_METADATA)


def plan_wheel(name: str, path: Path, venv: Path, python: Python) -> PlannedWheel:
    """Return what a wheel would write in a venv, which need not exist yet. Raises Refusal for a broken wheel."""
    folders = _folders(name, venv, python)
    try:
        with zipfile.ZipFile(path) as archive:
            zip_members(archive)
            planner = _Planner(archive, folders, venv_python(venv))
            installer.install(_LenientWheel(archive), planner, _ADDED_METADATA)
    except _BAD_WHEEL_ERRORS as error:
        raise Refusal(f"{path.name} cannot be installed: {str(error) or 'an entry point is not valid'}") from None
    return PlannedWheel(
        name=name,
        path=path,
        folders=folders,
        interpreter=planner.interpreter,
        files=planner.files,
        members=planner.members,
        record=planner.record,
    )


def _folders(name: str, venv: Path, python: Python) -> dict[str, str]:
    """The layout of a venv, as sysconfig and pip have it."""
    versioned = f"python{python.short}{'t' if python.free_threaded else ''}"
    site_packages = venv / "Lib/site-packages" if os.name == "nt" else venv / "lib" / versioned / "site-packages"
    folders = {
        "purelib": site_packages,
        "platlib": site_packages,
        "scripts": venv_python(venv).parent,
        "headers": venv / "include/site" / versioned / name,
        "data": venv,
    }
    return {scheme: str(real_path(folder)) for scheme, folder in folders.items()}


class _LenientWheel(WheelFile):
    """Takes the wheels that pip takes."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        super().__init__(archive)
        self._top_folders = sorted({name.partition("/")[0] for name in archive.namelist() if "/" in name})

    @cached_property
    def dist_info_dir(self) -> str:
        folders = [folder for folder in self._top_folders if folder.endswith(".dist-info")]
        if len(folders) != 1:
            raise ValueError(f"it has {len(folders)} .dist-info folders")
        return folders[0]

    @cached_property
    def data_dir(self) -> str:
        """Its name may be spelled otherwise than that of the file."""
        return next((folder for folder in self._top_folders if folder.endswith(".data")), super().data_dir)

    def get_contents(self) -> Iterator[WheelContentElement]:
        for row, stream, is_executable in super().get_contents():
            if "__pycache__" not in row[0].split("/"):
                yield row, stream, is_executable or row[0].startswith(f"{self.data_dir}/scripts/")


class _Planner(WheelDestination):
    """Notes where each file would go, and writes none."""

    def __init__(self, archive: zipfile.ZipFile, folders: Mapping[str, str], interpreter: Path) -> None:
        self.interpreter = interpreter
        self.files: dict[Path, int] = {}
        self.members: dict[Path, str] = {}
        self.record = Path()
        self._archive = archive
        self._folders = folders

    def write_script(self, name: str, module: str, attr: str, section: ScriptSection) -> RecordEntry:
        filename, content = Script(name, module, attr, section).generate(str(self.interpreter), get_launcher_kind())
        self.files[self._destination(Scheme("scripts"), filename)] = zlib.crc32(content)
        return RecordEntry(filename, None, None)

    def write_file(
        self, scheme: Scheme, path: str | os.PathLike[str], stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        file = self._destination(scheme, os.fspath(path))
        if isinstance(stream, zipfile.ZipExtFile):
            self.files[file] = self._archive.getinfo(stream.name).CRC
            self.members[file] = stream.name
        else:
            self.files[file] = zlib.crc32(stream.read())
        return RecordEntry(os.fspath(path), None, None)

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        self.record = self._destination(scheme, record_file_path)
        self.files[self.record] = 0

    def _destination(self, scheme: Scheme, path: str) -> Path:
        folder = self._folders[scheme]
        file = os.path.normpath(os.path.join(folder, path))  # noqa: PTH118 - this runs for every file
        if not file.startswith(folder + os.sep):
            raise ValueError(f"{path} leads out of its folder")
        return Path(file)
