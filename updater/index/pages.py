"""Project pages of the simple repository API, in JSON and HTML."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.filenames import SAFE_FILENAME, source_stem, url_filename
from updater.model.release import is_wheel, wheel_tags

MAX_PAGE_SIZE = 128 * 2**20
ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"

_WHEEL = re.compile(r"([^-]+-[^-]+)(?:-[0-9][^-]*)?-[^-]+-[^-]+-[^-]+\.whl")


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
class ProjectPage:
    versions: Mapping[Version, list[Link]]
    """Newest first."""
    where: str
    """For messages."""
    found: bool = True


def page_from_links(files: Iterable[tuple[Version, Link]], where: str) -> ProjectPage:
    versions: dict[Version, list[Link]] = {}
    for version, link in files:
        versions.setdefault(version, []).append(link)
    return ProjectPage({version: versions[version] for version in sorted(versions, reverse=True)}, where)


class _LazyVersions(Mapping[Version, list[Link]]):
    """A page can have ten thousand files, and a lock looks at those of a few versions."""

    def __init__(self, positions: dict[Version, list[int]], read: Callable[[int], Link]) -> None:
        self._positions = {version: positions[version] for version in sorted(positions, reverse=True)}
        self._read = read
        self._links: dict[Version, list[Link]] = {}

    def __getitem__(self, version: Version) -> list[Link]:
        if (links := self._links.get(version)) is None:
            found = map(self._read, self._positions[version])
            links = self._links[version] = [link for link in found if SAFE_FILENAME.fullmatch(link.name)]
        return links

    def __contains__(self, version: object) -> bool:
        return version in self._positions

    def __iter__(self) -> Iterator[Version]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


class _Named(msgspec.Struct, gc=False):
    filename: str
    url: msgspec.Raw


class _Outline(msgspec.Struct):
    files: list[_Named]
    meta: dict[str, Any] = msgspec.field(default_factory=dict)


class _Entries(msgspec.Struct):
    files: list[msgspec.Raw]


def parse_page(name: str, body: bytes, url: str, where: str) -> ProjectPage:
    """Raises ValueError where the body is not a whole project page: a short list would pick an older version."""
    if not body[:64].lstrip().startswith(b"{"):
        entries = _html_entries(name, body, url)
        positions = _by_version(name, (entry["filename"] for entry in entries))
        return ProjectPage(_LazyVersions(positions, lambda index: _link(entries[index], url)), where)
    try:
        outline, raw = msgspec.json.decode(body, type=_Outline), msgspec.json.decode(body, type=_Entries).files
    except msgspec.ValidationError as error:
        raise ValueError(f"it does not follow the simple repository API: {error}") from None
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("its JSON is cut short or damaged") from None
    if not (version := str(outline.meta.get("api-version", "1.0"))).startswith("1."):
        raise ValueError(f"it has API version {version[:10]}, and only 1.x is known")
    positions = _by_version(name, (file.filename for file in outline.files))
    return ProjectPage(
        _LazyVersions(positions, lambda index: _link(json.loads(bytes(raw[index]).decode(errors="replace")), url)),
        where,
    )


def _by_version(name: str, filenames: Iterable[str]) -> dict[Version, list[int]]:
    by_stem: dict[str, list[int]] = {}
    for index, filename in enumerate(filenames):
        found = _WHEEL.fullmatch(filename)
        by_stem.setdefault(found[1] if found else source_stem(filename) or "", []).append(index)
    prefix = re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)
    positions: dict[Version, list[int]] = {}
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem in sorted(by_stem):
        try:
            version = Version(stem[start.end() :] if (start := prefix.match(stem)) else "")
        except ValueError:
            continue
        positions.setdefault(version, []).extend(by_stem[stem])
    return positions


def _link(entry: dict[str, Any], base: str) -> Link:
    filename, hashes, size = entry["filename"], entry.get("hashes"), entry.get("size")
    return Link(
        filename,
        str(entry["url"]),
        base,
        wheel_tags(filename) if is_wheel(filename) else "",
        hashes if isinstance(hashes, dict) else {},
        str(entry.get("requires-python") or ""),
        entry.get("yanked") or False,
        str(entry.get("upload-time") or ""),
        entry.get("core-metadata", entry.get("dist-info-metadata")) or False,
        size if isinstance(size, int) else 0,
    )


def _html_entries(name: str, body: bytes, url: str) -> list[dict[str, Any]]:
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
