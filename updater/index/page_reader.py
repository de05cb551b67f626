"""Fetching project pages. Each is read once in a run, and in the next it is parsed only if it has changed."""

from __future__ import annotations

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin

import msgspec

from updater.index.addresses import Forwarded, RedirectRule, written_url
from updater.index.cache import Cache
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


class _Source(msgspec.Struct, kw_only=True):
    """Where a page came from, and how to tell that it is unchanged."""

    url: str
    """The URL that answered. In the cache, empty if that is the one that was asked for."""
    etag: str = ""
    sha256: str = ""
    """Of the body, if it had no ETag and the cache has only a clean copy of it."""


class _Page(NamedTuple):
    source: _Source
    base_href: str
    status: str
    status_reason: str
    files: FileList
    body: bytes | memoryview
    """It may be compressed."""

    @property
    def base(self) -> str:
        return urljoin(self.source.url, self.base_href) if self.base_href else self.source.url


# The first line of a cache entry has a `_Source` and the fields of a `Digest`. The body of the page follows.
_FIRST_LINE = msgspec.json.Decoder(tuple[_Source, str, str, str, list[str], dict[int, msgspec.Raw]])


class PageReader:
    """Reads the pages of indexes, from any thread."""

    def __init__(self, root: Path, http: HttpClient, cache: Cache) -> None:
        self._root = root
        self._http = http
        self._cache = cache
        self._pages: ComputeOnce[ProjectPage] = ComputeOnce()
        self._machine_settings: ComputeOnce[None] = ComputeOnce()
        self._flat_pages: ComputeOnce[_Page] = ComputeOnce()
        self._to_store: list[Callable[[], None]] = []
        self._describe = functools.cache(_describe)
        self._parser = SecondProcess(digest_page.__module__)

    def close(self) -> None:
        """Put the pages into the cache, now that it is known which of their versions are used."""
        while self._to_store:
            self._to_store.pop()()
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
            page = self._flat_pages.get(index.name, lambda: self._fetch(url, index, None, rule))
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
            page = self._fetch(url, index, name, rule)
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
        return page.files.project_page(page.base, index, where, page.status, page.status_reason)

    def _fetch(self, url: str, index: Index, name: str | None, rule: RedirectRule | None) -> _Page:
        written = written_url(index)
        key = f"{name or ''} {url}"
        cached = self._load(key, url, written, name)
        if cached and self._http.offline:
            log.debug("%s: from the cache", shown_url(url, written))
            if rule:
                rule.check(cached.source.url)
            return cached

        page, to_store = self._request(url, written, name, rule, cached)

        def store() -> None:
            known = set(cached.files.at_hand) if cached and to_store is cached else set()
            if to_store is not cached or not page.files.used <= known:
                self._store(key, url, written, to_store, page.files.used | known)

        self._to_store.append(store)
        return page

    def _request(
        self, url: str, written: str, name: str | None, rule: RedirectRule | None, cached: _Page | None
    ) -> tuple[_Page, _Page]:
        """The current page, and what to cache."""
        headers = dict(_HEADERS)
        if cached and cached.source.etag:
            headers["If-None-Match"] = cached.source.etag
        check = rule.check if rule else None
        reply = self._http.get(
            url, limit=MAX_PAGE_SIZE, headers=headers, written_url=written, check_redirect=check, keep_gzip=True
        )
        source = _Source(url=reply.url, etag=reply.headers.get("ETag", ""))
        is_not_modified = reply.status == 304 and "If-None-Match" in headers
        if cached and (is_not_modified or (not source.etag and _is_same_body(cached, reply.body))):
            if log.isEnabledFor(logging.DEBUG):
                log.debug("%s: unchanged, so from the cache", shown_url(url, written))
            return cached._replace(source=source), cached

        return self._parse(reply, url, written, name, source)

    def _parse(self, reply: Reply, url: str, written: str, name: str | None, source: _Source) -> tuple[_Page, _Page]:
        body = reply.body
        try:
            # The cache can look for secrets only in what is not compressed.
            wants_copy = bool(variable_parts(written)) or (has_logins() and contains_login(gunzip(body, MAX_PAGE_SIZE)))
            work = functools.partial(
                digest_page, body, name, length_was_checked=reply.has_length, wants_copy=wants_copy
            )
            digest, copy = self._run(work, len(body))
        except ValueError as error:
            raise HttpError(url, f"this is not a usable index page: {error}", written_url=written) from None
        page = self._page(source, digest, body, name)
        if copy is None:
            return page, page
        # Without its signatures, the page is of use only to a run that makes no request.
        copy_source = _Source(url=source.url)
        if not copy.is_masked:
            sha256 = "" if source.etag else hashlib.sha256(body).hexdigest()
            copy_source = _Source(url=source.url, etag=source.etag, sha256=sha256)
        return page, self._page(copy_source, copy.digest, copy.body, name)

    def _page(self, source: _Source, digest: Digest, body: bytes | memoryview, name: str | None) -> _Page:
        def read_all() -> list[bytes]:
            return self._run(functools.partial(all_groups, bytes(body), name), len(body))

        files = FileList(digest.labels, digest.at_hand, read_all)
        return _Page(source, digest.base_href, digest.status, digest.status_reason, files, body)

    def _run(self, work: Callable[[], _Result], page_size: int) -> _Result:
        if page_size >= _LARGE_PAGE_SIZE and has_several_cores():
            self._parser.start()
        return work() if page_size <= _SMALL_PAGE_SIZE else self._parser.call(work)

    def _load(self, key: str, url: str, written: str, name: str | None) -> _Page | None:
        entry = self._cache.get(key, written)
        if not entry:
            return None
        end_of_line = entry.index(b"\n")
        fields = _FIRST_LINE.decode(entry[:end_of_line])
        source = fields[0]
        source.url = source.url or url
        return self._page(source, Digest(*fields[1:]), memoryview(entry)[end_of_line + 1 :], name)

    def _store(self, key: str, url: str, written: str, page: _Page, positions: set[int]) -> None:
        groups = {position: page.files.group(position) for position in sorted(positions)}
        final_url = "" if page.source.url == url else without_query(without_credentials(page.source.url))
        source = msgspec.structs.replace(page.source, url=final_url)
        fields = source, page.base_href, page.status, page.status_reason, page.files.labels, groups
        # Parts of the page are copied as they are, and may have line breaks between their values.
        first_line = msgspec.json.encode(fields).replace(b"\n", b" ")
        self._cache.put(key, first_line, b"\n", bytes(page.body), written_url=written)

    def _devpi_hint(self, name: str, index: Index, index_url: str) -> str:
        """devpi serves its short address, USER/INDEX, only to the installers that it knows by name."""
        if "simple" in index_url.partition("://")[2].partition("/")[2]:
            return ""
        try:
            self._fetch(f"{index_url}+simple/{name}/", index, name, RedirectRule(name, index_url, None))
        except (HttpError, Forwarded):
            return ""
        return f"use devpi's long address, {shown_url(index_url, written_url(index))}+simple/"


def _is_same_body(cached: _Page, body: bytes) -> bool:
    if cached.source.sha256:
        return cached.source.sha256 == hashlib.sha256(body).hexdigest()
    # `==` would compare a memoryview one byte at a time.
    return len(body) == len(cached.body) and body.startswith(cached.body)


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
