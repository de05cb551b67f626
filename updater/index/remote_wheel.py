"""Reading parts of a wheel with HTTP range requests, so that a large wheel need not be downloaded."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from typing import Any

import remotezip
import requests

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS
from updater.system.http import UNENCODED, HttpClient, HttpError

# A wheel's directory and .dist-info are at its end, so for most wheels one request brings both.
_FIRST_RANGE_SIZE = 128 * 2**10
_MAX_RANGE_SIZE = 64 * 2**20
_RANGES_UNSUPPORTED = (400, 403, 405, 416, 501)


def read_remote_wheel(
    http: HttpClient, url: str, size: int, written_url: str, read: Callable[[zipfile.ZipFile], bytes]
) -> bytes | None:
    """Return what `read` takes from a wheel, or None if the server does not serve ranges. `size` may be 0."""
    fetcher = _RangeFetcher(http, url, size, written_url)
    try:
        with remotezip.RemoteZip(url, _FIRST_RANGE_SIZE, fetcher=lambda *_, **__: fetcher) as archive:
            return read(archive)
    except HttpError as error:
        if error.status in _RANGES_UNSUPPORTED:
            return None
        raise
    except (remotezip.RemoteZipError, *ARCHIVE_FORMAT_ERRORS):
        return None


class _RangeFetcher:
    """Takes the place of `remotezip.RemoteFetcher`, so that requests go through our client."""

    def __init__(self, http: HttpClient, url: str, size: int, written_url: str) -> None:
        self._http = http
        self._url = url
        self._size = size
        self._written_url = written_url

    def fetch(self, data_range: tuple[int, int | None], stream: bool = False) -> Any:
        first, last = data_range
        # Some servers refuse a range that counts from the end, so one is sent only if the size is unknown.
        if first < 0 and self._size:
            first = max(0, self._size + first)
            last = self._size - 1
        headers = {**UNENCODED, "Range": remotezip.RemoteFetcher.build_range_header(first, last)}
        return self._http.stream(self._url, _read_range, headers=headers, written_url=self._written_url)


def _read_range(response: requests.Response) -> Any:
    if response.status_code != 206:
        raise remotezip.RangeNotSupported
    first, last = remotezip.RemoteFetcher.parse_range_header(response.headers.get("Content-Range", ""))
    if last is None or last < first:
        raise remotezip.RangeNotSupported
    body = io.BytesIO(response.raw.read(_MAX_RANGE_SIZE))
    return remotezip.PartialBuffer(body, first, last - first + 1, False)
