"""A folder that is or will be a venv: what is installed in it, and whether that is what we installed."""

from __future__ import annotations

import csv
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.errors import UsageError
from updater.model.target import Python
from updater.system import process
from updater.system.interpreters import venv_python

_CONFIG = "pyvenv.cfg"
_RECEIPT = "updater-venv.json"
# What venv, virtualenv and uv make, and where packages put their data. Names are in lower case.
_USUAL_ENTRIES = {
    *("bin", "etc", "include", "lib", "lib64", "man", "scripts", "share"),
    *(".ds_store", ".gitignore", ".lock", "cachedir.tag", _CONFIG, _RECEIPT),
}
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

    def files(self) -> list[Path]:
        """Return the files that its RECORD lists. Bytecode is left out, since Python rewrites that."""
        try:
            with (self.info / "RECORD").open(encoding="utf-8", newline="") as record:
                paths = [row[0] for row in csv.reader(record) if row]
        except (OSError, ValueError, csv.Error):
            return []
        return [Path(os.path.normpath(self.info.parent / path)) for path in paths if not path.endswith(".pyc")]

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


class VenvFolder:
    """The folder that the user named. Raises UsageError unless it is a venv, is empty or does not exist."""

    def __init__(self, path: Path) -> None:
        self._as_typed = path
        self.path = Path(os.path.realpath(path))
        self.interpreter = venv_python(self.path)
        self._settings = _read_settings(self.path / _CONFIG)
        # PEP 405: a venv is a folder whose pyvenv.cfg has this key.
        self.is_venv = "home" in self._settings
        if not self.is_venv and self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UsageError(f"{path} exists and is not a venv", fix="name a new or empty folder")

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
        for package in self.packages():
            if not (package.info / "RECORD").is_file():
                return f"{package.name} has no RECORD, so it cannot be uninstalled"
        return None

    def packages(self) -> list[InstalledPackage]:
        """Return what is installed. A damaged venv may have a name twice."""
        sites = [*self.path.glob("lib*/*/site-packages"), *self.path.glob("Lib/site-packages")]
        packages = []
        for site in sorted({site.resolve() for site in sites}):
            for entry in sorted(site.iterdir()):
                if entry.suffix in (".dist-info", ".egg-info", ".egg-link"):
                    packages.append(_package_at(entry))
        return packages

    def intact_packages(self, locked_hashes: Mapping[str, str]) -> set[str]:
        """Return the packages that we installed from the file with the given sha256, and that are unchanged since."""
        receipts = self._read_receipt().get("packages")
        if not isinstance(receipts, dict):
            return set()
        intact = set()
        damaged = set()
        for package in self.packages():
            sha256 = locked_hashes.get(package.name)
            if sha256 and receipts.get(package.name) == _receipt_for(package, sha256):
                intact.add(package.name)
            else:
                damaged.add(package.name)
        return intact - damaged

    def write_receipt(self, locked_hashes: Mapping[str, str]) -> None:
        """Record that the installed packages are, as of now, those of the files with these hashes."""
        receipts = {package.name: _receipt_for(package, locked_hashes[package.name]) for package in self.packages()}
        text = json.dumps({"path": str(self.path), "packages": receipts}, indent=2)
        (self.path / _RECEIPT).write_text(f"{text}\n", encoding="utf-8")

    def require_clearable(self) -> None:
        """Raise UsageError if the venv has something that neither a venv tool nor a package put there."""
        if not self.is_venv:
            return
        of_packages = {
            file.relative_to(self.path).parts[0]
            for package in self.packages()
            for file in package.files()
            if self.path in file.parents
        }
        names = {entry.name for entry in self.path.iterdir() if entry.name.lower() not in _USUAL_ENTRIES}
        others = sorted(names - of_packages)
        if others:
            raise UsageError(
                f"{self._as_typed} must be made anew, and has files that are no part of a venv: {', '.join(others)}",
                fix="move them, or name another folder",
            )

    def clear(self, interpreter: Path) -> None:
        """Empty the folder for a venv of this interpreter. It counts as a venv throughout, in case of an interrupt."""
        self.require_clearable()
        self.path.mkdir(parents=True, exist_ok=True)
        for entry in self.path.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != _CONFIG:
                entry.unlink()
        (self.path / _CONFIG).write_bytes(os.fsencode(f"home = {interpreter.parent}\n"))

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


def _receipt_for(package: InstalledPackage, sha256: str) -> dict[str, str]:
    return {"sha256": sha256, "files": package.fingerprint()}
