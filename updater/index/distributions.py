"""Reading files out of wheels and source archives, within the limits and without unpacking them."""

from __future__ import annotations

import json
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import IO

from updater.index.metadata import MAX_METADATA_SIZE, headers_of
from updater.index.zip_member import read_only_member

MAX_MEMBERS = 200_000
MAX_UNPACKED_SIZE = 8 * 2**30
ARCHIVE_FORMAT_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    RuntimeError,
)
"""What the archive libraries raise for a file that is not in the format that its name says."""
DAMAGED_ARCHIVE_ERRORS = (*ARCHIVE_FORMAT_ERRORS, OSError)
"""These, and the failed seek that a damaged offset causes."""


def wheel_metadata(wheel: IO[bytes]) -> bytes:
    """Return the headers of a wheel's METADATA. Raises one of DAMAGED_ARCHIVE_ERRORS."""
    found = read_only_member(wheel, b".dist-info/METADATA", max_members=MAX_MEMBERS, max_size=MAX_METADATA_SIZE)
    if found is not None:
        return headers_of(found)
    archive = zipfile.ZipFile(wheel)
    pattern = re.compile(r"[^/]+\.dist-info/METADATA")
    members = [member for member in zip_members(archive) if pattern.fullmatch(member.filename)]
    if len(members) != 1:
        raise ValueError(f"it has {len(members)} METADATA files")
    with archive.open(members[0]) as file:
        return headers_of(_read_limited(file, "metadata"))


def wheel_member_list(wheel: IO[bytes]) -> bytes:
    """Return the names of a wheel's members, as a JSON array. Raises one of DAMAGED_ARCHIVE_ERRORS."""
    return json.dumps([member.filename for member in zip_members(zipfile.ZipFile(wheel))]).encode()


def source_metadata(file: IO[bytes], filename: str, subdirectory: str = "") -> bytes:
    """Return the headers of a source archive's PKG-INFO, or nothing if it has none."""
    return headers_of(source_files(file, filename, ["PKG-INFO"], subdirectory).get("PKG-INFO", b""))


def source_files(file: IO[bytes], filename: str, names: Collection[str], subdirectory: str = "") -> dict[str, bytes]:
    """Return those of the named files that the project in a source archive has. Raises DAMAGED_ARCHIVE_ERRORS."""
    paths = {posixpath.normpath(posixpath.join(subdirectory, name)): name for name in names}
    at_root: dict[str, bytes] = {}
    in_top_folder: dict[str, bytes] = {}
    top_folder = None
    has_one_top_folder = True
    for path, open_member in _regular_files(file, filename):
        first_part, _, rest = path.partition("/")
        top_folder = top_folder or first_part
        has_one_top_folder &= bool(rest) and first_part == top_folder
        is_wanted_at_root = path in paths
        is_wanted_in_top_folder = rest in paths and first_part == top_folder
        if not is_wanted_at_root and not is_wanted_in_top_folder:
            continue
        content = _read_limited(open_member(), posixpath.basename(path))
        if is_wanted_at_root:
            at_root[paths[path]] = content
        else:
            in_top_folder[paths[rest]] = content
    # As in pip, the top folder is the project's root only if it contains everything.
    return in_top_folder if has_one_top_folder else at_root


def is_macos_clutter(path: str) -> bool:
    """Return whether a path at the top of an archive is one that macOS adds beside the real content."""
    return path.startswith(("._", "__MACOSX", ".DS_Store"))


def zip_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the members of a zip file. Raises ValueError if there are too many."""
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise ValueError(f"it is over the limit of {MAX_MEMBERS} members")
    return members


def tar_members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Yield the members of a tar file. Raises ValueError once there are too many, or they are too large."""
    size = 0
    for count, member in enumerate(archive, 1):
        size += member.size
        if count > MAX_MEMBERS or size > MAX_UNPACKED_SIZE:
            raise ValueError(f"it is over the limit of {MAX_MEMBERS} members or {MAX_UNPACKED_SIZE >> 30} GiB")
        yield member


def _regular_files(file: IO[bytes], filename: str) -> Iterator[tuple[str, Callable[[], IO[bytes] | None]]]:
    """The normalized path of each file in a source archive, with a function that opens it."""
    file.seek(0)
    if filename.endswith(".zip"):
        with zipfile.ZipFile(file) as zip_file:
            for info in zip_members(zip_file):
                path = posixpath.normpath(info.filename)
                if not info.is_dir() and not is_macos_clutter(path):
                    yield path, partial(zip_file.open, info)
        return
    with tarfile.open(fileobj=file) as tar_file:
        for member in tar_members(tar_file):
            path = posixpath.normpath(member.name)
            if member.isfile() and not is_macos_clutter(path):
                yield path, partial(tar_file.extractfile, member)


def _read_limited(file: IO[bytes] | None, description: str) -> bytes:
    data = file.read(MAX_METADATA_SIZE + 1) if file else b""
    if len(data) > MAX_METADATA_SIZE:
        raise ValueError(f"its {description} is over the limit of {MAX_METADATA_SIZE >> 20} MiB")
    return data
