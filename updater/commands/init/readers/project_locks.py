"""The pins in uv.lock, pdm.lock, poetry.lock and pylock.toml. Each of these is for many Pythons and platforms."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.commands.init.evidence import Origin
from updater.commands.init.readers.tree import Tree, requirement_name
from updater.model.errors import UsageError
from updater.model.git import GitUrl
from updater.model.target import Target

_Toml = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class LockedPackage:
    """One package of a project lock."""

    name: str
    version: Version | None
    origin: Origin
    hashes: tuple[str, ...] = ()
    markers: tuple[Marker, ...] = ()
    """It is installed where any of these matches. With none, everywhere."""
    dependencies: tuple[str, ...] = ()
    index: str = ""
    """The URL of its index, if the lock says."""
    folder: str = ""
    """If it is a project in a folder, the path from the lock's own folder."""
    other_source: str = ""
    """The kind of its source if that is no index and no URL, such as git or editable."""
    git: GitUrl | None = None
    """Its repository and commit, if it is from git and the lock is uv's."""


@dataclass(frozen=True, kw_only=True)
class ProjectLock:
    """A lock in a tool's own format."""

    path: str
    packages: list[LockedPackage]
    requires_python: SpecifierSet
    groups: list[str] | None = None
    """The extras and dependency groups that it covers, if it says."""
    roots: list[int] = field(default_factory=list)
    """In a uv.lock, the positions in `packages` of the project itself and its workspace's members."""
    uv_entries: list[_Toml] = field(default_factory=list)
    """A uv.lock has markers on the edges between packages, so its entries are kept to be walked."""

    def parents(self, name: str) -> list[str]:
        """Return the packages that need a package, apart from the project's own."""
        return self._parents.get(name, [])

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {}
        for package in self.packages:
            if not package.other_source or package.git:
                for name in package.dependencies:
                    parents.setdefault(canonicalize_name(name), []).append(package.name)
        return parents

    def positions_for(self, target: Target) -> list[int]:
        """Return the positions in `packages` of those that it installs on a target, without the project itself."""
        if self.roots:
            return sorted(self._reached(target) - set(self.roots))
        numbered = enumerate(self.packages)
        return [position for position, package in numbered if _any_matches(package.markers, target, self.groups or [])]

    def _reached(self, target: Target) -> set[int]:
        positions: dict[str, list[int]] = {}
        for position, package in enumerate(self.packages):
            positions.setdefault(package.name, []).append(position)
        pending = [(root, extra) for root in self.roots for extra in _uv_edges(self.uv_entries[root])]
        seen = set(pending)
        while pending:
            position, extra = pending.pop()
            for edge in _uv_edges(self.uv_entries[position]).get(extra, []):
                if "marker" in edge and not _any_matches((Marker(edge["marker"]),), target, []):
                    continue
                for child in positions.get(canonicalize_name(edge["name"]), []):
                    entry = self.uv_entries[child]
                    if all(edge[key] == entry.get(key) for key in ("version", "source") if key in edge):
                        new = {(child, extra) for extra in ("", *edge.get("extra", []))} - seen
                        seen |= new
                        pending += new
        return {position for position, _ in seen}


def read_project_lock(tree: Tree, path: str) -> ProjectLock:
    """Read one of `Tree.project_locks`. Raises UsageError if it is not in its tool's format."""
    document = tree.toml(path).values
    readers = {"uv.lock": _read_uv, "pdm.lock": _read_pdm, "poetry.lock": _read_poetry}
    reader = readers.get(posixpath.basename(path), _read_pylock)
    try:
        return reader(path, document, _origins(path, tree.text(path)))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"this is not in the format that its name says ({error})", path=path) from None


def _origins(path: str, text: str) -> Iterator[Origin]:
    """The line of each package's table, in order."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() in ("[[package]]", "[[packages]]"):
            yield Origin(path, number)
    while True:
        yield Origin(path)


def _read_uv(path: str, document: _Toml, origins: Iterator[Origin]) -> ProjectLock:
    entries = document.get("package", [])
    members = document.get("manifest", {}).get("members", [])
    packages = []
    roots = []
    for position, entry in enumerate(entries):
        ((kind, location),) = [item for item in entry["source"].items() if item[0] != "subdirectory"]
        if location == "." or entry["name"] in members:
            roots.append(position)
        files = [entry.get("sdist", {}), *entry.get("wheels", [])]
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            hashes=_hashes([file.get("hash", "") for file in files]),
            markers=tuple(map(Marker, entry.get("resolution-markers", []))),
            dependencies=tuple(edge["name"] for edges in _uv_edges(entry).values() for edge in edges),
            index=location if kind == "registry" and "://" in location else "",
            folder=str(location) if kind in ("editable", "virtual", "directory") else "",
            other_source="" if kind in ("registry", "url") else kind,
            git=GitUrl(re.split("[?#]", location)[0], location.partition("#")[2]) if kind == "git" else None,
        )
        packages.append(package)
        _check_uv_edges(entry)
    requires_python = SpecifierSet(document.get("requires-python", ""))
    return ProjectLock(path=path, packages=packages, requires_python=requires_python, roots=roots, uv_entries=entries)


def _uv_edges(entry: _Toml) -> dict[str, list[_Toml]]:
    """An entry's dependencies: under an empty key, under each extra, and under `group:NAME` for each group."""
    groups = {f"group:{name}": edges for name, edges in entry.get("dev-dependencies", {}).items()}
    return {"": entry.get("dependencies", []), **entry.get("optional-dependencies", {}), **groups}


