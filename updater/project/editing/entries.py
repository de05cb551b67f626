"""The entries of a list of requirements, and the text of its file after one is added, replaced or removed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import tomli
import tomlkit
from packaging.utils import canonicalize_name

from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.project.config.edit import cannot_edit, edit_toml, parse_for_editing
from updater.project.config.table import parse_toml
from updater.project.editing import toml_array
from updater.project.editing.lists import InputList
from updater.project.inputs.lines import logical_lines
from updater.project.inputs.requirement import read_requirement
from updater.project.inputs.requirements_file import split_statement


class Entry(NamedTuple):
    """A requirement in a list."""

    text: str
    """As it is written, without options."""
    line: InputLine
    position: int = 0
    """In an array, how many items come before it."""


class Editor(Protocol):
    """One list in the text of its file. Each edit returns the whole text, after which other entries may have moved."""

    def entries(self) -> list[Entry]:
        """Return the requirements that can be read. `lock` reports the others."""

    def with_added(self, requirement: str) -> str:
        """Put a requirement at the end."""

    def with_replaced(self, entry: Entry, requirement: str) -> str:
        """Put a requirement in the place of an entry, whose comment stays."""

    def without(self, entry: Entry) -> str:
        """Take out an entry, with the comment that follows it on its line."""


def editor_for(root: Path, where: InputList, text: str) -> Editor:
    """Return the editor of a list, given the text of its file."""
    return _ArrayEditor(root, where, text) if where.is_toml else _FileEditor(root, where.path, text)


class _FileEditor:
    """For a requirements file."""

    def __init__(self, root: Path, path: str, text: str) -> None:
        self._root = root
        self._path = path
        self._text = text

    def entries(self) -> list[Entry]:
        entries = []
        for statement in logical_lines(self._text):
            with contextlib.suppress(UsageError):
                requirement, _ = split_statement(statement.text)
                line = read_requirement(self._root, requirement, self._path, statement.first_line)
                entries.append(Entry(requirement.strip(), replace(line, last_line=statement.last_line)))
        return entries

    def with_added(self, requirement: str) -> str:
        """A file that does not end in a newline stays so, and `without` gives the same bytes back."""
        if not self._text:
            return f"{requirement}\n"
        rows = self._text.removesuffix("\n").split("\n")
        # An empty line keeps a stray backslash from joining the two statements.
        gap = [""] if rows[-1].rstrip().endswith("\\") else []
        return "\n".join([*rows, *gap, requirement]) + ("\n" if self._text.endswith("\n") else "")

    def with_replaced(self, entry: Entry, requirement: str) -> str:
        def rewrite(rows: list[str]) -> list[str]:
            _, options = split_statement(next(logical_lines("\n".join(rows))).text)
            indent = rows[0].removesuffix(rows[0].lstrip())
            separator = f" \\\n{indent}    " if len(rows) > 1 else " "
            statement = separator.join([requirement, *(f"{option}={value}" for option, value in options)])
            comment = re.search(r"(?<!\s)\s+#.*", rows[-1])
            return [indent + statement + (comment[0] if comment else "")]

        return self._with_rows(entry, rewrite)

    def without(self, entry: Entry) -> str:
        return self._with_rows(entry, lambda _: [])

    def _with_rows(self, entry: Entry, change: Callable[[list[str]], list[str]]) -> str:
        rows = self._text.split("\n")
        first, last = entry.line.line - 1, min(entry.line.last_line, len(rows))
        # After a stray backslash, an empty line or a comment is what ends the statement.
        if last - first > 1 and rows[last - 1].strip()[:1] in ("", "#"):
            last -= 1
        rows[first:last] = change(rows[first:last])
        return "\n".join(rows)


class _ArrayEditor:
    """For an array in a pyproject.toml, which `with_added` creates if it is missing."""

    def __init__(self, root: Path, where: InputList, text: str) -> None:
        self._root = root
        self._where = where
        self._text = text
        document = parse_toml(text, where.path)
        if where.extra:
            table, key = document.table("project").table("optional-dependencies"), where.extra
        elif where.group:
            table, key = document.table("dependency-groups"), where.group
        else:
            table, key = document.table("project"), "dependencies"
        key = table.keys_by_normalized_name.get(canonicalize_name(key), [key])[0]
        if not isinstance(table.values.get(key, []), list):
            raise table.error(key, f"{key} must be a list", "put it in square brackets")
        self._keys = (*table.keys, key)
        self._span = _span_of_array(text, where.path, self._keys) if key in table else None

    def entries(self) -> list[Entry]:
        return list(self._read_entries(*self._span)) if self._span else []

    def _read_entries(self, start: int, end: int) -> Iterator[Entry]:
        array = self._text[start:end]
        for position, item in enumerate(toml_array.items_of(array)):
            value = tomli.loads(f"value = {array[item.start : item.end]}")["value"]
            number = self._text.count("\n", 0, start + item.start) + 1
            if isinstance(value, str):
                with contextlib.suppress(UsageError):
                    yield Entry(value, read_requirement(self._root, value, self._where.path, number), position)

    def with_added(self, requirement: str) -> str:
        if self._span:
            return self._with_array(lambda array: toml_array.with_appended(array, requirement))

        def create(document: Any) -> None:
            table = reduce(lambda parent, key: parent.setdefault(key, {}), self._keys[:-1], document)
            table[self._keys[-1]] = tomlkit.array(toml_array.with_appended("[\n]", requirement))

        return edit_toml(self._text, self._where.path, create)

    def with_replaced(self, entry: Entry, requirement: str) -> str:
        return self._with_array(lambda array: toml_array.with_replaced(array, entry.position, requirement))

    def without(self, entry: Entry) -> str:
        return self._with_array(lambda array: toml_array.without(array, entry.position))

    def _with_array(self, change: Callable[[str], str]) -> str:
        assert self._span
        start, end = self._span
        return self._text[:start] + change(self._text[start:end]) + self._text[end:]


def _span_of_array(text: str, path: str, keys: Sequence[str]) -> tuple[int, int]:
    """tomlkit gives an array's text, but not its place. That is where another value changes what the key has."""
    array: Any = reduce(getitem, keys, parse_for_editing(text, path))
    for found in re.finditer(re.escape(array.as_string()), text):
        with contextlib.suppress(tomli.TOMLDecodeError):
            probe: Any = tomli.loads(f"{text[: found.start()]}0{text[found.end() :]}")
            if reduce(getitem, keys, probe) == 0:
                return found.span()
    raise cannot_edit(path, f"{'.'.join(keys)} was not found")
