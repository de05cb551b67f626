"""Fetching project pages. Each is read once in a run, and revalidated with its ETag in the next."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import NamedTuple

from updater.index.addresses import Forwarded, RedirectRule, written_url
from updater.index.cache import Cache
from updater.index.file_list import FileList
from updater.index.machine_settings import refuse_other_indexes
from updater.index.page_parser import page_without_secrets, parse_page
from updater.index.pages import ProjectPage
from updater.project.config.indexes import Index, mirror_of_default_index
from updater.project.config.sets import LockSet
from updater.system.http import LOGIN_FIX, HttpClient, HttpError, Reply, shown_url
from updater.system.secrets import without_credentials, without_query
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

    def __init__(self, root: Path, http: HttpClient, cache: Cache) -> None:
        self._root = root
        self._http = http
        self._cache = cache
        self._pages: ComputeOnce[ProjectPage] = ComputeOnce()
        self._machine_settings: ComputeOnce[None] = ComputeOnce()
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
        where = _describe(index, url)
        rule = RedirectRule(name, url, lock_set)
        log.info("reading the index: %s", name)
        try:
            files = self._flat_pages.get(index.name, lambda: self._fetch(url, index, None, rule))
        except Forwarded as forwarded:
            return _forwarded_page(name, index, where, forwarded.url)
        versions, file_kinds = files.releases(name, index)
        return ProjectPage(versions, file_kinds, list(versions), where, found=bool(versions), index_name=index.name)

    def _read_project(self, name: str, index: Index, lock_set: LockSet | None) -> ProjectPage:
        if not index.is_chosen and not mirror_of_default_index():
            self._machine_settings.get("checked", lambda: refuse_other_indexes(self._root))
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
                remedy = "publish it there" if index.name else "bind it to its own in [tool.updater.indexes]"
                fix = f"if that index lacks {name}, {remedy}; else {LOGIN_FIX}"
                reason = f"{error.reason}, which may also mean that it lacks the package"
                raise HttpError(url, reason, 403, fix, written_url(index)) from None
            if error.status not in (404, 410):
                raise
            hint = self._devpi_hint(name, index, index_url)
            return ProjectPage({}, {}, (), where, found=False, index_name=index.name, hint=hint)
        versions, file_kinds = files.releases(name, index)
        return ProjectPage(
            versions=versions,
            file_kinds=file_kinds,
            newest_first=list(versions),
            where=where,
            index_name=index.name,
            status=files.status or "active",
            status_reason=files.status_reason,
        )

    def _fetch(self, url: str, index: Index, name: str | None, rule: RedirectRule | None) -> FileList:
        written = written_url(index)

        def parse(body: bytes, final_url: str, *, has_length: bool = True) -> FileList:
            try:
                return parse_page(body, final_url, name, length_was_checked=has_length)
            except ValueError as error:
                raise HttpError(url, f"this is not a usable index page: {error}", written_url=written) from None

        cached = self._load(url, written)
        if cached and self._http.offline:
            log.debug("%s: from the cache", shown_url(url, written))
            if rule:
                rule.check(cached.final_url)
            return parse(cached.body, cached.final_url)

        headers = dict(_HEADERS)
        if cached:
            headers["If-None-Match"] = cached.etag
        reply = self._http.get(
            url, limit=MAX_PAGE_SIZE, headers=headers, written_url=written, check_redirect=rule.check if rule else None
        )
        if reply.status == 304 and cached:
            log.debug("%s: unchanged, so from the cache", shown_url(url, written))
            return parse(cached.body, reply.url)
        files = parse(reply.body, reply.url, has_length=reply.has_length)
        self._store(url, written, reply, files)
        return files

    def _load(self, url: str, written: str) -> _CachedPage | None:
        """None too if the cached page is of no use, since the index cannot be asked whether it is still current."""
        entry = self._cache.get(url, written)
        if not entry:
            return None
        end_of_line = entry.index(b"\n")
        final_url, etag = json.loads(entry[:end_of_line])
        if not etag and not self._http.offline:
            return None
        return _CachedPage(final_url or url, etag, entry[end_of_line + 1 :])

    def _store(self, url: str, written: str, reply: Reply, files: FileList) -> None:
        body, etag, final_url = reply.body, reply.headers.get("ETag", ""), reply.url
        masked = page_without_secrets(body, files)
        if masked:
            # Without its signatures, the page is of use only to a run that makes no request.
            body, etag, final_url = masked, "", files.base
        final_url = "" if final_url == url else without_query(without_credentials(final_url))
        self._cache.put(url, json.dumps([final_url, etag]).encode(), b"\n", body, written_url=written)

    def _devpi_hint(self, name: str, index: Index, index_url: str) -> str:
        """devpi serves its short address, USER/INDEX, only to the installers that it knows by name."""
        if "simple" in index_url.partition("://")[2].partition("/")[2]:
            return ""
        try:
            self._fetch(f"{index_url}+simple/{name}/", index, name, RedirectRule(name, index_url, None))
        except (HttpError, Forwarded):
            return ""
        return f"use devpi's long address, {shown_url(index_url, written_url(index))}+simple/"


def _describe(index: Index, url: str) -> str:
    title = f"the index {index.name}" if index.name else "the default index"
    return f"{title} ({shown_url(url, written_url(index))})"


def _forwarded_page(name: str, index: Index, where: str, target_url: str) -> ProjectPage:
    target = shown_url(target_url, written_url(index))
    log.debug("%s is bound to the index %s, so its redirect to %s is not followed", name, index.name, target)
    return ProjectPage(
        versions={},
        file_kinds={},
        newest_first=(),
        where=f"{where}, whose redirect to {target} leaves that index",
        found=False,
        index_name=index.name,
        hint=f"publish {name} there, or correct url in [tool.updater.indexes.{index.name}]",
    )
