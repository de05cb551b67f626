"""Where the settings of uv, Poetry and PDM say that packages come from."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace
from typing import Literal

from packaging.utils import canonicalize_name

from updater.model.dependency import parse_dependency
from updater.model.finding import Finding
from updater.model.git import GitUrl, parse_git_url
from updater.model.values import dataclass
from updater.project.config.table import Table

UV = "uv"
_GIT_REFS = {"rev": "", "tag": "refs/tags/", "branch": "refs/heads/"}

Role = Literal["default", "searched", "explicit"]


@dataclass(frozen=True, kw_only=True)
class OtherIndex:
    """An index that another tool is told about."""

    tool: str
    name: str
    url: str
    """Or the path of a folder, from the file that names it."""
    role: Role
    """Whether it takes the public index's place, is searched beside it, or serves only the packages that name it."""
    flat: bool = False
    path: str
    line: int | None

    @property
    def is_folder(self) -> bool:
        """Whether it is on disk, and not on the network."""
        return not self.url.startswith(("http://", "https://", "${"))

    @property
    def folder(self) -> str:
        """The path of an index on disk, from the workspace root."""
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.path), self.url.removeprefix("file://")))


@dataclass(frozen=True, kw_only=True)
class OtherSource:
    """A package's own source: an index, a URL, a path or uv's workspace."""

    tool: str
    package: str
    """A normalized name. PDM's may have wildcards."""
    index: OtherIndex | None = None
    url: str = ""
    """It may be that of a git requirement."""
    local_path: str = ""
    """As it is written, from the folder of `path`."""
    in_workspace: bool = False
    problem: Finding | None = None
    """Why the package cannot be taken from there."""
    marker: str = ""
    extra: str = ""
    group: str = ""
    """uv can limit a source to one extra or dependency group."""
    path: str
    line: int | None


@dataclass
class OtherSources:
    """All that one project's settings say."""

    indexes: list[OtherIndex] = field(default_factory=list)
    sources: list[OtherSource] = field(default_factory=list)


def read_other_sources(document: Table, uv_tables: Iterable[Table]) -> OtherSources:
    """Read a pyproject.toml, with the tables of uv that apply to it, nearest first. Raises UsageError."""
    uv_tables = list(uv_tables)
    tool = document.table("tool")
    uv_indexes = [index for table in uv_tables for index in read_uv_indexes(table)]
    poetry_indexes = list(_poetry_indexes(tool.table("poetry")))
    found = OtherSources(indexes=[*uv_indexes, *poetry_indexes])
    found.sources += _uv_sources(uv_tables, uv_indexes)
    found.sources += _poetry_sources(tool.table("poetry"), poetry_indexes)
    for entry in tool.table("pdm").array_of_tables("source"):
        _add_pdm_source(found, entry)
    return found


def read_uv_indexes(settings: Table) -> Iterator[OtherIndex]:
    """Yield the indexes of a `[tool.uv]` or a uv.toml, and those of its `pip` table."""
    for table in settings, settings.table("pip"):
        for entry in table.array_of_tables("index"):
            role: Role = "default" if entry.flag("default") else "searched"
            yield _index(UV, entry, "explicit" if entry.flag("explicit") else role, entry.string("format") == "flat")
        keys: dict[str, Role] = {"index-url": "default", "extra-index-url": "searched", "find-links": "searched"}
        for key, role in keys.items():
            for url in table.strings(key):
                line = table.line(key)
                yield OtherIndex(
                    tool=UV, name="", url=url, role=role, flat=key == "find-links", path=table.path, line=line
                )


def _index(tool: str, entry: Table, role: Role, flat: bool = False) -> OtherIndex:
    name, url = entry.string("name"), entry.string("url")
    return OtherIndex(tool=tool, name=name, url=url, role=role, flat=flat, path=entry.path, line=entry.line("url"))


def _uv_sources(uv_tables: list[Table], indexes: list[OtherIndex]) -> Iterator[OtherSource]:
    """A project's source wins over its workspace's."""
    tables = [settings.table("sources") for settings in uv_tables if not settings.flag("no-sources")]
    table_of = {name: table for table in reversed(tables) for name in table.keys_by_normalized_name}
    for package, table in table_of.items():
        key = table.keys_by_normalized_name[package][0]
        for entry in _entries(table, key):
            yield OtherSource(
                tool=UV,
                package=package,
                index=_named_index(entry, "index", indexes, package),
                url=_url(entry),
                local_path=entry.string("path"),
                in_workspace=bool(entry.values.get("workspace")),
                marker=_marker(entry, "marker"),
                extra=canonicalize_name(entry.string("extra")),
                group=canonicalize_name(entry.string("group")),
                path=table.path,
                line=table.line(key),
            )


