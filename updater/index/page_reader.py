"""Fetching project pages. Each is read once in a run, and in the next it is parsed only if it has changed."""

from __future__ import annotations

import functools
import hashlib
import logging
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin

import msgspec

from updater.index.addresses import Forwarded, RedirectRule, written_url
from updater.index.cache import Cache
from updater.index.entries import Groups
from updater.index.file_list import FileList
from updater.index.machine_settings import refuse_other_indexes
from updater.index.page_digest import MAX_PAGE_SIZE, Digest, all_groups, digest_page
from updater.index.pages import ProjectPage
from updater.project.config.indexes import Index, mirror_of_default_index
from updater.project.config.sets import LockSet
from updater.system.compression import gunzip
from updater.system.cores import has_several_cores
from updater.system.http import LOGIN_FIX, HttpClient, HttpError, Reply, shown_url
from updater.system.second_process import SecondProcess
from updater.system.secrets import contains_login, has_logins, variable_parts, without_credentials, without_query
from updater.system.threads import ComputeOnce

# Parsing is a quarter of a first lock. A large page starts a second process, which then gets all but the small ones.
_LARGE_PAGE_SIZE = 2**14
_SMALL_PAGE_SIZE = 2**11

_HEADERS = {
    "Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1",
    # Caches between here and the index must revalidate too, as they do for pip.
    "Cache-Control": "max-age=0",
}

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class _Request(NamedTuple):
    """How to ask for a page."""

    url: str
    written_url: str
    name: str | None
    """None for a flat page."""
    rule: RedirectRule | None

    @property
    def cache_key(self) -> str:
        return f"{self.name or ''} {self.url}"

    @property
    def body_key(self) -> str:
        """Few runs read a page's body, so the cache has it in an entry of its own, after its sha256."""
        return f"body of {self.cache_key}"


class _Page(NamedTuple):
    url: str
    """The URL that answered."""
    etag: str
    digest: Digest
    files: FileList

    @property
    def base(self) -> str:
        return urljoin(self.url, self.digest.base_href) if self.digest.base_href else self.url


# A cache entry has the URL that answered, unless that is the one that was asked for, then the ETag and the digest.
_ENTRY_DECODER = msgspec.json.Decoder(tuple[str, str, Digest])


