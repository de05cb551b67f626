"""Parsing an answer of the simple repository API, in JSON (PEP 691) or HTML (PEP 503)."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import msgspec
from packaging.version import Version

from updater.index.pages import Link
from updater.model.filenames import SAFE_FILENAME, name_and_version, source_stem
from updater.model.release import is_wheel, wheel_tags
from updater.project.config.indexes import Index

_WHEEL_NAME = re.compile(r"([^-]+-[^-]+)(?:-[0-9][^-]*)?-[^-]+-[^-]+-[^-]+\.whl")


@dataclass(frozen=True, kw_only=True)
class FileList:
    """The files on a page. There may be ten thousand, so only their names are read until a version is asked for."""

    filenames: Sequence[str]
    entry: Callable[[int], dict[str, Any]]
    """Returns the PEP 691 entry of the file at a position."""
    base: str
    status: str = ""
    status_reason: str = ""

    def versions(self, name: str, index: Index) -> Mapping[Version, list[Link]]:
        """Return the wheels and source archives of a package by version, newest first."""
        positions = _positions_by_version(name, self.filenames)
        return _LazyVersions(positions, lambda position: _make_link(self.entry(position), self.base, index))


def parse_page(body: bytes, url: str, name: str | None, *, length_was_checked: bool = True) -> FileList:
    """Parse the page of the package `name`, or with None a flat page of any packages.

    Raises ValueError unless it is a whole page, since a short list would lock an older version.
    `length_was_checked` says that HTTP would have noticed if the body had been cut short.
    """
    body = body.removeprefix(codecs.BOM_UTF8)
    if body[:64].lstrip().startswith(b"{"):
        return _parse_json(body, url)
    return _parse_html(body, url, name, length_was_checked)


class _NamedFile(msgspec.Struct, gc=False):
    filename: str
    url: msgspec.Raw


class _Outline(msgspec.Struct, rename="kebab"):
    files: list[_NamedFile]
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
        # A number too long for `int` is no reason to refuse a file.
        text = bytes(raw_files[position]).decode(errors="replace")
        return dict(json.loads(text, parse_int=lambda digits: int(digits[:18])))

    status = outline.project_status if isinstance(outline.project_status, dict) else {}
    return FileList(
        filenames=[file.filename for file in outline.files],
        entry=entry,
        base=url,
        status=str(status.get("status") or ""),
        status_reason=str(status.get("reason") or ""),
    )


def _parse_html(body: bytes, url: str, name: str | None, length_was_checked: bool) -> FileList:
    from updater.index.html_page import HtmlPage, anchor_entry, anchor_filename

    page = HtmlPage(body)
    if page.is_cut_short(length_was_checked=length_was_checked):
        raise ValueError("its HTML is cut short")
    _check_api_version(page.meta.get("pypi:repository-version") or "1.0")

    filenames = [anchor_filename(anchor) for anchor in page.anchors]
    has_files = any(_is_distribution(filename, name) for filename in filenames)
    if not has_files and not (name and page.is_page_of(name)):
        raise ValueError("it lists no files, and may be a login or outage page")
    return FileList(
        filenames=filenames,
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
    return bool(name and is_archive and _name_prefix(name).match(filename))


def _name_prefix(name: str) -> re.Pattern[str]:
    """Matches any spelling of a normalized name at the start of a file name."""
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)


def _positions_by_version(name: str, filenames: Sequence[str]) -> dict[Version, list[int]]:
    # Many files share a name and version, so each such stem is parsed once.
    positions_by_stem: dict[str, list[int]] = {}
    for position, filename in enumerate(filenames):
        wheel = _WHEEL_NAME.fullmatch(filename)
        stem = wheel[1] if wheel else source_stem(filename)
        if stem:
            positions_by_stem.setdefault(stem, []).append(position)

    prefix_pattern = _name_prefix(name)
    positions: dict[Version, list[int]] = {}
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem in sorted(positions_by_stem):
        prefix = prefix_pattern.match(stem)
        if not prefix:
            continue
        try:
            version = Version(stem[prefix.end() :])
        except ValueError:
            continue
        positions.setdefault(version, []).extend(positions_by_stem[stem])
    return positions


def _make_link(entry: dict[str, Any], base: str, index: Index) -> Link:
    filename = entry["filename"]
    hashes = entry.get("hashes")
    size = entry.get("size")
    return Link(
        name=filename,
        href=str(entry["url"]),
        base=base,
        tags=wheel_tags(filename) if is_wheel(filename) else "",
        hashes=hashes if isinstance(hashes, dict) else {},
        requires_python=str(entry.get("requires-python") or ""),
        yanked=entry.get("yanked") or False,
        uploaded=str(entry.get("upload-time") or ""),
        metadata=entry.get("core-metadata", entry.get("dist-info-metadata")) or False,
        size=max(size, 0) if isinstance(size, int) else 0,
        listed_by=index,
    )


class _LazyVersions(Mapping[Version, list[Link]]):
    """Makes the links of a version when they are first asked for."""

    def __init__(self, positions: dict[Version, list[int]], make_link: Callable[[int], Link]) -> None:
        self._positions = {version: positions[version] for version in sorted(positions, reverse=True)}
        self._make_link = make_link
        self._links: dict[Version, list[Link]] = {}

    def __getitem__(self, version: Version) -> list[Link]:
        links = self._links.get(version)
        if links is None:
            all_links = map(self._make_link, self._positions[version])
            links = [link for link in all_links if SAFE_FILENAME.fullmatch(link.name)]
            self._links[version] = links
        return links

    def __contains__(self, version: object) -> bool:
        return version in self._positions

    def __iter__(self) -> Iterator[Version]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)
