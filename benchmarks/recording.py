"""A folder that keeps the public index's pages and wheel metadata, so that each is fetched only once."""

from __future__ import annotations

import hashlib
import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import requests
from requests.adapters import HTTPAdapter, Retry

JSON_PAGE = "application/vnd.pypi.simple.v1+json"
CONNECTIONS = 8
"""How many requests the real index gets at once. The connections are reused, so DNS lookups are few."""
_BLOCK_SIZE = 2**16


class Recording:
    """The answers of a real index. A fetch that fails raises an error, and leaves nothing in the folder."""

    def __init__(self, folder: Path, index_url: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._index_url = index_url
        self._files: dict[str, dict[str, Any]] = {}
        """What the pages that were read say of each file, by its name."""
        self._session = requests.Session()
        retries = Retry(total=4, backoff_factor=0.5, status_forcelist=[429, 500, 502, 503, 504])
        for scheme in "https://", "http://":
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=CONNECTIONS, max_retries=retries))

    def page(self, project: str) -> dict[str, Any]:
        """Return a project's page, in the JSON form of the simple API."""
        url = f"{self._index_url}/{project}/"
        page = json.loads(self._kept(url, partial(self._get, url, Accept=JSON_PAGE)))
        for file in page["files"]:
            self._files[file["filename"]] = {
                "url": urljoin(url, file["url"]),
                "size": file["size"],
                "core-metadata": file.get("core-metadata"),
            }
        return page

    def metadata(self, project: str, filename: str) -> bytes:
        """Return the METADATA file of a wheel."""
        return self._kept(filename, partial(self._fetch_metadata, project, filename))

    def _fetch_metadata(self, project: str, filename: str) -> bytes:
        if filename not in self._files:
            self.page(project)
        file = self._files[filename]
        if file["core-metadata"]:
            return self._get(f"{file['url']}.metadata")
        remote = _RemoteFile(partial(self._get, file["url"]), file["size"])
        with zipfile.ZipFile(io.BufferedReader(remote, _BLOCK_SIZE)) as wheel:
            names = [name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")]
            # A vendored package has a METADATA file too, in a deeper folder.
            return wheel.read(min(names, key=lambda name: name.count("/")))

    def _get(self, url: str, **headers: str) -> bytes:
        response = self._session.get(url, headers=headers, timeout=120)
        response.raise_for_status()
        return response.content

    def _kept(self, key: str, fetch: Callable[[], bytes]) -> bytes:
        path = self._folder / hashlib.sha256(key.encode()).hexdigest()
        if not path.exists():
            content = fetch()
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as unfinished:
                unfinished.write(content)
            Path(unfinished.name).replace(path)
        return path.read_bytes()


class _RemoteFile(io.RawIOBase):
    """A file that is read with range requests."""

    def __init__(self, get: Callable[..., bytes], size: int) -> None:
        self._get = get
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        if length <= 0:
            return 0
        content = self._get(Range=f"bytes={self._position}-{self._position + length - 1}")
        if len(content) != length:
            raise OSError(f"a range request for {length} bytes got {len(content)}")
        buffer[:length] = content
        self._position += length
        return length
