"""A project page: the files of each version of one package."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.version import Version

from updater.model.filenames import url_filename
from updater.model.release import is_wheel, public_version, wheel_tags
from updater.model.target import Target
from updater.project.config.indexes import Index


class FileKind(NamedTuple):
    """What decides whether a target can install a file."""

    tags: str
    """Empty for a source archive."""
    requires_python: str
    yanked: bool


class Link(NamedTuple):
    """A wheel or source archive: on an index's page, at a URL that an input names, or in the workspace."""

    name: str
    href: str
    base: str = ""
    """The URL that `href` is relative to. Empty if `href` is a URL or path as the user wrote it."""
    tags: str = ""
    """The wheel's compressed tag set. Empty for a source archive."""
    sha256: str = ""
    """Empty unless its page lists one."""
    hashes: Mapping[str, str] = {}
    """What its page lists in place of a sha256, by algorithm."""
    requires_python: str = ""
    yanked: bool | str = False
    """True, or the reason (PEP 592)."""
    uploaded: str = ""
    metadata: bool | Mapping[str, str] = False
    """Whether the index serves the metadata as a file of its own, or that file's hashes (PEP 658)."""
    size: int = 0
    """0 if it is not known."""
    listed_by: Index | None = None
    """The index whose page has the link."""
    git: str = ""
    """The git requirement that a source archive in the workspace was made from."""

    @property
    def is_local(self) -> bool:
        """Whether `href` is a path from the workspace root."""
        return not self.base and "://" not in self.href

    @property
    def subdirectory(self) -> str:
        """The folder of a source archive that has the project, from `#subdirectory=`. Usually empty."""
        return "" if self.is_local else url_subdirectory(self.href)


def file_link(file: str) -> Link:
    """Return the link to a URL or a workspace path that an input names."""
    filename = url_filename(file) if "://" in file else posixpath.basename(file)
    name = re.sub(r"[^\w.+!-]", "_", filename, flags=re.ASCII)
    return Link(name, file, tags=wheel_tags(filename) if is_wheel(filename) else "")


def url_subdirectory(url: str) -> str:
    """Return the folder that `#subdirectory=` names in a URL, or nothing."""
    match = re.search(r"(?:^|&)subdirectory=([^&]*)", url.partition("#")[2])
    return unquote(match[1]) if match else ""


class VersionFiles(Sequence[Link]):
    """The files of one version. Most are for other platforms, so a link is made only when it is asked for."""

    def __init__(self, kinds: Sequence[FileKind], make_link: Callable[[int], Link]) -> None:
        self.kinds = kinds
        """That of each file, in order."""
        self._tags = [kind.tags for kind in kinds]
        self._make_link = make_link
        self._links: dict[int, Link] = {}

    def __getitem__(self, position: Any) -> Any:
        return self._links.get(position) or self._links.setdefault(position, self._make_link(position))

    def __iter__(self) -> Iterator[Link]:
        return map(self.__getitem__, range(len(self.kinds)))

    def __len__(self) -> int:
        return len(self.kinds)

    def wheel_positions(self, target: Target) -> list[int]:
        """Return the positions of the wheels whose tags a target supports."""
        return [position for position, rank in enumerate(map(target.rank, self._tags)) if rank is not None]

    def source_positions(self) -> list[int]:
        """Return the positions of the source archives."""
        return [position for position, tags in enumerate(self._tags) if not tags]

    @property
    def is_yanked(self) -> bool:
        """Whether every file of the version is."""
        return all(kind.yanked for kind in self.kinds)


class PageOrigin(Enum):
    """Where the links of a project page come from."""

    INDEX = auto()
    FILES = auto()
    """URLs and workspace paths that the inputs name."""
    NO_INDEX = auto()
    """Nowhere: no `--find-links` folder has the package, and `--no-index` is set."""


@dataclass(frozen=True, eq=False)
class ProjectPage:
    """The files that a package's one source offers."""

    versions: Mapping[Version, VersionFiles]
    """Newest first."""
    newest_first: Sequence[Version]
    """The same versions again, by position."""
    where: str
    """The source in words, for messages such as "lib is not in ..."."""
    found: bool = True
    """False if the source does not know the package at all."""
    origin: PageOrigin = PageOrigin.INDEX
    index_name: str = ""
    """Empty for the default index, and for another origin."""
    hint: str = ""
    """If the package was not found and the cause is known, how to fix that."""
    status: str = "active"
    """Or archived, deprecated or quarantined (PEP 792)."""
    status_reason: str = ""
    local_versions: Sequence[Version] = ()
    """The versions that have a local part, such as `+cpu`."""

    def newer_versions(self, current: Version) -> Iterator[Version]:
        """Yield those after a version, newest first. A pre-release counts only if that version is one too.

        Another build of the same release, such as 2.9.0+cu128 beside 2.9.0+cpu, is not newer.
        """
        release = public_version(current)
        for version in self.newest_first:
            if public_version(version) <= release:
                return
            if current.is_prerelease or not version.is_prerelease:
                yield version

    def newest_after(self, current: Version) -> Version | None:
        """Return the first of `newer_versions` that is not yanked."""
        return next((version for version in self.newer_versions(current) if not self.versions[version].is_yanked), None)


NO_INDEX_PAGE = ProjectPage(
    versions={},
    newest_first=(),
    where="the --find-links folders, and --no-index rules out the rest",
    found=False,
    origin=PageOrigin.NO_INDEX,
)


def page_from_links(files: Iterable[tuple[Version, Link]], where: str) -> ProjectPage:
    """Return the page of files that the inputs name."""
    versions: dict[Version, list[Link]] = {}
    for version, link in files:
        versions.setdefault(version, []).append(link)
    newest_first = sorted(versions, reverse=True)
    return ProjectPage(
        versions={version: _files_of(versions[version]) for version in newest_first},
        newest_first=newest_first,
        where=where,
        origin=PageOrigin.FILES,
        local_versions=[version for version in newest_first if version.local],
    )


def _files_of(links: list[Link]) -> VersionFiles:
    kinds = [FileKind(link.tags, link.requires_python, bool(link.yanked)) for link in links]
    return VersionFiles(kinds, links.__getitem__)
