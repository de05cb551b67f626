"""Reading the file behind a link: its content, its hash and its metadata, each by the cheapest route."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import IO, NamedTuple, TypeVar
from urllib.parse import urljoin, urlsplit

from updater.index import distributions
from updater.index.addresses import written_url
from updater.index.cache import Cache, cache_file, find_cached_file
from updater.index.metadata import MAX_METADATA_SIZE, Metadata, headers_of, parse_metadata
from updater.index.pages import Link
from updater.index.remote_wheel import RemoteWheel
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.filenames import name_and_version
from updater.model.release import is_wheel
from updater.system.digests import digest_of
from updater.system.http import UNENCODED, HttpClient, HttpError, Response, save
from updater.system.secrets import without_query
from updater.system.threads import ComputeOnce

# A wheel this small arrives whole in the one request that a range would take, and its hash can be checked.
_SMALL_WHEEL_SIZE = 64 * 2**10
_OTHER_ALGORITHMS = {"md5", "sha1", "sha224", "sha384", "sha512"}

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class _Content(NamedTuple):
    """What reading a whole file tells."""

    sha256: str
    metadata: bytes
    conditions: Mapping[str, str]
    """Request headers that make the server answer 304 for as long as the file stays the same."""


class FileReader:
    """Reads wheels and source archives, from any thread. No package's code is run."""

    def __init__(self, root: Path, new_files: Mapping[str, Path], http: HttpClient, cache: Cache) -> None:
        self._root = root
        self._new_files = new_files
        self._http = http
        self._cache = cache
        self._metadata: ComputeOnce[Metadata | None] = ComputeOnce()
        self._metadata_files: ComputeOnce[bytes | None] = ComputeOnce()
        self._contents: ComputeOnce[_Content] = ComputeOnce()

    def path_of(self, workspace_path: str) -> Path:
        """Return where a file of the workspace is, or waits to be saved."""
        return self._new_files.get(workspace_path) or self._root / workspace_path

    def url(self, link: Link) -> str:
        """Return the absolute URL of a link, with variables expanded and without a fragment or the user's login."""
        try:
            if not link.base:
                return self._http.register(link.href).partition("#")[0]
            parts = urlsplit(urljoin(link.base, link.href))
        except ValueError:
            raise EnvironmentFailure(f"the link to {link.name} is not a valid URL") from None
        # A plus is quoted as pip quotes it, since S3 would read it as a space.
        return parts._replace(path=parts.path.replace("+", "%2B"), fragment="").geturl()

    def sha256(self, link: Link) -> str:
        """Return the sha256 that the index lists, or download and hash the file."""
        return link.sha256 or self._content(link).sha256

    def metadata(self, link: Link) -> Metadata | None:
        """Return a wheel's METADATA or a source archive's PKG-INFO. None if it is missing or has no name."""
        return self._metadata.get(_identity(link), lambda: parse_metadata(self.metadata_headers(link)))

    def wheel_members(self, link: Link) -> list[str]:
        """Return the names of a wheel's members."""
        key = f"members {link.sha256} {self._origin(link)}"
        listing = self._cache.get(key) if link.sha256 else None
        if listing is None and not link.is_local:
            listing = self._from_ranges(link, distributions.wheel_member_list, keep=False)
        if listing is None:
            with self.open(link) as (file, _), _archive_errors(link):
                listing = distributions.wheel_member_list(file)
        if link.sha256:
            self._cache.put(key, listing)
        return list(json.loads(listing))

    @contextlib.contextmanager
    def open(self, link: Link, expected_sha256: str = "") -> Iterator[tuple[IO[bytes], str]]:
        """Yield the open file and its sha256, after checking it against the hashes on its page.

        `expected_sha256` is from a lock, and outranks the page: the caller compares it, and reports a mismatch.
        A cached copy is used if it has the hash that is expected, listed, or was seen earlier in the run.
        """
        if link.is_local:
            with self.path_of(link.href).open("rb") as file:
                yield file, digest_of(file)
            return
        sha256 = expected_sha256 or link.sha256
        if not sha256 and _identity(link) in self._contents:
            sha256 = self._content(link).sha256
        cached = find_cached_file(sha256) if sha256 else None
        if cached:
            log.debug("%s: from the cache", link.name)
            with cached.open("rb") as file:
                yield file, sha256
            return
        if expected_sha256:
            link = link._replace(sha256="", hashes={})
        with _scratch_file(link) as file:
            sha256 = self._request(link, lambda response: _receive(link, response, file), conditions={})
            yield file, sha256

    def metadata_headers(self, link: Link) -> bytes:
        """Return the text that `metadata` parses."""
        if not link.base:
            return self._content(link).metadata
        # The key includes the index, so that one index cannot answer for a file of another by claiming its hash.
        key = f"{link.sha256} {self._origin(link)}"
        headers = self._cache.get(key, _written_url(link)) if link.sha256 else None
        if headers is not None:
            log.debug("metadata of %s: from the cache", link.name)
            return headers
        headers = self._from_metadata_file(link)
        # Downloading a file for its hash has given its metadata too.
        was_downloaded = _identity(link) in self._contents or self._load_content(link)
        if not headers and not was_downloaded:
            headers = self._from_ranges(link, distributions.wheel_metadata, keep=True)
        headers = headers or self._content(link).metadata
        if link.sha256:
            self._cache.put(key, headers, written_url=_written_url(link))
        return headers

    def _origin(self, link: Link) -> str:
        """The address of the link's index, or its own. A variable may stand for another index in the next run."""
        return self._http.register(_written_url(link))

    def _from_metadata_file(self, link: Link) -> bytes | None:
        """PEP 658. For a source archive the file need not be the truth, so it is used for wheels only."""
        if not link.metadata or not link.tags or self._http.offline:
            return None
        listed_sha256 = str(link.metadata.get("sha256") or "").lower() if isinstance(link.metadata, dict) else ""
        # Most wheels of a release have the same metadata, and equal hashes on one page show it with no request.
        key = link.base, listed_sha256 or link.href
        headers = self._metadata_files.get(key, lambda: self._fetch_metadata_file(link, listed_sha256))
        if headers is None:
            return None
        metadata = parse_metadata(headers)
        if not metadata or (metadata.name, metadata.version) != name_and_version(link.name):
            log.debug("the metadata file of %s is not that release's, so the wheel is read", link.name)
            return None
        return headers

    def _fetch_metadata_file(self, link: Link, listed_sha256: str) -> bytes | None:
        address, separator, query = self.url(link).partition("?")
        url = f"{address}.metadata{separator}{query}"
        try:
            reply = self._http.get(url, limit=MAX_METADATA_SIZE, written_url=_written_url(link))
        except HttpError as error:
            if error.status in (403, 404):
                return None
            raise
        if listed_sha256 and listed_sha256 != hashlib.sha256(reply.body).hexdigest():
            log.debug("the metadata file of %s does not have its listed hash, so the wheel is read", link.name)
            return None
        if not listed_sha256 and not reply.has_length:
            log.debug("the metadata file of %s may be cut short, so the wheel is read", link.name)
            return None
        return headers_of(reply.body)

    def _from_ranges(self, link: Link, extract: Callable[[IO[bytes]], bytes], *, keep: bool) -> bytes | None:
        """With `keep`, a whole file that arrives in place of a range becomes the link's content."""
        if not link.tags or 0 < link.size <= _SMALL_WHEEL_SIZE or self._http.offline:
            return None

        def keep_content(response: Response) -> None:
            content = self._receive_content(link, response)
            self._contents.get(_identity(link), lambda: content)

        wheel = RemoteWheel(
            http=self._http,
            url=self.url(link),
            written_url=_written_url(link),
            size=link.size,
            on_whole_file=keep_content if keep else None,
        )
        return wheel.read(extract)

    def _content(self, link: Link) -> _Content:
        return self._contents.get(_identity(link), lambda: self._read_content(link))

    def _read_content(self, link: Link) -> _Content:
        if link.sha256 or link.is_local:
            with self.open(link) as (file, sha256):
                return _Content(sha256, _extract_metadata(link, file), {})

        # With no listed hash, only the server can say whether the URL still serves the same file.
        cached = self._load_content(link)
        if cached and self._http.offline:
            log.debug("%s: from the cache", link.name)
            return cached

        def consume(response: Response) -> _Content:
            if cached and cached.conditions and response.status == 304:
                log.debug("%s: unchanged, so from the cache", link.name)
                return cached
            return self._receive_content(link, response)

        return self._request(link, consume, cached.conditions if cached else {})

    def _receive_content(self, link: Link, response: Response) -> _Content:
        with _scratch_file(link) as file:
            sha256 = _receive(link, response, file)
            content = _Content(sha256, _extract_metadata(link, file), _conditions_for(response.headers))
        if not link.sha256:
            first_line = json.dumps([content.sha256, content.conditions]).encode()
            self._cache.put(
                self._content_key(link), first_line, b"\n", content.metadata, written_url=_written_url(link)
            )
        return content

    def _load_content(self, link: Link) -> _Content | None:
        """The content is cached only for a link with no sha256."""
        entry = None if link.sha256 else self._cache.get(self._content_key(link), _written_url(link))
        if not entry:
            return None
        first_line, _, metadata = entry.partition(b"\n")
        sha256, conditions = json.loads(first_line)
        return _Content(sha256, metadata, conditions)

    def _content_key(self, link: Link) -> str:
        # The query of a link on a page may be a signature, which is different every time.
        address = without_query(self.url(link)) if link.base else self.url(link)
        return json.dumps(["content", address, link.name, link.subdirectory, sorted(map(str, link.hashes.items()))])

    def _request(self, link: Link, consume: Callable[[Response], _Result], conditions: Mapping[str, str]) -> _Result:
        headers = {**UNENCODED, **conditions}
        return self._http.stream(self.url(link), consume, headers=headers, written_url=_written_url(link))


