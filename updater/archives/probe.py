"""Trying one URL: the whole file is downloaded and hashed, and is never kept in memory."""

from __future__ import annotations

import logging
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from updater.archives.states import GOOD, MISMATCHED, MISSING, UNREACHABLE
from updater.system.credential_helpers import CredentialHelpers
from updater.system.digests import digest_of
from updater.system.http import UNENCODED, HttpClient, HttpError, Response, save

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Probe:
    """What a URL answered."""

    url: str
    state: str
    digest: str = ""
    detail: str = ""
    """What is wrong, to follow the URL in a sentence."""
    answered: bool = True
    """False if there was not even an HTTP status."""


def bazel_client(root: Path) -> HttpClient:
    """Return a client that logs in as Bazel does in a workspace: with its credential helpers, or else netrc."""
    return HttpClient(helpers=CredentialHelpers(root))


def probe(
    http: HttpClient, url: str, expected: str, *, algorithm: str = "sha256", into: IO[bytes] | None = None
) -> Probe:
    """Download a URL, to a file if one is given, and compare its digest. With none expected, any file is good."""
    if algorithm != "sha256" and into is None:
        with tempfile.TemporaryFile() as copy:
            return probe(http, url, expected, algorithm=algorithm, into=copy)
    is_page = False
    if url.startswith("file:"):
        if not local_path(url).is_file():
            return Probe(url, MISSING, detail="is not a file")
        digest = _read(local_path(url), into)
    else:
        try:
            digest, is_page = _download(http, url, expected, into)
        except HttpError as failure:
            state = MISSING if failure.status in (404, 410) else UNREACHABLE
            return Probe(url, state, detail=failure.reason, answered=failure.status is not None)
    if into and algorithm != "sha256":
        digest = digest_of(into, algorithm)
    if expected in ("", digest):
        return Probe(url, GOOD, digest)
    remark = " (a web page)" if is_page else ""
    return Probe(url, MISMATCHED, digest, f"has {algorithm} {digest}{remark}")


def local_path(url: str) -> Path:
    """Return the path that a `file:` URL names."""
    return Path(url2pathname(urlsplit(url).path))


def _read(path: Path, into: IO[bytes] | None) -> str:
    with path.open("rb") as file:
        if into is None:
            return digest_of(file)
        into.seek(0)
        into.truncate()
        shutil.copyfileobj(file, into)
    return digest_of(into)


def _download(http: HttpClient, url: str, expected: str, into: IO[bytes] | None) -> tuple[str, bool]:
    """The sha256, and whether the server called the file HTML."""

    def progress(size: int) -> None:
        log.info("%d MiB of %s", size >> 20, url.partition("?")[0])

    def consume(response: Response) -> tuple[str, bool]:
        is_page = response.headers.get("Content-Type", "").startswith("text/html")
        return save(response, into, expected, progress), is_page

    progress(0)
    return http.stream(url, consume, headers=UNENCODED)
