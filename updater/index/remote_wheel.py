"""Reading parts of a wheel with HTTP range requests, so that a large wheel need not be downloaded."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import remotezip
import requests

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS
from updater.system.http import UNENCODED, HttpClient, HttpError

# A wheel's directory and .dist-info are at its end, so for most wheels one request brings both.
_FIRST_RANGE_SIZE = 128 * 2**10
_MAX_RANGE_SIZE = 64 * 2**20
_RANGES_UNSUPPORTED = (400, 403, 405, 416, 501)


@dataclass(frozen=True, kw_only=True)
class RemoteWheel:
    """A wheel on a server. It takes the place of `remotezip.RemoteFetcher`, so that requests go through our client."""

    http: HttpClient
    url: str
    written_url: str
    size: int
    """0 if it is not known."""
    on_whole_file: Callable[[requests.Response], object] | None = None
    """Gets the response of a server that ignores the range, so that the file need not be requested again."""

    def read(self, extract: Callable[[zipfile.ZipFile], bytes]) -> bytes | None:
        """Return what `extract` takes from the wheel, or None if the server does not serve ranges."""
        try:
            with remotezip.RemoteZip(self.url, _FIRST_RANGE_SIZE, fetcher=lambda *_, **__: self) as archive:
                return extract(archive)
        except HttpError as error:
            if error.status in _RANGES_UNSUPPORTED:
                return None
            raise
        except (remotezip.RemoteZipError, *ARCHIVE_FORMAT_ERRORS):
            return None

    def fetch(self, data_range: tuple[int, int | None], stream: bool = False) -> Any:
        """Return a range of the file as a `remotezip.PartialBuffer`. A negative start counts from the end."""
        first, last = data_range
        # Some servers refuse a range that counts from the end, so one is sent only if the size is unknown.
        if first < 0 and self.size:
            first = max(0, self.size + first)
            last = self.size - 1
        headers = {**UNENCODED, "Range": remotezip.RemoteFetcher.build_range_header(first, last)}
        return self.http.stream(self.url, self._read_range, headers=headers, written_url=self.written_url)

    def _read_range(self, response: requests.Response) -> Any:
        if response.status_code == 200 and self.on_whole_file:
            self.on_whole_file(response)
        if response.status_code != 206:
            raise remotezip.RangeNotSupported
        first, last = remotezip.RemoteFetcher.parse_range_header(response.headers.get("Content-Range", ""))
        if last is None or last < first:
            raise remotezip.RangeNotSupported
        body = io.BytesIO(response.raw.read(_MAX_RANGE_SIZE))
        return remotezip.PartialBuffer(body, first, last - first + 1, False)
