"""A folder that is or will be a venv: what is installed in it, and whether that is what we installed."""

from __future__ import annotations

import contextlib
import csv
import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.builds import BuildTool
from updater.model.errors import UsageError
from updater.model.target import Python
from updater.system import process
from updater.system.digests import file_sha256
from updater.system.interpreters import venv_python

_CONFIG = "pyvenv.cfg"
_RECEIPT = "updater-venv.json"
# What making a venv writes, beside pyvenv.cfg and the interpreter. The scripts are in the interpreter's folder.
_OWN_FILES = ".gitignore", "CACHEDIR.TAG"
_OWN_SCRIPTS = (
    *("activate", "activate.bat", "activate.csh", "activate.fish", "activate.nu", "activate.ps1", "activate.xsh"),
    *("activate_this.py", "deactivate.bat", "pydoc.bat"),
)
_PROBE = """\
import sys, sysconfig
free_threaded = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print(sys.implementation.name, "%d.%d.%d" % sys.version_info[:3] + free_threaded)
"""
_PROBE_TIMEOUT = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InstalledPackage:
    """A package in a venv's site-packages, whoever installed it."""

    name: str
    version: str
    info: Path
    """Its .dist-info folder, or the .egg-info or .egg-link of an old installer."""

    def hashes(self) -> dict[Path, str]:
        """Return the files that its RECORD lists, each with its hash if it has one."""
        try:
            with (self.info / "RECORD").open(encoding="utf-8", newline="") as record:
                rows = [[*row, ""] for row in csv.reader(record) if row]
        except (OSError, ValueError, csv.Error):
            return {}
        # Python rewrites bytecode.
        return {
            Path(os.path.normpath(self.info.parent / row[0])): "" if row[0].endswith(".pyc") else row[1] for row in rows
        }

    def files(self) -> list[Path]:
        """Return the files that its RECORD lists, but for bytecode in `__pycache__`."""
        return [file for file in self.hashes() if file.parent.name != "__pycache__"]

    def fingerprint(self) -> str:
        """Return a value that changes when one of its files is written or deleted. No file but RECORD is read."""
        facts: list[object] = []
        for file in self.files():
            try:
                status = file.stat()
                facts.append((str(file), status.st_size, status.st_mtime_ns))
            except (OSError, ValueError):
                facts.append(None)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


class Origin(NamedTuple):
    """What an installed package came from."""

    source: str
    """The sha256 of its wheel, or all that was built into one."""
    tools: tuple[BuildTool, ...] = ()


