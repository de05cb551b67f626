"""A wheel on disk: its members, its metadata, and where an installer puts its files."""

from __future__ import annotations

import configparser
import contextlib
import errno
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.metadata import parse_email
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, MAX_UNPACKED_SIZE, zip_members
from updater.index.metadata import MAX_METADATA_SIZE, Metadata, headers_of, parse_metadata
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding
from updater.wheeltest.binaries import elf
from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.members import Content, read_content

SITE = "/venv/lib/python/site-packages"
"""Stands for a venv's site-packages, and is as deep, so that `$ORIGIN/../..` leads to the same place."""

_SCHEMES = {"purelib": SITE, "platlib": SITE, "data": "/venv", "scripts": "/venv/bin"}
# Of auditwheel and delvewheel, and of mypyc.
_HASH_IN_NAME = re.compile(r"(-[0-9a-f]{8,32})+$|^[0-9a-f]{20}(?=__mypyc)")
_DATA_MEMBER = re.compile(r"[^/]+\.data/([^/]+)/(.+)")


class EntryPoint(NamedTuple):
    """One line of entry_points.txt."""

    group: str
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} ({self.group})"

    @property
    def is_script(self) -> bool:
        """Whether an installer makes a command of it."""
        return self.group in ("console_scripts", "gui_scripts")

    @property
    def reference(self) -> str:
        """`module` or `module:attribute`, without the extras that may follow it."""
        return "".join(self.value.partition("[")[0].split())


