"""The index client. Each page, metadata file and hash is fetched once for the whole matrix."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import posixpath
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote, urljoin

from packaging.version import Version

from updater.index import distributions
from updater.index.cache import Cache
from updater.index.metadata import MAX_METADATA_SIZE, Metadata, headers_of, parse_metadata
from updater.index.pages import ACCEPT, MAX_PAGE_SIZE, Link, ProjectPage, page_from_links, parse_page
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.filenames import name_and_version, url_filename
from updater.model.finding import Finding
from updater.model.release import is_wheel, wheel_tags
from updater.model.target import DEFAULT_SET, Python, TargetId
from updater.project.config.indexes import Index
from updater.project.config.sets import LockSet
from updater.project.inputs.requirements_file import public_index
from updater.system.digests import digest_of
from updater.system.http import CONNECTIONS, HttpClient, HttpError
from updater.system.interpreters import current_python, find_interpreter
from updater.system.secrets import redact
from updater.system.threads import ComputeOnce, Pool

# A wheel this small comes whole in the one request that a range would take, and can be held against its hash.
_SMALL_WHEEL = 256 * 2**10
_OTHER_HASHES = {"md5", "sha1", "sha224", "sha384", "sha512"}

log = logging.getLogger(__name__)


class IndexClient:
    def __init__(self, root: Path, *, offline: bool = False) -> None:
        self.root = root
        self.http = HttpClient(offline=offline)
        self.ahead = Pool(CONNECTIONS)
        """For fetching what will probably be asked for."""
        self.warnings: list[Finding] = []
        self._pages, self._facts = Cache("pages"), Cache("metadata")
        self._urls: ComputeOnce[str] = ComputeOnce()
        self._listings: ComputeOnce[ProjectPage] = ComputeOnce()
        self._headers: ComputeOnce[bytes] = ComputeOnce()
        self._downloads: ComputeOnce[tuple[str, bytes]] = ComputeOnce()

    def close(self) -> None:
        self.ahead.close()

    def index_url(self, index: Index) -> str:
        mirror = "" if index.name else os.environ.get("UPDATER_INDEX_URL", "").strip()
        return self._register(mirror or index.url or public_index()).rstrip("/") + "/"

    def url(self, link: Link) -> str:
        return urljoin(link.base, link.href).partition("#")[0] if link.base else self._register(link.href)

    def _register(self, url: str) -> str:
        return self._urls.get(url, lambda: self.http.register(url))

    def project_page(self, name: str, index: Index) -> ProjectPage:
        return self._listings.get((name, index.name, index.url), lambda: self._fetch_listing(name, index))

    def direct_files_page(self, files: list[str], lock_set: LockSet, python: Python) -> ProjectPage:
        """Workspace paths and URLs that inputs name."""
        found: list[tuple[Version, Link]] = []
        for file in files:
            filename = url_filename(file) if "://" in file else posixpath.basename(file)
            link = Link(filename, file, tags=wheel_tags(filename) if is_wheel(filename) else "")
            parsed = name_and_version(filename) if link.tags or "://" not in file else None
            # The name of an archive such as main.zip says nothing, so its metadata must.
            if version := parsed[1] if parsed else self.metadata(link, lock_set, python).version:
                found.append((version, link._replace(name=re.sub(r"[^\w.+!-]", "_", filename, flags=re.ASCII))))
        return page_from_links(found, ", ".join(files))

    def _fetch_listing(self, name: str, index: Index) -> ProjectPage:
        url = f"{self.index_url(index)}{name}/"
        where = redact(f"the {'index ' + index.name if index.name else 'default index'} ({self.index_url(index)})")
        cached = self._pages.get(url)
        note, _, body = cached.partition(b"\n") if cached else (b'["", ""]', b"", b"")
        base, etag = json.loads(note)
        fresh = not (cached and self.http.offline)
        if fresh:
            log.info("reading the index: %s", name)
            # Caches between here and the index must ask it too, as they do for pip.
            headers = {"Accept": ACCEPT, "Cache-Control": "max-age=0", **({"If-None-Match": etag} if etag else {})}
            try:
                reply = self.http.get(url, limit=MAX_PAGE_SIZE, headers=headers)
            except HttpError as failure:
                if failure.status in (404, 410):
                    return ProjectPage({}, where, found=False)
                raise
            if fresh := reply.status != 304:
                base, etag, body = reply.url, reply.headers.get("ETag", ""), reply.body
        try:
            listing = parse_page(name, body, base, where)
        except ValueError as error:
            raise HttpError(url, f"this is not a usable index page: {error}") from None
        if fresh:
            self._pages.put(url, json.dumps([base, etag]).encode() + b"\n" + body)
        return listing

    def sha256(self, link: Link) -> str:
        """The index's word for it, or else that of the bytes."""
        return link.sha256 or self._inspect(link)[0]

    def declared_metadata(self, link: Link) -> Metadata | None:
        """What the file says of itself. No code is run, so for a source archive this may be None, or not static."""
        return parse_metadata(self._headers.get(_identity(link), lambda: self._read_headers(link)))

    def metadata(self, link: Link, lock_set: LockSet, python: Python) -> Metadata:
        declared = self.declared_metadata(link)
        if declared and (link.tags or declared.static):
            return declared
        if not link.tags:
            interpreter = find_interpreter(python)
            builder = python if interpreter else current_python()
            if not interpreter:
                summary = (
                    f"source builds were asked for their dependencies under Python {builder.short}, not the target's"
                )
                fix = "install the Python, delete the seal line of each pin, and lock again"
                where, what = (TargetId(DEFAULT_SET, python),), (link.name,)
                self.warnings.append(
                    Finding(
                        code=Code.OTHER_PYTHON,
                        summary=summary,
                        fix=fix,
                        targets=where,
                        severity="warning",
                        details=what,
                    )
                )
            key = f"built {self.sha256(link)} {builder.abi} {sys.platform}"
            headers = self._headers.get(
                key, lambda: self._cached(key, lambda: self._build(link, lock_set, interpreter))
            )
            if built := parse_metadata(headers):
                return built
        raise EnvironmentFailure(f"{link.name} has no readable metadata")

    def _build(self, link: Link, lock_set: LockSet, interpreter: Path | None) -> bytes:
        from updater.index.source_build import build_metadata

        def index_of(name: str) -> str:
            url = self.index_url(lock_set.index_for(name, lock_set.platforms[0]) if name else lock_set.index)
            login = self.http.login(url)
            return url.replace("://", f"://{':'.join(quote(part, safe='') for part in login)}@", 1) if login else url

        if self.http.offline:
            raise EnvironmentFailure(f"{link.name} must be built to learn its dependencies", fix="drop --offline")
        with self.open(link) as (file, _):
            return build_metadata(file, link.name, interpreter or Path(sys.executable), index_of)

    def _read_headers(self, link: Link) -> bytes:
        def fetch() -> bytes:
            return self._metadata_file(link) or self._by_range(link) or self._inspect(link)[1]

        if not link.base:
            return self._inspect(link)[1]
        return self._cached(link.sha256, fetch) if link.sha256 else fetch()

    def _cached(self, key: str, compute: Callable[[], bytes]) -> bytes:
        if (data := self._facts.get(key)) is None:
            self._facts.put(key, data := compute())
        return data

    def _metadata_file(self, link: Link) -> bytes | None:
        if not (link.metadata and link.tags) or self.http.offline:
            return None
        path, mark, query = self.url(link).partition("?")
        try:
            body = self.http.get(f"{path}.metadata{mark}{query}", limit=MAX_METADATA_SIZE).body
        except HttpError as failure:
            if failure.status in (403, 404):
                return None
            raise
        expected = link.metadata.get("sha256") if isinstance(link.metadata, dict) else None
        if expected and str(expected).lower() != hashlib.sha256(body).hexdigest():
            return None
        # Anything but this very release's metadata is a fault of the server, and the wheel has the truth.
        found = parse_metadata(headers := headers_of(body))
        return headers if found and (found.name, found.version) == name_and_version(link.name) else None

    def _by_range(self, link: Link) -> bytes | None:
        if not link.tags or 0 < link.size <= _SMALL_WHEEL or self.http.offline:
            return None
        return distributions.remote_wheel_metadata(self.http, self.url(link), link.size)

    def _inspect(self, link: Link) -> tuple[str, bytes]:
        """The sha256 and metadata of the whole file."""
        return self._downloads.get(_identity(link), lambda: self._download(link))

    def _download(self, link: Link) -> tuple[str, bytes]:
        # With no hash to go by, what a URL served last time is good only when there is no network.
        key = "" if link.sha256 or _is_local(link) else self.url(link)
        if key and self.http.offline and (cached := self._facts.get(key)):
            return cached[:64].decode(), cached[64:]
        with self.open(link) as (file, digest):
            try:
                if link.tags:
                    headers = distributions.wheel_metadata(zipfile.ZipFile(file))
                else:
                    headers = distributions.source_metadata(file, link.name)
            except distributions.DAMAGED_ARCHIVE_ERRORS as error:
                kind = Refusal if link.sha256 or _is_local(link) else EnvironmentFailure
                reason = str(error).partition("\n")[0] or "it is cut short"
                raise kind(f"{link.name} cannot be read: {reason}") from None
        if key:
            self._facts.put(key, digest.encode() + headers)
        return digest, headers

    @contextlib.contextmanager
    def open(self, link: Link) -> Iterator[tuple[IO[bytes], str]]:
        """The file and its sha256, after holding it against each hash that its page gives."""
        if _is_local(link):
            with (self.root / link.href).open("rb") as local:
                yield local, digest_of(local)
            return
        log.info("downloading %s", link.name)
        with tempfile.TemporaryFile() as file:
            digest = self.http.download(self.url(link), file)
            for algorithm in {"sha256"} if link.sha256 else link.hashes.keys() & _OTHER_HASHES:
                actual = digest if algorithm == "sha256" else digest_of(file, algorithm)
                if actual != (promised := str(link.hashes[algorithm]).lower()):
                    raise Refusal(f"{link.name} arrived with {algorithm} {actual}, and its index promises {promised}")
            file.seek(0)
            yield file, digest


def _is_local(link: Link) -> bool:
    return not link.base and "://" not in link.href


def _identity(link: Link) -> object:
    return link.sha256 or (link.base, link.href)