def _scratch_file(link: Link) -> IO[bytes]:
    return io.BytesIO() if 0 < link.size <= _SMALL_WHEEL_SIZE and link.tags else tempfile.TemporaryFile()


def _receive(link: Link, response: Response, file: IO[bytes]) -> str:
    """Save a response to a file, check it against the hashes on its page, and return its sha256."""
    log.info("downloading %s", link.name)
    sha256 = save(response, file, link.sha256)
    _check_listed_hashes(link, file, sha256)
    file.seek(0)
    # A source archive is read again to build it. Wheels are not kept: locking may hash many gigabytes of them.
    if not is_wheel(link.name):
        cache_file(file, link.name, sha256)
    return sha256


def _written_url(link: Link) -> str:
    return written_url(link.listed_by) if link.listed_by else link.href


def _identity(link: Link) -> object:
    """Equal for links to the same project in the same file."""
    return link.base, link.href, link.sha256


def _extract_metadata(link: Link, file: IO[bytes]) -> bytes:
    with _archive_errors(link):
        if link.tags:
            return distributions.wheel_metadata(file)
        return distributions.source_metadata(file, link.name, link.subdirectory)


@contextlib.contextmanager
def _archive_errors(link: Link) -> Iterator[None]:
    """Turn what the archive libraries raise into an error that names the file."""
    try:
        yield
    except distributions.DAMAGED_ARCHIVE_ERRORS as error:
        reason = str(error).partition("\n")[0] or "it is cut short"
        # With no hash to check, the cause may be the transfer and not the file.
        error_class = Refusal if link.sha256 or link.is_local else EnvironmentFailure
        raise error_class(f"{link.name} cannot be read: {reason}") from None


def _check_listed_hashes(link: Link, file: IO[bytes], sha256: str) -> None:
    if link.sha256:
        listed_hashes = {"sha256": link.sha256}
    else:
        listed_hashes = {name: str(value).lower() for name, value in link.hashes.items() if name in _OTHER_ALGORITHMS}
    for algorithm, listed in sorted(listed_hashes.items()):
        actual = sha256 if algorithm == "sha256" else digest_of(file, algorithm)
        if actual != listed:
            raise Refusal(f"hash mismatch: {link.name} has {algorithm} {actual}, but its index lists {listed}")


def _conditions_for(headers: Mapping[str, str]) -> dict[str, str]:
    """Only a strong validator (RFC 9110, 8.8) shows that every byte is the same."""
    etag = headers.get("ETag", "")
    if etag and not etag.startswith("W/"):
        return {"If-None-Match": etag}
    modified = _timestamp(headers.get("Last-Modified", ""))
    now = _timestamp(headers.get("Date", ""))
    # A file that was changed twice within one second has the same time after both changes.
    if modified and now and modified + 1 < now:
        return {"If-Modified-Since": headers["Last-Modified"]}
    return {}


def _timestamp(http_date: str) -> int | None:
    try:
        parts = parsedate_tz(http_date)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
