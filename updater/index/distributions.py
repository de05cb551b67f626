"""Reading metadata out of wheels and source archives, without unpacking them."""

from __future__ import annotations

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import remotezip
import requests

from updater.index.metadata import MAX_METADATA_SIZE, headers_of
from updater.system.http import HttpClient, HttpError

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
"""What the archive libraries raise for bytes that are not what their name says."""
DAMAGED_ARCHIVE_ERRORS = (*ARCHIVE_FORMAT_ERRORS, OSError)
"""A damaged offset in an archive shows as a failed seek."""

# A wheel's directory and .dist-info stand at its end, so for most wheels one request brings both.
_TAIL = 128 * 2**10
_MAX_RANGE = 64 * 2**20


def wheel_metadata(archive: zipfile.ZipFile) -> bytes:
    members = zip_members(archive)
    found = [member for member in members if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename)]
    if len(found) != 1:
        raise ValueError(f"it has {len(found)} METADATA files")
    with archive.open(found[0]) as file:
        return _limited(file.read(MAX_METADATA_SIZE + 1))


def source_metadata(file: IO[bytes], filename: str) -> bytes:
    """PKG-INFO, or nothing where the archive has none."""
    return _limited(source_member(file, filename, "PKG-INFO", MAX_METADATA_SIZE + 1))


def source_member(file: IO[bytes], filename: str, name: str, size: int) -> bytes:
    """Up to `size` bytes of a file in a source archive's top folder. Nothing where there is no such file."""
    wanted = re.compile(rf"(\./)?[^/]+/{re.escape(name)}")
    if filename.endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            names = [member.filename for member in zip_members(zipped) if wanted.fullmatch(member.filename)]
            return zipped.open(names[0]).read(size) if names else b""
    with tarfile.open(fileobj=file) as archive:
        for member in tar_members(archive):
            if member.isfile() and wanted.fullmatch(member.name) and (content := archive.extractfile(member)):
                return content.read(size)
    return b""


def zip_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    if len(members := archive.infolist()) > MAX_MEMBERS:
        raise ValueError(f"it is over the limit of {MAX_MEMBERS} members")
    return members


def tar_members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    size = 0
    for count, member in enumerate(archive, 1):
        size += member.size
        if count > MAX_MEMBERS or size > MAX_UNPACKED_SIZE:
            raise ValueError(f"it is over the limit of {MAX_MEMBERS} members or {MAX_UNPACKED_SIZE >> 30} GiB")
        yield member


def _limited(data: bytes) -> bytes:
    if len(data) > MAX_METADATA_SIZE:
        raise ValueError(f"its metadata is over the limit of {MAX_METADATA_SIZE >> 20} MiB")
    return headers_of(data)


def remote_wheel_metadata(http: HttpClient, url: str, size: int) -> bytes | None:
    """Read by range requests. None where the server does not serve them well, and the wheel must be downloaded."""

    def ranged(response: requests.Response) -> tuple[IO[bytes], str]:
        if response.status_code != 206:
            raise remotezip.RangeNotSupported
        return io.BytesIO(response.raw.read(_MAX_RANGE)), response.headers.get("Content-Range", "")

    class Fetcher(remotezip.RemoteFetcher):  # type: ignore[misc]
        def get_file_size(self) -> int:
            return size

        def _request(self, kwargs: dict[str, Any]) -> tuple[IO[bytes], str]:
            return http.stream(url, ranged, headers={**kwargs["headers"], "Accept-Encoding": "identity"})

    try:
        # Some servers refuse a range that counts from the end, so one is used only where the size is unknown.
        with remotezip.RemoteZip(url, _TAIL, fetcher=Fetcher, support_suffix_range=not size) as archive:
            return wheel_metadata(archive)
    except HttpError as failure:
        if failure.status in (400, 403, 405, 416, 501):
            return None
        raise
    except (remotezip.RemoteZipError, *ARCHIVE_FORMAT_ERRORS):
        return None