class VenvFolder:
    """The folder that the user named. Raises UsageError unless it is a venv, is empty or does not exist."""

    def __init__(self, path: Path) -> None:
        self._as_typed = path
        self.path = Path(os.path.realpath(path))
        self.interpreter = venv_python(self.path)
        self._settings = _read_settings(self.path / _CONFIG)
        # PEP 405: a venv is a folder whose pyvenv.cfg has this key.
        self.is_venv = "home" in self._settings
        if not self.is_venv and self.path.exists() and not self._is_empty():
            raise UsageError(f"{path} exists and is not a venv", fix="name a new or empty folder")

    def _is_empty(self) -> bool:
        """A disk that was full at the first write leaves an empty pyvenv.cfg."""
        if not self.path.is_dir():
            return False
        return all(entry.name == _CONFIG and not entry.lstat().st_size for entry in self.path.iterdir())

    def python(self) -> Python | None:
        """Return the venv's Python, or None if it has no CPython that works."""
        if not self.is_venv or not os.access(self.interpreter, os.X_OK):
            return None
        # -S keeps the .pth files of installed packages from running.
        command = [str(self.interpreter), "-I", "-S", "-c", _PROBE]
        outcome = process.run(command, env=process.clean_environment(), timeout=_PROBE_TIMEOUT)
        try:
            return Python.parse(outcome.stdout.removeprefix("cpython "))
        except ValueError:
            log.debug("%s is not a working CPython: %s", self.interpreter, outcome.tail())
            return None

    def reason_to_recreate(self) -> str | None:
        """Return why adding and removing packages would not be enough, if so."""
        if self._settings.get("include-system-site-packages", "").lower() == "true":
            return "it sees the system's packages"
        if self._read_receipt().get("path", str(self.path)) != str(self.path):
            return "it was moved, and its scripts name the old path"
        return None

    def site_folders(self) -> list[Path]:
        """Return the real path of site-packages. There is one for each Python that the venv has had."""
        sites = [*self.path.glob("lib*/*/site-packages"), *self.path.glob("Lib/site-packages")]
        return sorted({site.resolve() for site in sites})

    def packages(self) -> list[InstalledPackage]:
        """Return what is installed. A damaged venv may have a name twice."""
        packages = []
        for site in self.site_folders():
            for entry in sorted(site.iterdir()):
                if entry.suffix in (".dist-info", ".egg-info", ".egg-link"):
                    packages.append(_package_at(entry))
        return packages

    def unchanged_packages(self) -> dict[InstalledPackage, Origin]:
        """Return the packages that are as we installed them, each with what it came from."""
        receipts = self._receipt_table("packages")
        unchanged = {}
        for package in self.packages():
            receipt = receipts.get(package.name)
            if isinstance(receipt, dict) and receipt.get("files") == package.fingerprint():
                with contextlib.suppress(TypeError, ValueError):
                    tools = [BuildTool(name, Version(text), pinned) for name, text, pinned in receipt.get("tools", ())]
                    unchanged[package] = Origin(str(receipt.get("sha256")), tuple(tools))
        return unchanged

    def own_files(self) -> list[Path]:
        """Return those of the files that making a venv writes which are there now."""
        files = [self.path / name for name in _OWN_FILES] + [self.interpreter.with_name(name) for name in _OWN_SCRIPTS]
        return [file for file in files if file.is_symlink() or file.is_file()]

    def unchanged_own_files(self) -> list[Path]:
        """Return those of `own_files` that are as we wrote them."""
        hashes = self._receipt_table("own")
        return [file for file in self.own_files() if file.is_file() and hashes.get(file.name) == file_sha256(file)]

    def write_receipt(self, origins: Mapping[str, Origin], *, is_new: bool = False) -> None:
        """Record that the installed packages have these origins, and the files of a new venv."""
        packages = {
            package.name: {
                "sha256": origin.source,
                "tools": [list(map(str, tool)) for tool in origin.tools],
                "files": package.fingerprint(),
            }
            for package in self.packages()
            if (origin := origins.get(package.name))
        }
        own = {file.name: file_sha256(file) for file in self.own_files()} if is_new else self._receipt_table("own")
        text = json.dumps({"path": str(self.path), "packages": packages, "own": own}, indent=2)
        _replace(self.path / _RECEIPT, f"{text}\n".encode())

    def mark_as_venv(self, interpreter: Path) -> None:
        """Make the folder count as a venv of this interpreter, so that an interrupted run can be finished."""
        self.path.mkdir(parents=True, exist_ok=True)
        _replace(self.path / _CONFIG, os.fsencode(f"home = {interpreter.parent}\n"))

    def _receipt_table(self, key: str) -> dict[str, object]:
        table = self._read_receipt().get(key)
        return table if isinstance(table, dict) else {}

    def _read_receipt(self) -> dict[str, object]:
        """A receipt that is missing or damaged only costs a reinstall."""
        try:
            receipt = json.loads((self.path / _RECEIPT).read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        return receipt if isinstance(receipt, dict) else {}


def _read_settings(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    settings = {}
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        key, equals, value = line.partition("=")
        if equals:
            settings[key.strip().lower()] = value.strip()
    return settings


def _package_at(info: Path) -> InstalledPackage:
    """The name is NAME-VERSION with no dash in either. An .egg-link has only the name, which may have dashes."""
    if info.suffix == ".egg-link":
        return InstalledPackage(canonicalize_name(info.stem), "", info)
    name, _, rest = info.stem.partition("-")
    return InstalledPackage(canonicalize_name(name), rest.partition("-")[0], info)


def _replace(file: Path, content: bytes) -> None:
    """Unlike a plain write, this does not go through a symbolic link, and a full disk leaves the old content."""
    partial = file.with_name(f".{file.name}.updater-new")
    try:
        partial.write_bytes(content)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
