"""The pins in uv.lock, pdm.lock, poetry.lock and pylock.toml. Each of these is for many Pythons and platforms."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.commands.init.evidence import Origin
from updater.commands.init.readers.existing_lock import ExistingLock, LockedIndex
from updater.commands.init.readers.poetry_versions import poetry_pythons
from updater.commands.init.readers.recipe import ListChoice, Recipe
from updater.commands.init.readers.tree import Tree, requirement_name
from updater.commands.init.readers.uv_graph import UvGraph, any_matches, edges_of
from updater.model.errors import UsageError
from updater.model.lock import Pin
from updater.model.release import File
from updater.model.target import Target
from updater.project.inputs.other_sources import git_source_url

_Toml = Mapping[str, Any]
_TOOLS = {"uv.lock": "uv", "pdm.lock": "pdm", "poetry.lock": "poetry"}


@dataclass(frozen=True, kw_only=True)
class LockedPackage:
    """One package of a project lock."""

    name: str
    version: Version | None
    origin: Origin
    extras: frozenset[str] = frozenset()
    hashes: tuple[str, ...] = ()
    markers: tuple[Marker, ...] = ()
    """It is installed where any of these matches. With none, everywhere."""
    dependencies: tuple[str, ...] = ()
    index: str = ""
    """The URL of its index, if the lock says."""
    url: str = ""
    """That of its file, or of its git repository with the commit, if it is from no index."""
    is_local: bool = False
    """Whether it is a folder or a file on disk."""

    @property
    def is_from_index(self) -> bool:
        """Whether it has no source of its own."""
        return not self.url and not self.is_local

    @cached_property
    def pin(self) -> Pin | None:
        """None if no version on an index or at a URL stands for it."""
        if self.version is None or self.is_local or self.url.startswith("git+"):
            return None
        files = tuple(File("", sha256) for sha256 in self.hashes)
        return Pin(self.name, self.version, self.extras, files=files, sealed=False, line=self.origin.line or 0)


class _Contents(NamedTuple):
    """What the reader of one format finds."""

    packages: list[LockedPackage]
    requires_python: str
    lists: list[str] | None = None
    """The extras and dependency groups that it names."""
    graph: UvGraph | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectLock(ExistingLock):
    """A lock in a tool's own format."""

    is_taken_over = False

    packages: list[LockedPackage]
    lists: list[str] | None
    graph: UvGraph | None
    """A uv.lock has markers on the edges between packages, so it is walked for each target."""
    _by_target: dict[Target, list[LockedPackage]] = field(default_factory=dict, init=False)

    @property
    def pins(self) -> list[Pin]:
        """Those of its packages that are from an index or a URL."""
        return [package.pin for package in self.packages if package.pin]

    @property
    def records_dependencies(self) -> bool:
        """Whether any package lists a dependency."""
        return any(package.dependencies for package in self.packages)

    def pins_for(self, target: Target) -> dict[str, Pin]:
        """Return the pins that it installs on a target, with all extras and groups."""
        pins = [package.pin for package in self._packages_for(target) if package.pin]
        return {pin.name: pin for pin in sorted(pins, key=lambda pin: (pin.name, pin.version, len(pin.extras)))}

    def names_for(self, target: Target) -> set[str]:
        """Return the names of all the packages that it installs on a target."""
        return {package.name for package in self._packages_for(target)}

    def parents(self, name: str) -> list[str]:
        """Return the packages that need a package, apart from the project's own."""
        return self._parents.get(name, [])

    def indexes_for(self, target: Target) -> list[LockedIndex]:
        """Return the index of each package that is from one."""
        by_name = {package.name: package for package in self._packages_for(target)}
        from_indexes = [package for package in by_name.values() if package.is_from_index]
        return [LockedIndex(package.name, package.index, package.origin) for package in from_indexes]

    def member_folders(self) -> list[str]:
        """Return the members of a uv workspace."""
        return self.graph.member_folders() if self.graph else []

    def locked_lists(self) -> ListChoice | None:
        """uv and Poetry lock every extra and group. The other formats may say which they have."""
        if self.tool in ("uv", "poetry"):
            return ListChoice(all_extras=True, all_groups=True)
        # These tools have one namespace for both.
        return None if self.lists is None else ListChoice(groups=list(self.lists))

    def without_lists(self, extras: Collection[str], groups: Collection[str]) -> ExistingLock:
        """Only a uv.lock has versions that depend on the extras and groups."""
        return replace(self, graph=self.graph.without(extras, groups)) if self.graph else self

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {}
        for package in self.packages:
            if not package.is_local:
                for name in package.dependencies:
                    parents.setdefault(canonicalize_name(name), []).append(package.name)
        return parents

    def _packages_for(self, target: Target) -> list[LockedPackage]:
        if target not in self._by_target:
            if self.graph:
                packages = [self.packages[position] for position in self.graph.positions_for(target)]
            else:
                packages = [each for each in self.packages if any_matches(each.markers, target, self.lists or [])]
            self._by_target[target] = packages
        return self._by_target[target]


