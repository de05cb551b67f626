"""Readers for the settings that change what packages depend on: overrides, exclusions and declared metadata."""

from __future__ import annotations

import re

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.active import Exclusion
from updater.model.declared import DeclaredMetadata
from updater.model.dependency import parse_dependency
from updater.project.config.table import ListItem, Table

_METADATA_KEYS = {"name", "version", "requires-dist", "requires-python", "provides-extra", "provides-extras"}


def read_requirement_texts(table: Table, key: str) -> tuple[ListItem, ...]:
    """Return a list of requirements unparsed. They may name files, so they are read along with the inputs."""
    _refuse_scoped_entries(table, key)
    return table.list_items(key)


def read_exclusions(table: Table, key: str) -> tuple[Exclusion, ...]:
    """Return a list of package names or patterns, each with an optional marker."""
    _refuse_scoped_entries(table, key)
    exclusions = []
    for item in table.list_items(key):
        pattern, _, marker = (part.strip() for part in item.text.partition(";"))
        if not re.fullmatch(r"[A-Za-z0-9_.*?-]+", pattern):
            message = f"{key} takes package names or patterns such as nvidia-*, not {item.text!r}"
            raise item.error(message, "to rule out some versions, use constraint-dependencies")
        if marker:
            marker = item.convert(parse_dependency, f"package; {marker}").marker
        exclusions.append(Exclusion(canonicalize_name(pattern), marker, item.line))
    return tuple(exclusions)


def _refuse_scoped_entries(table: Table, key: str) -> None:
    entries = table.values.get(key)
    if isinstance(entries, list) and any(isinstance(entry, dict) for entry in entries):
        message = f"{key} applies to every package's dependencies, so it takes strings and not tables"
        fix = "to change the dependencies of one package, declare them in dependency-metadata"
        raise table.error(key, message, fix)


def read_declared_metadata(table: Table, key: str) -> dict[tuple[str, Version | None], DeclaredMetadata]:
    """Return the entries of an array of tables, by package and version."""
    entries: dict[tuple[str, Version | None], DeclaredMetadata] = {}
    for entry_table in table.array_of_tables(key):
        entry = _read_metadata_entry(entry_table)
        if entries.setdefault((entry.name, entry.version), entry) is not entry:
            release = f"{entry.name} {entry.version}" if entry.version else entry.name
            raise entry_table.error("name", f"{key} has two entries for {release}", "remove one")
    return entries


def _read_metadata_entry(table: Table) -> DeclaredMetadata:
    table.allow_only(_METADATA_KEYS)
    if "name" not in table:
        raise table.error("", "an entry of dependency-metadata needs a name")
    requires = {item.convert(parse_dependency, item.text) for item in table.list_items("requires-dist")}
    extras = {extra for dependency in requires for extra in dependency.marker_extras}
    # uv reads both spellings.
    for key in "provides-extra", "provides-extras":
        extras.update(item.convert(parse_name, item.text) for item in table.list_items(key))
    return DeclaredMetadata(
        name=table.convert("name", parse_name, table.string("name")),
        version=table.convert("version", Version, table.string("version")) if "version" in table else None,
        requires=tuple(sorted(requires, key=str)),
        extras=frozenset(extras),
        requires_python=str(table.convert("requires-python", SpecifierSet, table.string("requires-python"))),
        line=table.line("name"),
    )


def parse_name(text: str) -> str:
    """Return a package or an extra in normalized form. Raises ValueError."""
    return canonicalize_name(text.strip(), validate=True)