def _poetry_indexes(poetry: Table) -> Iterator[OtherIndex]:
    """A primary source turns the public index off, unless that is listed too. It is listed by its name alone."""
    entries = poetry.array_of_tables("source")
    has_default = any(_is_public(entry) and entry.string("priority") != "explicit" for entry in entries)
    for entry in sorted(entries, key=lambda entry: _priority(entry) != "default"):
        if _is_public(entry):
            continue
        role: Role = "explicit" if _priority(entry) == "explicit" else "searched"
        if _priority(entry) in ("default", "primary") and not has_default:
            role, has_default = "default", True
        yield _index("Poetry", entry, role)


def _is_public(entry: Table) -> bool:
    return entry.string("name").lower() == "pypi" and "url" not in entry


def _priority(entry: Table) -> str:
    """Before Poetry 1.5, there were two flags."""
    flags = [name for name in ("default", "secondary") if entry.flag(name)]
    return entry.string("priority", flags[0] if flags else "primary")


def _poetry_sources(poetry: Table, indexes: list[OtherIndex]) -> Iterator[OtherSource]:
    tables = [poetry.table("dependencies"), poetry.table("dev-dependencies")]
    tables += [group.table("dependencies") for group in poetry.tables("group").values()]
    for table in tables:
        for key in table.values:
            for entry in [] if isinstance(table.values[key], str) else _entries(table, key):
                is_public = entry.string("source").lower() == "pypi"
                index = None if is_public else _named_index(entry, "source", indexes, key)
                if index or _url(entry) or "path" in entry:
                    platform = entry.string("platform")
                    yield OtherSource(
                        tool="Poetry",
                        package=canonicalize_name(key),
                        index=index,
                        url=_url(entry),
                        local_path=entry.string("path"),
                        marker=_marker(entry, "markers") or (platform and f"sys_platform == {platform!r}"),
                        path=table.path,
                        line=table.line(key),
                    )


def _add_pdm_source(found: OtherSources, entry: Table) -> None:
    """A source with `include_packages` is searched for the other packages too."""
    role: Role = "explicit" if "*" in entry.strings("exclude_packages") else "searched"
    if entry.string("name") == "pypi":
        role = "default"
    index = _index("PDM", entry, role, entry.string("type") == "find_links")
    # Its URL may be in the user's own configuration of PDM.
    if not index.url and role != "default":
        index = replace(index, url=f"${{{re.sub('[^A-Z0-9]', '_', index.name.upper())}_INDEX_URL}}")
    found.indexes.append(index)
    line = entry.line("include_packages")
    for pattern in entry.strings("include_packages"):
        package = canonicalize_name(pattern)
        found.sources.append(OtherSource(tool="PDM", package=package, index=index, path=entry.path, line=line))


def _entries(table: Table, key: str) -> list[Table]:
    """A package has one table, or a list of tables with different markers."""
    return [table.table(key)] if isinstance(table.values[key], dict) else table.array_of_tables(key)


def _named_index(entry: Table, key: str, indexes: list[OtherIndex], package: str) -> OtherIndex | None:
    if key not in entry:
        return None
    name = entry.string(key)
    for index in indexes:
        if index.name.lower() == name.lower():
            return index
    raise entry.error(key, f"there is no index {name!r}, which {package} comes from")


def _url(entry: Table) -> str:
    if "git" in entry:
        return git_source_url({key: entry.string(key) for key in ("git", "subdirectory", *_GIT_REFS) if key in entry})
    url, subdirectory = entry.string("url"), entry.string("subdirectory")
    return f"{url}#subdirectory={subdirectory}" if url and subdirectory else url


def git_source_url(source: Mapping[str, str]) -> str:
    """Return the URL of a requirement for the table that uv or Poetry has for a git source."""
    # git also takes USER@HOST:PATH.
    in_url = parse_git_url(re.sub(r"^([\w.-]+@[\w.-]+):/?", r"ssh://\1/", source["git"].removeprefix("git+")))
    refs = [prefix + source[key] for key, prefix in _GIT_REFS.items() if key in source]
    return str(
        GitUrl(in_url.repository, refs[0] if refs else in_url.ref, source.get("subdirectory", in_url.subdirectory))
    )


def _marker(entry: Table, key: str) -> str:
    return entry.convert(key, parse_dependency, f"package; {entry.string(key)}").marker if entry.string(key) else ""