def read_project_lock(tree: Tree, path: str) -> ProjectLock:
    """Read one of `Tree.project_locks`. Raises UsageError if it is not in its tool's format."""
    tool = _TOOLS.get(posixpath.basename(path), "")
    reader = {"uv": _read_uv, "pdm": _read_pdm, "poetry": _read_poetry}.get(tool, _read_pylock)
    document = tree.toml(path).values
    try:
        contents = reader(document, _origins(path, tree.text(path)))
        requires_python = SpecifierSet(contents.requires_python)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"this is not in the format that its name says ({error})", path=path) from None
    pyproject = posixpath.join(posixpath.dirname(path), "pyproject.toml")
    return ProjectLock(
        path=path,
        tool=tool,
        own_recipes=[Recipe(origin=Origin(path), inputs=[pyproject] if tree.exists(pyproject) else [], universal=True)],
        requires_python=requires_python,
        index_of_each_pin=[package.index for package in contents.packages if package.is_from_index],
        direct_urls={package.name: package.url for package in contents.packages if package.url},
        packages=contents.packages,
        lists=contents.lists,
        graph=contents.graph,
    )


def _origins(path: str, text: str) -> Iterator[Origin]:
    """The line of each package's table, in order."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() in ("[[package]]", "[[packages]]"):
            yield Origin(path, number)
    while True:
        yield Origin(path)


def _read_uv(document: _Toml, origins: Iterator[Origin]) -> _Contents:
    packages = []
    for entry in document.get("package", []):
        source = entry["source"]
        index = source["registry"] if "://" in source.get("registry", "") else ""
        url = _file_url(source.get("url", ""), source.get("subdirectory", ""))
        if "git" in source:
            location = urlsplit(source["git"])
            subdirectory = parse_qs(location.query).get("subdirectory", [""])[0]
            url = _git_url(re.split("[?#]", source["git"])[0], location.fragment, subdirectory)
        files = [entry.get("sdist", {}), *entry.get("wheels", [])]
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            hashes=_hashes(files),
            markers=tuple(map(Marker, entry.get("resolution-markers", []))),
            dependencies=tuple(edge["name"] for edges in edges_of(entry).values() for edge in edges),
            index=index,
            url=url,
            is_local=not url and "registry" not in source,
        )
        packages.append(package)
    return _Contents(packages, document.get("requires-python", ""), graph=UvGraph.of(document))


def _read_pdm(document: _Toml, origins: Iterator[Origin]) -> _Contents:
    packages = []
    for entry in document.get("package", []):
        subdirectory = entry.get("subdirectory", "")
        url = _file_url(entry.get("url", ""), subdirectory)
        if "git" in entry:
            url = _git_url(entry["git"], entry.get("revision") or entry.get("ref", ""), subdirectory)
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            extras=frozenset(map(canonicalize_name, entry.get("extras", []))),
            hashes=_hashes(entry.get("files", [])),
            markers=(Marker(entry["marker"]),) if entry.get("marker") else (),
            dependencies=tuple(map(requirement_name, entry.get("dependencies", []))),
            url=url,
            is_local="path" in entry,
        )
        packages.append(package)
    metadata = document["metadata"]
    first_target: _Toml = next(iter(metadata.get("targets", [])), {})
    groups = [str(group) for group in metadata["groups"]] if "groups" in metadata else None
    return _Contents(packages, first_target.get("requires_python", ""), groups)


def _read_poetry(document: _Toml, origins: Iterator[Origin]) -> _Contents:
    metadata = document["metadata"]
    packages = []
    lists = [str(extra) for extra in document.get("extras", {})]
    for entry in document.get("package", []):
        source = entry.get("source", {})
        kind, subdirectory = source.get("type"), source.get("subdirectory", "")
        url = _file_url(source["url"], subdirectory) if kind == "url" else ""
        if kind == "git":
            url = _git_url(source["url"], source.get("resolved_reference") or source["reference"], subdirectory)
        # Before Poetry 1.3, the files were listed at the end.
        files = entry.get("files") or metadata.get("files", {}).get(entry["name"], [])
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            hashes=_hashes(files),
            markers=_poetry_markers(entry),
            dependencies=tuple(map(str, entry.get("dependencies", {}))),
            index=source["url"] if kind == "legacy" else "",
            url=url,
            is_local=kind in ("directory", "file"),
        )
        packages.append(package)
        lists += [str(group) for group in entry.get("groups", []) if group not in lists]
    return _Contents(packages, poetry_pythons(metadata.get("python-versions", "*")), lists)


def _poetry_markers(entry: _Toml) -> tuple[Marker, ...]:
    """`markers` is one marker, or a table with one for each group in which the package is conditional."""
    markers = entry.get("markers")
    if isinstance(markers, str):
        return (Marker(markers),)
    if markers and set(markers) >= set(entry.get("groups", [])):
        return tuple(map(Marker, markers.values()))
    return ()


def _read_pylock(document: _Toml, origins: Iterator[Origin]) -> _Contents:
    """PEP 751. packaging's reader refuses a whole file for a flaw in a part that is not needed here."""
    packages = []
    for entry in document["packages"]:
        origin = next(origins)
        if entry.get("directory", {}).get("path") == ".":
            continue
        archive, repository = entry.get("archive", {}), entry.get("vcs", {})
        url = _file_url(archive.get("url", ""), archive.get("subdirectory", ""))
        if repository.get("type") == "git" and "url" in repository:
            url = _git_url(repository["url"], repository["commit-id"], repository.get("subdirectory", ""))
        elif repository:
            url = f"{repository['type']}+{repository.get('url') or repository['path']}"
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=origin,
            hashes=_hashes([entry.get("sdist", {}), archive, *entry.get("wheels", [])]),
            markers=(Marker(entry["marker"]),) if "marker" in entry else (),
            dependencies=tuple(str(dependency["name"]) for dependency in entry.get("dependencies", [])),
            index=str(entry.get("index", "")),
            url=url,
            is_local="directory" in entry or (bool(archive) and not url),
        )
        packages.append(package)
    lists = [str(name) for key in ("extras", "dependency-groups", "default-groups") for name in document.get(key, [])]
    return _Contents(packages, document.get("requires-python", ""), lists or None)


def _git_url(repository: str, commit: str, subdirectory: str) -> str:
    return git_source_url({"git": repository, "rev": commit, "subdirectory": subdirectory})


def _file_url(url: str, subdirectory: str) -> str:
    return f"{url}#subdirectory={subdirectory}" if url and subdirectory else str(url)


def _version(entry: _Toml) -> Version | None:
    return Version(entry["version"]) if "version" in entry else None


def _hashes(files: list[_Toml]) -> tuple[str, ...]:
    """In the order of the files' names, which a new lock has."""
    by_name = []
    for file in files:
        location = next((file[key] for key in ("file", "name", "url", "path") if key in file), "")
        digest = file.get("hashes", {}).get("sha256") or file.get("hash", "").partition("sha256:")[2]
        by_name.append((unquote(posixpath.basename(location)), digest))
    return tuple(digest for _, digest in sorted(by_name) if digest.isalnum())
