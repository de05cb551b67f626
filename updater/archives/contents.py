"""Detecting an archive's type and its strip_prefix. Nothing is unpacked."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

MAX_MEMBERS = 500_000
MAX_UNPACKED = 32 * 2**30
MAX_TAR_HEADER = 2**20
MAX_ZIP_DIRECTORY = 48 * 2**20

_MAGIC = {
    b"PK": "zip",
    b"\x1f\x8b": "tar.gz",
    b"\xfd7zXZ\0": "tar.xz",
    b"BZh": "tar.bz2",
    b"\x28\xb5\x2f\xfd": "tar.zst",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"!<arch>\n": "ar",
}
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "tar": contextlib.nullcontext,
    "tar.gz": gzip.open,
    "tar.xz": lzma.open,
    "tar.bz2": bz2.open,
}


class NotAnArchive(Exception):
    """The file is damaged, or is of no type that Bazel extracts."""


class TooLarge(Exception):
    """The archive is over one of the limits above."""


@dataclass(frozen=True)
class Contents:
    """What was detected."""

    type: str
    prefix: str | None
    """The one folder that contains everything, or empty. None if the members cannot be listed."""


def inspect(file: IO[bytes]) -> Contents:
    """Return an archive's type and prefix. Raises NotAnArchive or TooLarge."""
    kind = _detect_type(file)
    if kind == "ar":
        return Contents(kind, "")
    if kind != "zip" and kind not in _DECOMPRESSORS:
        return Contents(kind, None)
    return Contents(kind, _only_folder(_members(file, kind)))


def has_folder(file: IO[bytes], folder: str) -> bool:
    """Return whether an archive has a folder. Raises NotAnArchive or TooLarge."""
    kind = _detect_type(file)
    wanted = _parts(folder)
    return kind != "ar" and any(parts[: len(wanted)] == wanted for parts, _ in _members(file, kind))


def _detect_type(file: IO[bytes]) -> str:
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    for magic, kind in _MAGIC.items():
        if start.startswith(magic):
            return kind
    if start[257:262] == b"ustar":
        return "tar"
    if not start:
        raise NotAnArchive("it is empty")
    raise NotAnArchive("it is a web page" if start.lstrip().startswith(b"<") else "it is of no known type")


def _only_folder(members: Iterable[tuple[list[str], bool]]) -> str:
    top = ""
    for parts, is_folder in members:
        # macOS adds these beside the real folder.
        if not parts or parts[0].startswith("._") or parts[0] in ("__MACOSX", ".DS_Store"):
            continue
        is_top_level_file = len(parts) == 1 and not is_folder
        if is_top_level_file or top not in ("", parts[0]):
            return ""
        top = parts[0]
    return top if top.isprintable() and top != ".." else ""


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


def _members(file: IO[bytes], kind: str) -> Iterator[tuple[list[str], bool]]:
    """The parts of each member's path, and whether it is a folder."""
    members = _zip_members(file) if kind == "zip" else _tar_members(file, kind)
    try:
        for number, (name, is_folder) in enumerate(members):
            if number == MAX_MEMBERS:
                raise TooLarge(f"it is over the limit of {MAX_MEMBERS:,} members")
            yield _parts(name), is_folder
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise NotAnArchive(f"it is a damaged {kind} ({error})") from None
    except (NotImplementedError, RecursionError) as error:
        raise NotAnArchive(f"it is a {kind} that cannot be read ({error})") from None


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, bool]]:
    bounded: Any = _Bounded(file, MAX_ZIP_DIRECTORY)
    with zipfile.ZipFile(bounded) as archive:
        for name in archive.namelist():
            yield name, name.endswith("/")


def _tar_members(file: IO[bytes], kind: str) -> Iterator[tuple[str, bool]]:
    # tarfile's own streaming mode inflates each block whole, and a block of xz can inflate to gigabytes.
    with _DECOMPRESSORS[kind](file) as plain:
        bounded: Any = _Bounded(plain, MAX_TAR_HEADER)
        with tarfile.open(fileobj=bounded, mode="r:") as archive:
            while member := archive.next():
                yield member.name, member.isdir()
                archive.members.clear()  # type: ignore[attr-defined]
                if member.offset_data + member.size > MAX_UNPACKED:
                    raise TooLarge(f"it is over the limit of {MAX_UNPACKED >> 30} GiB unpacked")


class _Bounded:
    """A file that refuses a large read: tarfile and zipfile read a header whole, whatever size it claims."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file = file
        self._limit = limit
        self.seek = file.seek
        self.tell = file.tell
        self.seekable = file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > self._limit:
            raise TooLarge(f"its list of members has a part over the limit of {self._limit >> 20} MiB")
        return self._file.read(size)
