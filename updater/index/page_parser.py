"""Parsing an answer of the simple repository API, in JSON (PEP 691) or HTML (PEP 503)."""

from __future__ import annotations

import codecs
import json
from typing import Any
from urllib.parse import urljoin

import msgspec

from updater.index.file_list import FileList, group_files, name_prefix
from updater.model.filenames import name_and_version, source_stem
from updater.system.secrets import MASK, USERINFO, without_credentials

# A number too long for `int` is no reason to refuse a file.
_ENTRY_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:18]))
_MAY_BE_CUT_SHORT = "it may be cut short: it has neither a Content-Length nor an end tag"
# Either character may be escaped, in JSON and in HTML.
_SIGNS_OF_A_SECRET = b"?", b"@", b"\\u003f", b"\\u003F", b"\\u0040", b"&#"
_FACTS_OF_A_FILE = (
    *("filename", "hashes", "size", "upload-time"),
    *("requires-python", "yanked", "core-metadata", "dist-info-metadata"),
)


def parse_page(body: bytes, url: str, name: str | None, *, length_was_checked: bool = True) -> FileList:
    """Parse the page of the package `name`, or with None a flat page of any packages.

    Raises ValueError unless it is a whole page, since a short list would lock an older version.
    `length_was_checked` says that HTTP would have noticed if the body had been cut short.
    """
    body = body.removeprefix(codecs.BOM_UTF8)
    if body[:64].lstrip().startswith(b"{"):
        return _parse_json(body, url)
    return _parse_html(body, url, name, length_was_checked)


def page_without_secrets(body: bytes, files: FileList) -> bytes | None:
    """Return a page as JSON, with the query and the login of each link left out. None if no link has either.

    Its links are relative to `files.base`.
    """
    if not any(sign in body for sign in _SIGNS_OF_A_SECRET):
        return None
    entries = [files.entry(position) for group in files.groups.values() for position in group]
    urls = [files.base, *(str(entry["url"]) for entry in entries)]
    if not any("?" in url or USERINFO.search(url) for url in urls):
        return None
    masked = []
    for entry in entries:
        address, separator, _ = without_credentials(str(entry["url"])).partition("?")
        facts = {key: entry[key] for key in _FACTS_OF_A_FILE if key in entry}
        masked.append({**facts, "url": f"{address}?{MASK}" if separator else address})
    status = {"status": files.status, "reason": files.status_reason}
    return json.dumps({"files": masked, "project-status": status}).encode()


class _ListedFile(msgspec.Struct, rename="kebab", gc=False):
    filename: str
    url: msgspec.Raw
    requires_python: str | None = None
    yanked: Any = False


_FILE_DECODER = msgspec.json.Decoder(_ListedFile)


class _Outline(msgspec.Struct, rename="kebab"):
    files: list[_ListedFile]
    meta: dict[str, Any] = msgspec.field(default_factory=dict)
    project_status: Any = None


class _RawFiles(msgspec.Struct):
    files: list[msgspec.Raw]


def _parse_json(body: bytes, url: str) -> FileList:
    try:
        outline = msgspec.json.decode(body, type=_Outline)
        raw_files = msgspec.json.decode(body, type=_RawFiles).files
    except msgspec.ValidationError as error:
        raise ValueError(f"it does not follow the simple repository API: {error}") from None
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("its JSON is cut short or damaged") from None
    _check_api_version(str(outline.meta.get("api-version", "1.0")))

    def entry(position: int) -> dict[str, Any]:
        return dict(_ENTRY_DECODER.decode(bytes(raw_files[position]).decode(errors="replace")))

    status = outline.project_status if isinstance(outline.project_status, dict) else {}
    return FileList(
        groups=group_files([file.filename for file in outline.files]),
        listed_file=lambda position: _FILE_DECODER.decode(raw_files[position]),
        entry=entry,
        base=url,
        status=str(status.get("status") or ""),
        status_reason=str(status.get("reason") or ""),
    )


def _parse_html(body: bytes, url: str, name: str | None, length_was_checked: bool) -> FileList:
    from updater.index.html_page import HtmlPage, anchor_entry, anchor_filename

    page = HtmlPage(body)
    if page.is_cut_short(length_was_checked=length_was_checked):
        raise ValueError("its HTML is cut short" if length_was_checked else _MAY_BE_CUT_SHORT)
    _check_api_version(page.meta.get("pypi:repository-version") or "1.0")

    files = [
        _ListedFile(anchor_filename(anchor), msgspec.Raw(), anchor.get("data-requires-python"), "data-yanked" in anchor)
        for anchor in page.anchors
    ]
    has_files = any(_is_distribution(file.filename, name) for file in files)
    if not has_files and not (name and page.is_page_of(name)):
        raise ValueError("it lists no files, and may be a login or outage page")
    return FileList(
        groups=group_files([file.filename for file in files]),
        listed_file=files.__getitem__,
        entry=lambda position: anchor_entry(page.anchors[position]),
        base=urljoin(url, page.base_href),
        status=page.meta.get("pypi:project-status", ""),
        status_reason=page.meta.get("pypi:project-status-reason", ""),
    )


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
