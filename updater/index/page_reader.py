"""Fetching project pages. Each is read once in a run, and revalidated with its ETag in the next."""

from __future__ import annotations

import json
import logging
from typing import NamedTuple

from updater.index.addresses import Forwarded, RedirectRule, written_url
from updater.index.cache import Cache
from updater.index.file_list import FileList
from updater.index.page_parser import parse_page
from updater.index.pages import ProjectPage
from updater.project.config.indexes import Index
from updater.project.config.sets import LockSet
from updater.system.http import LOGIN_FIX, HttpClient, HttpError, Reply
from updater.system.secrets import mask_signatures, redact
from updater.system.threads import ComputeOnce

MAX_PAGE_SIZE = 128 * 2**20

_HEADERS = {
    "Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1",
    # Caches between here and the index must revalidate too, as they do for pip.
    "Cache-Control": "max-age=0",
}

log = logging.getLogger(__name__)


class _CachedPage(NamedTuple):
    final_url: str
    etag: str
    body: bytes


class PageReader:
    """Reads the pages of indexes, from any thread."""

    def __init__(self, http: HttpClient, cache: Cache) -> None:
        self._http = http
        self._cache = cache
        self._pages: ComputeOnce[ProjectPage] = ComputeOnce()
        self._flat_pages: ComputeOnce[FileList] = ComputeOnce()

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
        where = _describe(index, url.partition("?")[0])
        rule = RedirectRule(name, url, lock_set)
        log.info("reading the index: %s", name)
        try:
            files = self._flat_pages.get(index.name, lambda: self._fetch(url, index, None, rule))
        except Forwarded as forwarded:
            return _forwarded_page(name, index, where, forwarded.url)
        versions, file_kinds = files.releases(name, index)
        return ProjectPage(versions, file_kinds, where, found=bool(versions), index_name=index.name)

    def _read_project(self, name: str, index: Index, lock_set: LockSet | None) -> ProjectPage:
        address, separator, query = self._http.register(written_url(index)).partition("?")
        index_url = address.rstrip("/") + "/"
        where = _describe(index, index_url)
        # Every package that is not bound elsewhere may come from wherever the default index sends us.
        rule = RedirectRule(name, index_url, lock_set) if index.name else None
        log.info("reading the index: %s", name)
        url = f"{index_url}{name}/{separator}{query}"
        try:
            files = self._fetch(url, index, name, rule)
        except Forwarded as forwarded:
            return _forwarded_page(name, index, where, forwarded.url)
        except HttpError as error:
            if error.status == 403:
                # A bucket answers so for what it lacks. That is not believed, since a wrong login looks the same.
                fix = f"if it lacks {name}, bind that to another index in [tool.updater.indexes]; else {LOGIN_FIX}"
                raise HttpError(
                    url, f"{error.reason}, which may also mean that it lacks the package", 403, fix
                ) from None
            if error.status not in (404, 410):
                raise
            hint = self._devpi_hint(name, index, index_url)
            return ProjectPage({}, {}, where, found=False, index_name=index.name, hint=hint)
        versions, file_kinds = files.releases(name, index)
        return ProjectPage(
            versions=versions,
            file_kinds=file_kinds,
            where=where,
            index_name=index.name,
            status=files.status or "active",
            status_reason=files.status_reason,
        )

    def _fetch(self, url: str, index: Index, name: str | None, rule: RedirectRule | None) -> FileList:
        cached = self._load(url)
        if cached and self._http.offline:
            log.debug("%s: from the cache", url)
            if rule:
                rule.check(cached.final_url)
            return _parse(url, cached.body, cached.final_url, name)

        headers = dict(_HEADERS)
        if cached:
            headers["If-None-Match"] = cached.etag
        reply = self._http.get(
            url,
            limit=MAX_PAGE_SIZE,
            headers=headers,
            written_url=written_url(index),
            check_redirect=rule.check if rule else None,
        )
        if reply.status == 304 and cached:
            log.debug("%s: unchanged, so from the cache", url)
            return _parse(url, cached.body, reply.url, name)
        files = _parse(url, reply.body, reply.url, name, length_was_checked=_has_length(reply))
        self._store(url, reply)
        return files

    def _load(self, url: str) -> _CachedPage | None:
        """None too if the cached page is of no use, since the index cannot be asked whether it is still current."""
        entry = self._cache.get(url)
        if not entry:
            return None
        end_of_line = entry.index(b"\n")
        final_url, etag = json.loads(entry[:end_of_line])
        if not etag and not self._http.offline:
            return None
        return _CachedPage(final_url or url, etag, entry[end_of_line + 1 :])

    def _store(self, url: str, reply: Reply) -> None:
        etag = reply.headers.get("ETag", "")
        body = reply.body
        if b"?" in body:
            body = mask_signatures(body.decode("latin-1")).encode("latin-1")
        if body != reply.body:
            # Without its signatures, the page is of use only to a run that makes no request.
            etag = ""
        # The URL is left out if it can be, since it may contain a token.
        final_url = "" if reply.url == url else reply.url.partition("?")[0]
        self._cache.put(url, json.dumps([final_url, etag]).encode(), b"\n", body)

    def _devpi_hint(self, name: str, index: Index, index_url: str) -> str:
        """devpi serves its short address, USER/INDEX, only to the installers that it knows by name."""
        if "simple" in index_url.partition("://")[2].partition("/")[2]:
            return ""
        try:
            self._fetch(f"{index_url}+simple/{name}/", index, name, RedirectRule(name, index_url, None))
        except (HttpError, Forwarded):
            return ""
        return redact(f"use devpi's long address, {index_url}+simple/")


def _parse(url: str, body: bytes, final_url: str, name: str | None, *, length_was_checked: bool = True) -> FileList:
    try:
        return parse_page(body, final_url, name, length_was_checked=length_was_checked)
    except ValueError as error:
        raise HttpError(url, f"this is not a usable index page: {error}") from None


def _has_length(reply: Reply) -> bool:
    """Without either header the body ends when the connection does, so a broken connection goes unnoticed."""
    return "Content-Length" in reply.headers or "chunked" in reply.headers.get("Transfer-Encoding", "").lower()


def _describe(index: Index, url: str) -> str:
    title = f"the index {index.name}" if index.name else "the default index"
    return redact(f"{title} ({url})")


def _forwarded_page(name: str, index: Index, where: str, target_url: str) -> ProjectPage:
    target = redact(target_url.partition("?")[0])
    log.debug("%s is bound to the index %s, so its redirect to %s is not followed", name, index.name, target)
    return ProjectPage(
        versions={},
        file_kinds={},
        where=f"{where}, whose redirect to {target} leaves that index",
        found=False,
        index_name=index.name,
        hint=f"publish {name} there, or change url or packages in [tool.updater.indexes.{index.name}]",
    )
