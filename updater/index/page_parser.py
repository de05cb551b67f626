"""Parsing an answer of the simple repository API, in JSON (PEP 691) or HTML (PEP 503)."""

from __future__ import annotations

import codecs
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from updater.index.entries import Entry, name_prefix
from updater.model.filenames import name_and_version, source_stem
from updater.system.secrets import MASK, USERINFO, without_credentials

_ESCAPED_SIGN = re.compile(rb"\\u00(3f|3F|40)")
_MAY_BE_CUT_SHORT = "it may be cut short: it has neither a Content-Length nor an end tag"


class ParsedPage(NamedTuple):
    """What a page says, in either form."""

    entries: list[Entry]
    base_href: str
    """What the links are relative to, itself relative to the URL of the page."""
    status: str
    status_reason: str


class _JsonPage(msgspec.Struct, rename="kebab"):
    files: list[Entry]
    meta: dict[str, Any] = msgspec.field(default_factory=dict)
    project_status: Any = None


def parse_page(body: bytes, name: str | None, *, length_was_checked: bool) -> ParsedPage:
    """Parse the page of the package `name`, or with None a flat page of any packages.

    Raises ValueError unless it is a whole page, since a short list would lock an older version.
    `length_was_checked` says that HTTP would have noticed if the body had been cut short.
    """
    body = body.removeprefix(codecs.BOM_UTF8)
    if body[:64].lstrip().startswith(b"{"):
        return _parse_json(body)
    return _parse_html(body, name, length_was_checked)


def may_have_secrets(body: bytes) -> bool:
    """Return whether a page may have a query or a login anywhere. Nearly all pages in JSON can be seen to have none."""
    is_json = body.startswith(b"{")
    # JSON may escape either character.
    return not is_json or b"?" in body or b"@" in body or (b"\\" in body and _ESCAPED_SIGN.search(body) is not None)


def without_secrets(page: ParsedPage) -> ParsedPage:
    """Return a page with the query and the login of each link left out. If no link has either, return it as it is."""
    urls = " ".join([page.base_href, *[entry.url for entry in page.entries]])
    if "?" not in urls and not ("@" in urls and USERINFO.search(urls)):
        return page
    entries = [msgspec.structs.replace(entry, url=_masked(entry.url)) for entry in page.entries]
    return page._replace(entries=entries, base_href=_masked(page.base_href))


def render_entries(entries: list[Entry]) -> bytes:
    """Return a page in JSON that has only these entries, with only the fields that are used."""
    return msgspec.json.encode({"files": entries})


def _masked(url: str) -> str:
    address, separator, _ = without_credentials(url).partition("?")
    return f"{address}?{MASK}" if separator else address


def _parse_json(body: bytes) -> ParsedPage:
    try:
        page = msgspec.json.decode(body, type=_JsonPage)
    except msgspec.ValidationError as error:
        raise ValueError(f"it does not follow the simple repository API: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ValueError("its JSON is cut short or damaged") from None
    _check_api_version(str(page.meta.get("api-version", "1.0")))
    status = page.project_status if isinstance(page.project_status, dict) else {}
    return ParsedPage(page.files, "", str(status.get("status") or ""), str(status.get("reason") or ""))


def _parse_html(body: bytes, name: str | None, length_was_checked: bool) -> ParsedPage:
    from updater.index.html_page import HtmlPage, anchor_entry

    page = HtmlPage(body)
    if page.is_cut_short(length_was_checked=length_was_checked):
        raise ValueError("its HTML is cut short" if length_was_checked else _MAY_BE_CUT_SHORT)
    _check_api_version(page.meta.get("pypi:repository-version") or "1.0")

    entries = list(map(anchor_entry, page.anchors))
    has_files = any(_is_distribution(entry.filename, name) for entry in entries)
    if not has_files and not (name and page.is_page_of(name)):
        raise ValueError("it lists no files, and may be a login or outage page")
    status, reason = page.meta.get("pypi:project-status", ""), page.meta.get("pypi:project-status-reason", "")
    return ParsedPage(entries, urlsplit(page.base_href).geturl(), status, reason)


def _check_api_version(version: str) -> None:
    # PEP 629: a new major version is incompatible.
    if version.partition(".")[0].strip() != "1":
        raise ValueError(f"it has API version {version[:10]}, and only 1.x is known")


def _is_distribution(filename: str, name: str | None) -> bool:
    """Whether a file is a release of some package. One of `name` counts even in a format that nothing installs."""
    if name_and_version(filename):
        return True
    is_archive = filename.endswith((".whl", ".egg", ".exe", ".msi", ".rpm")) or source_stem(filename)
    return bool(name and is_archive and name_prefix(name).match(filename))
