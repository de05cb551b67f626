"""Reading parts of a wheel with HTTP range requests, so that a large wheel need not be downloaded."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import IO, NamedTuple, cast

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS
from updater.model.values import dataclass
from updater.system.http import UNENCODED, HttpClient, HttpError, Response

# A wheel's directory and .dist-info are at its end, so for most wheels one request brings both.
_FIRST_RANGE_SIZE = 32 * 2**10
_MAX_RANGE_SIZE = 64 * 2**20
_RANGES_UNSUPPORTED = (400, 403, 405, 416, 501)


class _Range(NamedTuple):
    start: int
    data: bytes
    file_size: int


class _NoRanges(Exception):
    """The server did not answer with the range that was asked for."""


@dataclass(frozen=True, kw_only=True)
class RemoteWheel:
    """A wheel on a server."""

    http: HttpClient
    url: str
    written_url: str
    size: int
    """0 if it is not known."""
    on_whole_file: Callable[[Response], object] | None = None
    """Gets the response of a server that ignores the range, so that the file need not be requested again."""

    def read(self, extract: Callable[[IO[bytes]], bytes]) -> bytes | None:
        """Return what `extract` takes from the wheel, or None if that cannot be done with ranges."""
        # Some servers refuse a range that counts from the end, so one is sent only if the size is unknown.
        tail = f"{max(0, self.size - _FIRST_RANGE_SIZE)}-{self.size - 1}" if self.size else f"-{_FIRST_RANGE_SIZE}"
        try:
            return extract(cast(IO[bytes], _RemoteFile(self._fetch, self._fetch(tail))))
        except HttpError as error:
            if error.status in _RANGES_UNSUPPORTED:
                return None
            raise
        except (_NoRanges, *DAMAGED_ARCHIVE_ERRORS):
            return None

    def _fetch(self, byte_range: str) -> _Range:
        headers = {**UNENCODED, "Range": f"bytes={byte_range}"}
        return self.http.stream(self.url, self._read_range, headers=headers, written_url=self.written_url)

    def _read_range(self, response: Response) -> _Range:
        if response.status == 200 and self.on_whole_file:
            self.on_whole_file(response)
        content_range = re.fullmatch(
            r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18})", response.headers.get("Content-Range", "")
        )
        if response.status != 206 or not content_range:
            raise _NoRanges
        first, last, file_size = map(int, content_range.groups())
        data = response.read(_MAX_RANGE_SIZE)
        if len(data) != last - first + 1:
            raise _NoRanges
        return _Range(first, data, file_size)


class _RemoteFile(io.RawIOBase):
    """Fetches what is read, and keeps it."""

    def __init__(self, fetch: Callable[[str], _Range], tail: _Range) -> None:
        self._fetch = fetch
        self._ranges = [tail]
        self._size = tail.file_size
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("an offset is before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._position + size, self._size)
        data = self._slice(self._position, end) if self._position < end else b""
        self._position += len(data)
        return data

    def _slice(self, start: int, end: int) -> bytes:
        for known in self._ranges:
            if known.start <= start and end <= known.start + len(known.data):
                return known.data[start - known.start : end - known.start]

        tail = self._ranges[0]
        if start < tail.start < end:
            # This is a long directory. Before it come RECORD, which is shorter, and then METADATA.
            first = max(0, start - (end - start))
            known = self._fetch_exactly(first, tail.start)
            self._ranges[0] = known._replace(data=known.data + tail.data)
            return self._ranges[0].data[start - first : end - first]
        known = self._fetch_exactly(start, min(max(end, start + _FIRST_RANGE_SIZE), self._size))
        self._ranges.append(known)
        return known.data[: end - start]

    def _fetch_exactly(self, start: int, end: int) -> _Range:
        known = self._fetch(f"{start}-{end - 1}")
        if (known.start, len(known.data), known.file_size) != (start, end - start, self._size):
            raise _NoRanges
        return known
