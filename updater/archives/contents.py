"""What kind of archive a file is, and the folder that holds all of it. Nothing is unpacked."""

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
    pass


class TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Contents:
    type: str
    prefix: str | None
    """None where the members cannot be listed."""


def inspect(file: IO[bytes], declared_prefix: str | None = None) -> Contents:
    """With a declared prefix, the prefix found is that one if the archive has such a folder, and else empty."""
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    kind = next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), "tar")
    if kind == "tar" and start[257:262] != b"ustar":
        is_page = start.lstrip().startswith(b"<")
        raise NotAnArchive("it is a web page" if is_page else "it is of no known type" if start else "it is empty")
    if kind != "zip" and kind not in _DECOMPRESSORS:
        return Contents(kind, "" if kind == "ar" else None)
    try:
        members = _limited(_zip_members(file) if kind == "zip" else _tar_members(file, kind))
        if declared_prefix is None:
            return Contents(kind, _only_folder(members))
        wanted = _parts(declared_prefix)
        found = any(parts[: len(wanted)] == wanted for parts, _ in members)
        return Contents(kind, declared_prefix if found else "")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise NotAnArchive(f"it is a damaged {kind} ({error})") from None
    except (NotImplementedError, RecursionError) as error:
        raise NotAnArchive(f"it is a {kind} that cannot be read ({error})") from None


def _only_folder(members: Iterable[tuple[list[str], bool]]) -> str:
    top = ""
    for parts, is_folder in members:
        # macOS adds these beside the real folder.
        if not parts or parts[0].startswith("._") or parts[0] in ("__MACOSX", ".DS_Store"):
            continue
        if (len(parts) == 1 and not is_folder) or top not in ("", parts[0]):
            return ""
        top = parts[0]
    return top if top.isprintable() and top != ".." else ""


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


def _limited(members: Iterable[tuple[str, bool]]) -> Iterator[tuple[list[str], bool]]:
    for number, (name, is_folder) in enumerate(members):
        if number == MAX_MEMBERS:
            raise TooLarge(f"it is over the limit of {MAX_MEMBERS:,} members")
        yield _parts(name), is_folder


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, bool]]:
    bounded: Any = _Bounded(file, MAX_ZIP_DIRECTORY)
    with zipfile.ZipFile(bounded) as archive:
        for name in archive.namelist():
            yield name, name.endswith("/")


def _tar_members(file: IO[bytes], kind: str) -> Iterator[tuple[str, bool]]:
    # tarfile's own streaming mode inflates each block whole, and a block of xz can hold gigabytes.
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
        self._file, self._limit = file, limit
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > self._limit:
            raise TooLarge(f"its list of members has a part over the limit of {self._limit >> 20} MiB")
        return self._file.read(size)
