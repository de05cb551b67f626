"""The entries that say where a package of a pyproject.toml comes from, in the tables of uv and Poetry."""

from __future__ import annotations

import posixpath
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit

from updater.model.dependency import InputLine
from updater.project.config.edit import edit_toml
from updater.project.config.table import Table, parse_toml
from updater.project.inputs.project_file import read_project_file
from updater.project.inputs.pyproject import uv_tables


def with_path_source(root: Path, path: str, text: str, line: InputLine) -> str:
    """Return a pyproject.toml that takes a package from the folder or file of a line. PEP 508 has no relative path."""
    source = tomlkit.inline_table()
    # After a project's own two tables comes that of the workspace which lists it.
    if line.member_folder and uv_tables(root, read_project_file(root, line.member_folder))[2:]:
        source["workspace"] = True
    else:
        source["path"] = posixpath.relpath(f"/{line.member_folder or line.local_path}", f"/{posixpath.dirname(path)}")
        if line.member_folder:
            source["editable"] = True

    name = line.dependency.name
    sources = _uv_sources(parse_toml(text, path))
    key = sources.keys_by_normalized_name.get(name, [name])[0]
    if sources.values.get(key) == source.unwrap():
        return text

    def set_source(document: Any) -> None:
        tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
        tool.setdefault("uv", tomlkit.table(is_super_table=True)).setdefault("sources", {})[key] = source

    return edit_toml(text, path, set_source)


def without_sources(path: str, text: str, name: str) -> str:
    """Return a pyproject.toml without a package's entry in [tool.uv.sources] and [tool.poetry.dependencies]."""
    document = parse_toml(text, path)
    tables = [_uv_sources(document), poetry_dependencies(document)]
    found = [(table, key) for table in tables for key in table.keys_by_normalized_name.get(name, ())]

    def delete(editable: Any) -> None:
        for table, key in found:
            entries = reduce(getitem, table.keys, editable)
            del entries[key]

    return edit_toml(text, path, delete) if found else text


def poetry_dependencies(document: Table) -> Table:
    """Return [tool.poetry.dependencies], from which only sources are read."""
    return document.table("tool").table("poetry").table("dependencies")


def _uv_sources(document: Table) -> Table:
    return document.table("tool").table("uv").table("sources")