def _check_uv_edges(entry: _Toml) -> None:
    """Fail now, where it can be reported, on an edge that could not be walked later."""
    for edges in _uv_edges(entry).values():
        for edge in edges:
            canonicalize_name(edge["name"])
            set(edge.get("extra", []))
            if "marker" in edge:
                Marker(edge["marker"])


def _read_pdm(path: str, document: _Toml, origins: Iterator[Origin]) -> ProjectLock:
    packages = [
        LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            hashes=_hashes([file["hash"] for file in entry.get("files", [])]),
            markers=(Marker(entry["marker"]),) if entry.get("marker") else (),
            dependencies=tuple(map(requirement_name, entry.get("dependencies", []))),
            other_source=next((kind for kind in ("git", "editable", "path") if entry.get(kind)), ""),
        )
        for entry in document.get("package", [])
    ]
    metadata = document["metadata"]
    first_target: _Toml = next(iter(metadata.get("targets", [])), {})
    groups = [str(group) for group in metadata["groups"]] if "groups" in metadata else None
    requires_python = SpecifierSet(first_target.get("requires_python", ""))
    return ProjectLock(path=path, packages=packages, requires_python=requires_python, groups=groups)


def _read_poetry(path: str, document: _Toml, origins: Iterator[Origin]) -> ProjectLock:
    metadata = document["metadata"]
    packages = []
    extras = [str(extra) for extra in document.get("extras", {})]
    for entry in document.get("package", []):
        source = entry.get("source", {})
        # Before Poetry 1.3, the files were listed at the end.
        files = entry.get("files") or metadata.get("files", {}).get(entry["name"], [])
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=next(origins),
            hashes=_hashes([file["hash"] for file in files]),
            markers=_poetry_markers(entry),
            dependencies=tuple(map(str, entry.get("dependencies", {}))),
            index=source["url"] if source.get("type") == "legacy" else "",
            other_source=source["type"] if source.get("type") in ("git", "directory", "file") else "",
        )
        packages.append(package)
        extras += [str(group) for group in entry.get("groups", []) if group not in extras]
    requires_python = SpecifierSet(poetry_specifier(metadata.get("python-versions", "*")))
    has_groups = any("groups" in entry for entry in document.get("package", []))
    return ProjectLock(
        path=path, packages=packages, requires_python=requires_python, groups=extras if has_groups else None
    )


def _poetry_markers(entry: _Toml) -> tuple[Marker, ...]:
    """`markers` is one marker, or a table with one for each group in which the package is conditional."""
    markers = entry.get("markers")
    if isinstance(markers, str):
        return (Marker(markers),)
    if markers and set(markers) >= set(entry.get("groups", [])):
        return tuple(map(Marker, markers.values()))
    return ()


def poetry_specifier(constraint: str) -> str:
    """Return the PEP 440 form of one of Poetry's constraints. `||` has none, so it allows any version."""
    if "|" in constraint:
        return ""
    specifiers = []
    for part in constraint.replace(", ", ",").replace("= ", "=").replace("> ", ">").replace("< ", "<").split():
        specifiers += [_poetry_clause(clause) for clause in part.split(",") if clause not in ("", "*")]
    return ",".join(specifiers)


def _poetry_clause(clause: str) -> str:
    if clause[0].isdigit():
        return f"=={clause}"
    if clause[0] not in "^~" or clause.startswith("~="):
        return clause
    release = Version(clause[1:]).release
    if clause[0] == "^":
        kept = next((position for position, number in enumerate(release) if number), len(release) - 1)
    else:
        kept = min(1, len(release) - 1)
    upper = [*release[:kept], release[kept] + 1]
    return f">={clause[1:]},<{'.'.join(map(str, upper))}"


def _read_pylock(path: str, document: _Toml, origins: Iterator[Origin]) -> ProjectLock:
    """PEP 751. packaging's reader refuses a whole file for a flaw in a part that is not needed here."""
    packages = []
    for entry in document["packages"]:
        origin = next(origins)
        if entry.get("directory", {}).get("path") == ".":
            continue
        files = [entry.get("sdist", {}), entry.get("archive", {}), *entry.get("wheels", [])]
        package = LockedPackage(
            name=canonicalize_name(entry["name"]),
            version=_version(entry),
            origin=origin,
            hashes=_hashes(
                [f"sha256:{file['hashes']['sha256']}" for file in files if "sha256" in file.get("hashes", {})]
            ),
            markers=(Marker(entry["marker"]),) if "marker" in entry else (),
            index=str(entry.get("index", "")),
            other_source=next((kind for kind in ("vcs", "directory") if kind in entry), ""),
        )
        packages.append(package)
    groups = [str(name) for key in ("extras", "dependency-groups", "default-groups") for name in document.get(key, [])]
    requires_python = SpecifierSet(document.get("requires-python", ""))
    return ProjectLock(path=path, packages=packages, requires_python=requires_python, groups=groups or None)


def _version(entry: _Toml) -> Version | None:
    return Version(entry["version"]) if "version" in entry else None


def _hashes(texts: list[str]) -> tuple[str, ...]:
    digests = [text.removeprefix("sha256:") for text in texts if text.startswith("sha256:")]
    return tuple(digest for digest in digests if digest.isalnum())


def _any_matches(markers: tuple[Marker, ...], target: Target, groups: list[str]) -> bool:
    """Every extra and group counts as selected."""
    if not markers:
        return True
    selected = frozenset(groups)
    environment: dict[str, Any] = {**target.environment, "extras": selected, "dependency_groups": selected}
    try:
        return any(marker.evaluate({**environment, "extra": extra}) for marker in markers for extra in ("", *groups))
    except (UndefinedEnvironmentName, ValueError):
        return True