@dataclass(frozen=True)
class Wheel:
    """A wheel file. Its properties read it once, and raise Refusal if it is damaged or over a limit."""

    path: Path
    name: str
    version: Version

    @classmethod
    def at(cls, path: Path) -> Wheel:
        """Return the wheel at a path, without opening it. Raises ValueError if it is not named like one."""
        name, version, _, _ = parse_wheel_filename(path.name)
        return cls(path, name, version)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @cached_property
    def tags(self) -> frozenset[Tag]:
        """Those of the file's name."""
        return parse_wheel_filename(self.path.name)[3]

    @contextlib.contextmanager
    def open(self) -> Iterator[zipfile.ZipFile]:
        """Open the archive. Damage that the caller runs into becomes a Refusal."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except DAMAGED_ARCHIVE_ERRORS as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                fix = "make room, or set TMPDIR to a folder that has more"
                raise EnvironmentFailure("the disk is full", fix=fix) from None
            raise self._unreadable(error) from None

    @cached_property
    def members(self) -> list[zipfile.ZipInfo]:
        """The files in the archive."""
        with self.open() as archive:
            members = [member for member in zip_members(archive) if not member.filename.endswith("/")]
        if sum(member.file_size for member in members) > MAX_UNPACKED_SIZE:
            raise self._unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED_SIZE >> 30} GiB")
        return members

    @cached_property
    def files(self) -> dict[str, zipfile.ZipInfo]:
        """The members, by their paths in a venv at /venv."""
        return {installed_path(self.name, member.filename): member for member in self.members}

    def read(self, name: str, limit: int) -> bytes | None:
        """Return a member's content, or None if there is no such member."""
        member = next((member for member in self.members if member.filename == name), None)
        if member is None:
            return None
        if member.file_size > limit:
            raise self._unreadable(f"{name} is over the limit of {limit >> 20} MiB")
        with self.open() as archive:
            return archive.read(member)

    @cached_property
    def dist_info(self) -> str:
        """The name of the .dist-info folder."""
        top_level = {member.filename.partition("/")[0] for member in self.members}
        folders = [name for name in top_level if name.endswith(".dist-info")]
        if len(folders) != 1:
            raise self._unreadable(f"it has {len(folders)} .dist-info folders, and must have one")
        return folders[0]

    def read_dist_info(self, name: str) -> bytes:
        """Return a small file of the .dist-info folder, or nothing if it is absent."""
        return self.read(f"{self.dist_info}/{name}", MAX_METADATA_SIZE) or b""

    @cached_property
    def metadata(self) -> Metadata:
        """The parsed METADATA."""
        metadata = parse_metadata(headers_of(self.read_dist_info("METADATA")))
        if metadata is None:
            summary = "METADATA is missing, or gives no Name and Version"
            raise Refusal.from_findings([Finding(code=Code.BAD_METADATA, summary=summary, package=self.name)])
        return metadata

    @cached_property
    def extras(self) -> frozenset[str]:
        """The names under Provides-Extra. pip ignores an extra that only a marker mentions."""
        fields, _ = parse_email(headers_of(self.read_dist_info("METADATA")).decode("utf-8-sig", errors="replace"))
        return frozenset(canonicalize_name(name.strip()) for name in fields.get("provides_extra", ()))

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        """The entry points of every group, parsed as their specification says."""
        # importlib.metadata drops a line that is in no section, and crashes on a comment that starts with ";".
        parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False, default_section="")
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        text = self.read_dist_info("entry_points.txt").decode("utf-8-sig", errors="replace")
        try:
            parser.read_string("\n".join(line.strip() for line in text.splitlines()), "entry_points.txt")
        except configparser.Error as error:
            summary = f"entry_points.txt cannot be read: {' '.join(error.message.split())}"
            raise Refusal.from_findings([Finding(code=Code.BAD_ENTRY_POINT, summary=summary)]) from None
        return [EntryPoint(group, name, value) for group in parser.sections() for name, value in parser.items(group)]

    @cached_property
    def libraries(self) -> list[str]:
        """The installed paths of the files that are named like shared libraries."""
        return sorted(path for path in self.files if ".so" in path and elf.library_stem(path))

    @cached_property
    def binaries(self) -> dict[str, Binary]:
        """The compiled files for any platform, by installed path. They are known by their first bytes."""
        return self.binaries_among(self.files)

    @cached_property
    def elf_binaries(self) -> dict[str, Binary]:
        """Those of Linux."""
        return {path: binary for path, binary in self.binaries.items() if binary.format == "ELF"}

    def binaries_among(self, paths: Collection[str]) -> dict[str, Binary]:
        """Return the binaries among some installed paths, and unpack no other file."""
        contents = self.contents([self.files[path] for path in paths])
        binaries = {path: contents[self.files[path]].binary for path in sorted(paths)}
        return {path: binary for path, binary in binaries.items() if binary}

    @cached_property
    def shebangs(self) -> dict[str, bytes]:
        """The first line of each file that starts with `#!`, by installed path."""
        contents = self.contents(self.members)
        return {path: contents[member].shebang for path, member in self.files.items() if contents[member].shebang}

    def contents(self, members: Collection[zipfile.ZipInfo]) -> dict[zipfile.ZipInfo, Content]:
        """Return what some members hold. Each is read once."""
        unread = [member for member in members if member not in self._contents]
        if unread:
            with self.open() as archive:
                for member in unread:
                    self._contents[member] = read_content(archive, member)
        return {member: self._contents[member] for member in members}

    @cached_property
    def _contents(self) -> dict[zipfile.ZipInfo, Content]:
        return {}

    def _unreadable(self, cause: object) -> Refusal:
        summary = f"{self.path.name} cannot be read: {cause}"
        return Refusal.from_findings([Finding(code=Code.BAD_ARCHIVE, summary=summary, package=self.name)])


def installed_path(package: str, member: str) -> str:
    """Return where a member of a package's wheel goes in a venv at /venv (PEP 427)."""
    found = _DATA_MEMBER.fullmatch(member)
    if not found:
        return f"{SITE}/{member}"
    folder = _SCHEMES.get(found[1], f"/venv/include/{package}")
    return f"{folder}/{found[2]}"


def display_path(path: str) -> str:
    """Return an installed path as people know it: from site-packages, or else from the venv."""
    return path.removeprefix(f"{SITE}/").removeprefix("/venv/")


def unversioned_path(path: str) -> str:
    """Return a binary's path without what changes between releases: the ABI, the version, and a tool's hash."""
    folder, filename = posixpath.split(path)
    return f"{folder}/{_HASH_IN_NAME.sub('', filename.partition('.')[0])}"
