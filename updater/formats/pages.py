"""Project pages of the simple repository API, in JSON and HTML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from updater.formats.filenames import SAFE_FILENAME, source_stem, url_filename

MAX_PAGE_SIZE = 128 * 2**20
ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


class Link(NamedTuple):
    """A file on a page, at a URL that an input names, or in the workspace."""

    name: str
    href: str
    base: str = ""
    """The page's address. Empty where `href` is as the user wrote it."""
    tags: str = ""
    """Empty for a source archive."""
    hashes: Mapping[str, str] = {}
    requires_python: str = ""
    yanked: bool | str = False
    uploaded: str = ""
    metadata: bool | Mapping[str, str] = False
    size: int = 0

    @property
    def sha256(self) -> str:
        """As the page gives it, or empty."""
        digest = str(self.hashes.get("sha256", "")).lower()
        return digest if re.fullmatch("[0-9a-f]{64}", digest) else ""


@dataclass(frozen=True)
class Listing:
    versions: dict[Version, list[Link]]
    """Newest first."""
    where: str
    """For messages."""
    found: bool = True


def listing_of(files: Iterable[tuple[Version, Link]], where: str) -> Listing:
    versions: dict[Version, list[Link]] = {}
    for version, link in files:
        versions.setdefault(version, []).append(link)
    return Listing({version: versions[version] for version in sorted(versions, reverse=True)}, where)


def parse_page(name: str, body: bytes, url: str, where: str) -> Listing:
    """Raises ValueError where the body is not a whole project page: a short list would pick an older version."""
    try:
        entries = _json_entries(body) if body[:64].lstrip().startswith(b"{") else _html_entries(name, body, url)
        return _listing(name, entries, url, where)
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError("it does not follow the simple repository API") from None


def _json_entries(body: bytes) -> Iterable[dict[str, Any]]:
    try:
        page = json.loads(body)
    except ValueError:
        raise ValueError("its JSON is cut short or damaged") from None
    if not (version := str(page["meta"]["api-version"])).startswith("1."):
        raise ValueError(f"it has API version {version[:10]}, and only 1.x is known")
    entries: list[dict[str, Any]] = page["files"]
    return entries


def _html_entries(name: str, body: bytes, url: str) -> Iterable[dict[str, Any]]:
    import pypi_simple

    lowered = body.lower()
    if b"<html" in lowered and b"</html" not in lowered and b"</body" not in lowered:
        raise ValueError("its HTML is cut short")
    try:
        page = pypi_simple.RepositoryPage.from_html(body, url)
    except pypi_simple.UnsupportedRepoVersionError as error:
        raise ValueError(str(error)) from None
    entries: list[dict[str, Any]] = []
    for link in page.links:
        href, _, fragment = link.url.partition("#")
        metadata = link.get_str_attrib("data-core-metadata") or link.get_str_attrib("data-dist-info-metadata")
        yanked = link.get_str_attrib("data-yanked")
        entries.append(
            {
                "filename": url_filename(href),
                "url": href,
                "hashes": _digest(fragment),
                "requires-python": link.get_str_attrib("data-requires-python"),
                "yanked": yanked is not None and (yanked or True),
                "core-metadata": _digest(metadata or "") or metadata == "true",
                "upload-time": link.get_str_attrib("data-upload-time"),
            }
        )
    has_files = any(entry["filename"].endswith((".whl", ".egg")) or source_stem(entry["filename"]) for entry in entries)
    is_empty_list = b"<form" not in lowered and name in canonicalize_name(lowered.decode("latin-1"))
    if not has_files and not is_empty_list:
        raise ValueError("it lists no files, and may be a login page")
    return entries


def _digest(text: str) -> dict[str, str]:
    algorithm, _, value = text.partition("=")
    return {algorithm: value} if value else {}


def _listing(name: str, entries: Iterable[dict[str, Any]], url: str, where: str) -> Listing:
    # A page can have ten thousand files and a few hundred versions, so each version is parsed once.
    by_stem: dict[str, list[Link]] = {}
    for entry in entries:
        filename = entry["filename"]
        if not SAFE_FILENAME.fullmatch(filename):
            continue
        if not filename.endswith(".whl"):
            stem, tags = source_stem(filename) or "", ""
        elif len(parts := filename[:-4].split("-")) == 5 or (len(parts) == 6 and parts[2][:1].isdigit()):
            stem, tags = f"{parts[0]}-{parts[1]}", "-".join(parts[-3:])
        else:
            continue
        link = Link(
            filename,
            str(entry["url"]),
            url,
            tags,
            dict(entry.get("hashes") or ()),
            str(entry.get("requires-python") or ""),
            entry.get("yanked") or False,
            str(entry.get("upload-time") or ""),
            entry.get("core-metadata") or entry.get("dist-info-metadata") or False,
            int(entry.get("size") or 0),
        )
        by_stem.setdefault(stem, []).append(link)
    prefix = re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)
    files: list[tuple[Version, Link]] = []
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem in sorted(by_stem):
        try:
            version = Version(stem[found.end() :] if (found := prefix.match(stem)) else "")
        except InvalidVersion:
            continue
        files += [(version, link) for link in by_stem[stem]]
    return listing_of(files, where)
