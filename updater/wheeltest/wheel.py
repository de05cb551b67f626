"""A wheel on disk, and where an installer puts its members."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, DAMAGED_ARCHIVE_ERRORS, MAX_UNPACKED_SIZE, zip_members
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding

SITE = "/venv/lib/python/site-packages"
"""Stands for a venv's site-packages, and is as deep, so that `$ORIGIN/../..` leads to the same place."""


_SCHEMES = {"purelib": SITE, "platlib": SITE, "data": "/venv", "scripts": "/venv/bin"}


@dataclass(frozen=True)
class Wheel:
    path: Path
    name: str
    version: Version

    @classmethod
    def at(cls, path: Path) -> Wheel:
        """Raises ValueError where the file is not named like a wheel."""
        return cls(path, *parse_wheel_filename(path.name)[:2])

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @cached_property
    def members(self) -> list[zipfile.ZipInfo]:
        """The files. Raises Refusal for what is no archive, or is past a limit."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                members = [member for member in zip_members(archive) if not member.filename.endswith("/")]
            if sum(member.file_size for member in members) > MAX_UNPACKED_SIZE:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_SIZE >> 30} GiB")
        except ARCHIVE_FORMAT_ERRORS as error:
            raise self.unreadable(error) from None
        return members

    def unreadable(self, cause: object) -> Refusal:
        return Refusal.from_findings(
            [Finding(code=Code.BAD_ARCHIVE, summary=f"{self.path.name} cannot be read: {cause}", package=self.name)]
        )

    def read(self, name: str, limit: int) -> bytes | None:
        """None where there is no such member."""
        if not (member := next((each for each in self.members if each.filename == name), None)):
            return None
        if member.file_size > limit:
            raise self.unreadable(f"{name} is over the limit of {limit >> 20} MiB")
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(member)
        except DAMAGED_ARCHIVE_ERRORS as error:
            raise self.unreadable(error) from None

    @cached_property
    def dist_info(self) -> str:
        tops = {member.filename.partition("/")[0] for member in self.members}
        if len(found := [top for top in tops if top.endswith(".dist-info")]) != 1:
            raise self.unreadable(f"it has {len(found)} .dist-info folders, and must have one")
        return found[0]

    def placed(self) -> Iterator[tuple[str, zipfile.ZipInfo]]:
        """Each file with its absolute path in a venv at /venv."""
        for member in self.members:
            if found := re.fullmatch(r"[^/]+\.data/([^/]+)/(.+)", member.filename):
                yield f"{_SCHEMES.get(found[1], f'/venv/include/{self.name}')}/{found[2]}", member
            else:
                yield f"{SITE}/{member.filename}", member


def shown(placed: str) -> str:
    """A placed path as people know it: from site-packages, or else from the venv."""
    return placed.removeprefix(f"{SITE}/").removeprefix("/venv/")