class PageReader:
    """Reads the pages of indexes, from any thread."""

    def __init__(self, root: Path, http: HttpClient, cache: Cache) -> None:
        self._root = root
        self._http = http
        self._cache = cache
        self._pages: ComputeOnce[ProjectPage] = ComputeOnce()
        self._machine_settings: ComputeOnce[None] = ComputeOnce()
        self._flat_pages: ComputeOnce[_Page] = ComputeOnce()
        self._to_store: deque[Callable[[], None]] = deque()
        self._describe = functools.cache(_describe)
        self._parser = SecondProcess(digest_page.__module__)

    def close(self) -> None:
        """Put the pages into the cache, now that it is known which of their versions are used."""
        while self._to_store:
            self._to_store.popleft()()
        self._parser.close()

    def project_page(self, name: str, index: Index, lock_set: LockSet | None) -> ProjectPage:
        """Return a package's page on an index of a set."""
        read = self._read_flat if index.flat else self._read_project
        return self._pages.get((name, index.name, index.url), lambda: read(name, index, lock_set))

    def page_if_read(self, name: str, index: Index) -> ProjectPage | None:
        """Return a package's page if this run has asked for it. Makes no request."""
        if (name, index.name, index.url) not in self._pages:
            return None
        return self.project_page(name, index, None)

    def _read_flat(self, name: str, index: Index, lock_set: LockSet | None) -> ProjectPage:
        """All packages share one page. Unlike a missing project page, a missing flat page is an error."""
        url = self._http.register(written_url(index))
        where = self._describe(index, url)
        rule = RedirectRule(name, url, lock_set)
        log.info("reading the index: %s", name)
        try:
            page = self._flat_pages.get(index.name, lambda: self._read(_Request(url, written_url(index), None, rule)))
        except Forwarded as forwarded:
            return _forwarded_page(name, index, where, forwarded.url)
        return page.files.select(name).project_page(page.base, index, where)

    def _read_project(self, name: str, index: Index, lock_set: LockSet | None) -> ProjectPage:
        if not index.is_chosen and not mirror_of_default_index():
            self._machine_settings.get("checked", lambda: refuse_other_indexes(self._root))
        address, separator, query = self._http.register(written_url(index)).partition("?")
        index_url = address.rstrip("/") + "/"
        where = self._describe(index, index_url)
        # Every package that is not bound elsewhere may come from wherever the default index sends us.
        rule = RedirectRule(name, index_url, lock_set) if index.name else None
        log.info("reading the index: %s", name)
        url = f"{index_url}{name}/{separator}{query}"
        try:
            page = self._read(_Request(url, written_url(index), name, rule))
        except Forwarded as forwarded:
            return _forwarded_page(name, index, where, forwarded.url)
        except HttpError as error:
            if error.status == 403:
                # A bucket answers so for what it lacks. That is not believed, since a wrong login looks the same.
                remedy = "publish it there" if index.name else "bind it to its own in [tool.updater.indexes]"
                fix = f"if that index lacks {name}, {remedy}; else {LOGIN_FIX}"
                reason = f"{error.reason}, which may also mean that it lacks the package"
                raise HttpError(url, reason, 403, fix, written_url(index)) from None
            if error.status not in (404, 410):
                raise
            hint = self._devpi_hint(name, index, index_url)
            return ProjectPage({}, (), where, found=False, index_name=index.name, hint=hint)
        return page.files.project_page(page.base, index, where, page.digest.status, page.digest.status_reason)

    def _read(self, request: _Request) -> _Page:
        cached = self._load(request)
        if not cached:
            return self._parse(request, self._get(request))
        if self._http.offline:
            log.debug("%s: from the cache", shown_url(request.url, request.written_url))
            if request.rule:
                request.rule.check(cached.url)
            return cached

        reply = self._get(request, cached.etag)
        if not _is_unchanged(cached, reply):
            return self._parse(request, reply)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%s: unchanged, so from the cache", shown_url(request.url, request.written_url))
        self._to_store.append(lambda: self._store_used_groups(request, cached))
        return cached._replace(url=reply.url)

    def _get(self, request: _Request, etag: str = "") -> Reply:
        return self._http.get(
            request.url,
            limit=MAX_PAGE_SIZE,
            headers={**_HEADERS, "If-None-Match": etag} if etag else _HEADERS,
            written_url=request.written_url,
            check_redirect=request.rule.check if request.rule else None,
            keep_gzip=True,
        )

    def _parse(self, request: _Request, reply: Reply) -> _Page:
        body, written = reply.body, request.written_url
        try:
            # The cache can look for secrets only in what is not compressed.
            wants_copy = bool(variable_parts(written)) or (has_logins() and contains_login(gunzip(body, MAX_PAGE_SIZE)))
            work = functools.partial(
                digest_page, body, request.name, length_was_checked=reply.has_length, wants_copy=wants_copy
            )
            digest, copy = self._run(work, len(body))
        except ValueError as error:
            raise HttpError(request.url, f"this is not a usable index page: {error}", written_url=written) from None

        def page_of(etag: str, digest: Digest, body: bytes) -> _Page:
            files = FileList(digest.labels, digest.at_hand, lambda: self._parse_again(request, body))
            return _Page(reply.url, etag, digest, files)

        page = page_of(reply.headers.get("ETag", ""), digest, body)
        to_store = page
        if copy:
            # Without its signatures, the page is of use only to a run that makes no request.
            to_store = page_of("" if copy.is_masked else page.etag, copy.digest, copy.body)
        self._to_store.append(lambda: self._store(request, to_store, page.files.used))
        sha256 = to_store.digest.sha256.encode()
        self._cache.put(request.body_key, sha256, copy.body if copy else body, written_url=written)
        return page

    def _parse_again(self, request: _Request, body: bytes) -> Groups:
        return self._run(functools.partial(all_groups, body, request.name), len(body))

    def _run(self, work: Callable[[], _Result], page_size: int) -> _Result:
        if page_size >= _LARGE_PAGE_SIZE and has_several_cores():
            self._parser.start()
        return work() if page_size <= _SMALL_PAGE_SIZE else self._parser.call(work)

    def _load(self, request: _Request) -> _Page | None:
        entry = self._cache.get(request.cache_key, request.written_url)
        if not entry:
            return None
        url, etag, digest = _ENTRY_DECODER.decode(entry)
        files = FileList(digest.labels, digest.at_hand, lambda: self._load_all_groups(request, digest.sha256.encode()))
        return _Page(url or request.url, etag, digest, files)

    def _load_all_groups(self, request: _Request, sha256: bytes) -> Groups:
        """The body may be damaged, or another run may have replaced it. Then the page is fetched again."""
        entry = self._cache.get(request.body_key, request.written_url)
        if entry and entry.startswith(sha256):
            return self._parse_again(request, entry.removeprefix(sha256))
        return self._parse(request, self._get(request)).files.all_groups()

    def _store_used_groups(self, request: _Request, cached: _Page) -> None:
        if not cached.files.used <= cached.files.at_hand.keys():
            self._store(request, cached, cached.files.used.union(cached.files.at_hand))

    def _store(self, request: _Request, page: _Page, labels: set[str]) -> None:
        digest = page.digest._replace(at_hand={label: page.files.group(label) for label in sorted(labels)})
        url = "" if page.url == request.url else without_query(without_credentials(page.url))
        entry = msgspec.json.encode((url, page.etag, digest))
        self._cache.put(request.cache_key, entry, written_url=request.written_url)

    def _devpi_hint(self, name: str, index: Index, index_url: str) -> str:
        """devpi serves its short address, USER/INDEX, only to the installers that it knows by name."""
        if "simple" in index_url.partition("://")[2].partition("/")[2]:
            return ""
        try:
            rule = RedirectRule(name, index_url, None)
            self._read(_Request(f"{index_url}+simple/{name}/", written_url(index), name, rule))
        except (HttpError, Forwarded):
            return ""
        return f"use devpi's long address, {shown_url(index_url, written_url(index))}+simple/"


def _is_unchanged(cached: _Page, reply: Reply) -> bool:
    if reply.status == 304:
        return bool(cached.etag)
    return "ETag" not in reply.headers and cached.digest.sha256 == hashlib.sha256(reply.body).hexdigest()


def _describe(index: Index, url: str) -> str:
    title = f"the index {index.name}" if index.name else "the default index"
    return f"{title} ({shown_url(url, written_url(index))})"


def _forwarded_page(name: str, index: Index, where: str, target_url: str) -> ProjectPage:
    target = shown_url(target_url, written_url(index))
    log.debug("%s is bound to the index %s, so its redirect to %s is not followed", name, index.name, target)
    return ProjectPage(
        versions={},
        newest_first=(),
        where=f"{where}, whose redirect to {target} leaves that index",
        found=False,
        index_name=index.name,
        hint=f"publish {name} there, or correct url in [tool.updater.indexes.{index.name}]",
    )
