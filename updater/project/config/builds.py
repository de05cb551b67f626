"""Readers for the settings of source builds. Each has the name and the meaning that it has in uv."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from updater.model.dependency import InputLine, parse_dependency
from updater.project.config.dependencies import parse_name
from updater.project.config.table import ListItem, Table

_Value = TypeVar("_Value")


def read_build_constraints(table: Table, key: str) -> tuple[InputLine, ...]:
    """Return a list of constraints on the tools that source builds install."""
    lines = []
    for item in table.list_items(key):
        line = _read_line(item)
        if line.dependency.extras:
            raise item.error("a constraint cannot have extras", "drop the extras")
        lines.append(replace(line, constraint=True))
    return tuple(lines)


def read_extra_build_dependencies(table: Table, key: str) -> dict[str, tuple[InputLine, ...]]:
    """Return, by package, what to install for its build beyond what it asks for."""
    return {name: tuple(line for line, _ in tools) for name, tools in _by_package(table, key, _read_tools).items()}


def read_match_runtime(table: Table, key: str) -> dict[str, frozenset[str]]:
    """Return, by package, those of its extra build dependencies that must have their locked version."""
    return {
        name: frozenset(line.dependency.name for line, must_match in tools if must_match)
        for name, tools in _by_package(table, key, _read_tools).items()
    }


def read_build_variables(table: Table, key: str) -> dict[str, dict[str, str]]:
    """Return, by package, the environment variables of its build."""
    return _by_package(table, key, _read_variables)


def read_config_settings(table: Table, key: str) -> dict[str, dict[str, str | list[str]]]:
    """Return, by package, what its build backend gets as `config_settings` (PEP 517)."""
    return _by_package(table, key, _read_config_settings)


def _by_package(table: Table, key: str, read: Callable[[Table, str], _Value]) -> dict[str, _Value]:
    packages = table.table(key)
    values: dict[str, _Value] = {}
    for written_name in packages.values:
        name = packages.convert(written_name, parse_name, written_name)
        if name in values:
            raise packages.error(written_name, f"{name} is listed twice, in two spellings", "merge the two")
        values[name] = read(packages, written_name)
    return values


def _read_tools(packages: Table, key: str) -> list[tuple[InputLine, bool]]:
    """Each entry is a requirement, or a table with `requirement` and `match-runtime`."""
    entries = packages.values[key]
    if not isinstance(entries, list) or not any(isinstance(entry, dict) for entry in entries):
        return [(_read_line(item), False) for item in packages.list_items(key)]
    tables = []
    for entry in entries:
        values = entry if isinstance(entry, dict) else {"requirement": entry}
        table = Table(values, packages.path, packages.text, (*packages.keys, key))
        table.allow_only({"requirement", "match-runtime"})
        tables.append(table)
    items = packages.locate_items(key, [table.string("requirement") for table in tables])
    return [(_read_line(item), table.flag("match-runtime")) for item, table in zip(items, tables, strict=True)]


def _read_line(item: ListItem) -> InputLine:
    dependency = item.convert(parse_dependency, item.text)
    if dependency.url:
        raise item.error("a build tool cannot be named by URL", "bind it to an index instead")
    return InputLine(dependency, item.path, item.line)


def _read_variables(packages: Table, key: str) -> dict[str, str]:
    variables = packages.string_table(key)
    for name, value in variables.items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
            raise packages.table(key).error(name, f"{name!r} cannot be set as an environment variable")
    return variables


def _read_config_settings(packages: Table, key: str) -> dict[str, str | list[str]]:
    table = packages.table(key)
    return {
        name: list(table.strings(name)) if isinstance(value, list) else table.string(name)
        for name, value in table.values.items()
    }
