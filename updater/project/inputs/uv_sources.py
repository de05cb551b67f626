"""`[tool.uv.sources]` in an input. Passing over one could let an in-house name come from the public index."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.dependency import parse_dependency
from updater.model.finding import Finding
from updater.model.markers import marker_matches
from updater.model.target import Target
from updater.project.config.indexes import Index, is_same_index, public_index
from updater.project.config.sets import LockSet
from updater.project.config.table import Table
from updater.project.excerpt import url_for_configuration
from updater.project.inputs.pyproject import Pyproject
from updater.system.secrets import VARIABLE, without_credentials


class _Source(NamedTuple):
    """One source that uv would use for a package."""

    package: str
    entry: Table
    line: int | None
    targets: tuple[Target, ...]
    """Those that require the package, and that the source's marker matches."""

    def finding(self, summary: str, fix: str) -> Finding:
        return Finding(
            code=Code.UV_SETTING, summary=summary, fix=fix, path=self.entry.path, line=self.line, package=self.package
        )


def check_uv_sources(pyproject: Pyproject, lock_set: LockSet, named_files: Collection[str]) -> list[Finding]:
    """Return an error, with the lines to write, for each source that the configuration does not account for.

    `named_files` are the packages that the set takes from a URL, a path or a `--find-links` folder.
    """
    findings = []
    unbound: dict[Index, list[_Source]] = {}
    for source in _applicable_sources(pyproject, lock_set):
        if source.package in named_files:
            continue
        if "index" not in source.entry:
            if _on_default_index(source, lock_set):
                findings.append(_file_source_error(source))
            continue
        wanted = _uv_index(pyproject, source)
        findings += _other_index_warnings(source, wanted, lock_set)
        if _on_default_index(source, lock_set) and not _is_default(wanted, lock_set):
            unbound.setdefault(_scoped(wanted, source, lock_set), []).append(source)
    return findings + [_binding_error(index, sources, lock_set) for index, sources in unbound.items()]


def _applicable_sources(pyproject: Pyproject, lock_set: LockSet) -> Iterator[_Source]:
    """As in uv, a source applies only to what the project itself requires, and wins over the workspace's."""
    tables = [settings.table("sources") for settings in pyproject.uv_tables if not settings.flag("no-sources")]
    table_of = {name: table for table in reversed(tables) for name in table.keys_by_normalized_name}
    for package, table in table_of.items():
        required_on = _targets_that_require(package, pyproject, lock_set)
        key = table.keys_by_normalized_name[package][0]
        entries = [table.table(key)] if isinstance(table.values[key], dict) else table.array_of_tables(key)
        for entry in entries:
            marker = _marker(entry)
            targets = tuple(target for target in required_on if marker_matches(marker, target))
            if targets and _is_selected(entry, pyproject):
                yield _Source(package, entry, table.line(key), targets)


def _targets_that_require(package: str, pyproject: Pyproject, lock_set: LockSet) -> list[Target]:
    lines = [line for line in pyproject.lines if line.dependency.name == package]
    all_targets = [target for spec in lock_set.locks for target in spec.targets]
    return [
        target
        for target in all_targets
        if any(line.applies_to(target) for line in lines)
        if not any(exclusion.matches(package, target) for exclusion in lock_set.exclude_dependencies)
    ]


def _marker(entry: Table) -> str:
    if "marker" not in entry:
        return ""
    return entry.convert("marker", parse_dependency, f"package; {entry.string('marker')}").marker


def _is_selected(entry: Table, pyproject: Pyproject) -> bool:
    """A source may be limited to one extra or dependency group."""
    if "extra" in entry:
        return canonicalize_name(entry.string("extra")) in pyproject.extras
    if "group" in entry:
        return canonicalize_name(entry.string("group")) in pyproject.groups
    return True


def _on_default_index(source: _Source, lock_set: LockSet) -> bool:
    return any(lock_set.index_for(source.package, target.platform) == lock_set.index for target in source.targets)


def _uv_index(pyproject: Pyproject, source: _Source) -> Index:
    name = source.entry.string("index")
    for settings in pyproject.uv_tables:
        for table in settings.array_of_tables("index"):
            if table.string("name") == name:
                return Index(name=name, url=table.string("url"), flat=table.string("format") == "flat")
    raise source.entry.error("index", f"[[tool.uv.index]] has no index {name!r}, which {source.package} comes from")


def _is_default(index: Index, lock_set: LockSet) -> bool:
    """The configured default may be a mirror of the public index."""
    return is_same_index(index.url, lock_set.index.url) or is_same_index(index.url, public_index())


def _scoped(index: Index, source: _Source, lock_set: LockSet) -> Index:
    """Return an index with the platforms and the set to which a source is limited."""
    marker = _marker(source.entry)
    targets = [target for spec in lock_set.locks for target in spec.targets if marker_matches(marker, target)]
    platforms = tuple(dict.fromkeys(target.platform.name for target in targets))
    if len(platforms) < len(lock_set.platforms):
        index = replace(index, platforms=platforms)
    if "extra" in source.entry or "group" in source.entry:
        index = replace(index, sets=(lock_set.name,))
    return index


def _other_index_warnings(source: _Source, wanted: Index, lock_set: LockSet) -> Iterator[Finding]:
    """A binding is a choice of the user's, such as a mirror, so it wins."""
    for index in dict.fromkeys(lock_set.index_for(source.package, target.platform) for target in source.targets):
        if index != lock_set.index and not is_same_index(index.url, wanted.url) and not VARIABLE.search(index.url):
            summary = f"uv takes {source.package} from its index {wanted.name}, and we take it from another address"
            fix = f"give both the same url, if [tool.updater.indexes.{index.name}] is not meant to differ"
            yield replace(source.finding(summary, fix), severity="warning")


def _binding_error(index: Index, sources: list[_Source], lock_set: LockSet) -> Finding:
    packages = [source.package for source in sources]
    summary = f"uv takes {', '.join(packages)} from the index {index.name}, which [tool.updater] does not say"
    if not index.url.startswith(("http://", "https://")):
        return sources[0].finding(summary, f"add the line --find-links {index.url} to a requirements file in input")

    name = index.name
    while any(name == other.name for other in lock_set.bound_indexes):
        name += "-2"
    settings = {
        "url": url_for_configuration(index.url),
        "packages": packages,
        "platforms": index.platforms,
        "sets": index.sets,
        "format": "flat" if index.flat else "",
    }
    key = name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)
    lines = [f"[tool.updater.indexes.{key}]"]
    lines += [f"{setting} = {json.dumps(value)}" for setting, value in settings.items() if value]
    return sources[0].finding(summary, "\n  ".join([f"add to {lock_set.config_name}:", *lines]))


def _file_source_error(source: _Source) -> Finding:
    entry = source.entry
    package = source.package
    override = "in [tool.updater], set override-dependencies = [{}]"
    if "url" in entry:
        requirement = f"{package} @ {without_credentials(entry.string('url'))}"
        if "subdirectory" in entry:
            requirement += f"#subdirectory={entry.string('subdirectory')}"
        return source.finding(f"uv takes {package} from a URL", override.format(json.dumps(requirement)))

    place = "a git repository" if "git" in entry else "a local path"
    options = [
        f'exclude-dependencies = ["{package}"], if Bazel builds it; add what it requires to input',
        f'override-dependencies = ["{package} @ PATH_OR_URL"], to lock a wheel or source archive of it',
    ]
    fix = "\n  ".join(["in [tool.updater], set one of", *options])
    return source.finding(f"uv takes {package} from {place}, and it would be locked from the default index", fix)
