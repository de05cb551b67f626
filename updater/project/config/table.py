"""Typed access to a TOML table, with errors that give the file and line."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import tomli
from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.system.excerpt import excerpt

_Value = TypeVar("_Value")
_KeyPath = tuple[str, ...]

_MAX_LISTED_CHOICES = 30
_MAX_LOCATED_DEPTH = 10
_TABLE_HEADER = re.compile(r"""\s*\[+([\w."' -]+)\]+\s*(#|$)""")
_ASSIGNMENT = re.compile(r"""([\w."' \t-]+)=""")
_COMMENT_OR_STRING = re.compile(r"""#.*|"((?:[^"\\]|\\.)*)"?|'([^']*)'?""")
# Curly quotes and the no-break space, which come with text pasted from a web page.
_PASTED_PUNCTUATION = frozenset("\u2018\u2019\u201c\u201d\u00a0")


def parse_toml(text: str, path: str) -> Table:
    """Return the top-level table of a TOML document. `path` is for messages."""
    try:
        return Table(tomli.loads(text), path, text)
    except tomli.TOMLDecodeError as error:
        fix = None
        if _PASTED_PUNCTUATION.intersection(text.split("\n")[error.lineno - 1]):
            fix = "replace the curly quotes or no-break spaces on this line with plain ones"
        message = f"this is not valid TOML: {error.msg}"
        raise UsageError(message, path=path, line=error.lineno, fix=fix) from None
    except RecursionError:
        raise UsageError("this TOML is nested too deeply", path=path) from None
    except ValueError:
        # Python refuses to convert an integer of thousands of digits.
        number = re.search("[0-9_]{640}", text)
        line = text.count("\n", 0, number.start()) + 1 if number else None
        raise UsageError("this number is too long", path=path, line=line) from None


def suggest_spelling(word: str, known: Iterable[str]) -> str:
    """Return the fix for a mistyped word: the closest known word, or else the choices."""
    import difflib

    known = sorted(known)
    closest = difflib.get_close_matches(word.lower(), known, n=1)
    if closest:
        return f"did you mean {closest[0]}?"
    if 0 < len(known) <= _MAX_LISTED_CHOICES:
        return f"use one of: {', '.join(known)}"
    return "check the spelling"


class ListItem(NamedTuple):
    """One string of a list, and where it is written."""

    text: str
    path: str
    line: int

    def error(self, message: str, fix: str | None = None) -> UsageError:
        """Return an error at this item's line."""
        return UsageError(message, path=self.path, line=self.line or None, fix=fix)

    def convert(self, parse: Callable[[str], _Value], text: str) -> _Value:
        """Return `parse(text)`, and report its ValueError at this item."""
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(f"{excerpt(self.text)!r} is not valid: {error}") from None


@dataclass(frozen=True, eq=False)
class Table:
    """One table of a TOML file. Its getters raise UsageError for a value of the wrong type."""

    values: dict[str, Any] = field(repr=False)
    path: str
    text: str = field(repr=False)
    """The whole file, in which `line` looks for keys."""
    keys: _KeyPath = ()
    """The table's name, such as `("tool", "updater")`."""
    inherited: dict[str, Table] = field(default_factory=dict, repr=False)
    """For each value that came from another table, that table."""
    lines_before: int = 0
    """If `text` is only a part of the file, the number of lines above that part."""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    @cached_property
    def keys_by_normalized_name(self) -> dict[str, list[str]]:
        """For a table whose keys are names of packages, extras or groups: the keys that spell each name."""
        keys: dict[str, list[str]] = {}
        for key in self.values:
            keys.setdefault(canonicalize_name(key), []).append(key)
        return keys

    def inheriting(self, parent: Table, keys: Iterable[str]) -> Table:
        """Return this table with the parent's value for each of `keys` that it does not set itself."""
        inherited = {key: parent for key in keys if key in parent and key not in self}
        parent_values = {key: parent.values[key] for key in inherited}
        return replace(self, values=parent_values | self.values, inherited=inherited)

    def line(self, key: str = "") -> int | None:
        """Return the line that sets a key or, failing that, the line of the nearest table around it."""
        if key in self.inherited:
            return self.inherited[key].line(key)
        wanted = (*self.keys, key) if key else self.keys
        lines = _locate_keys(self.text)
        if wanted in lines.first_mention:
            return self.lines_before + lines.first_mention[wanted]
        for depth in reversed(range(1, len(wanted))):
            if wanted[:depth] in lines.definition:
                return self.lines_before + lines.definition[wanted[:depth]]
        return None

    def error(self, key: str, message: str, fix: str | None = None) -> UsageError:
        """Return an error at the line of a key, or of the table itself if `key` is empty."""
        return UsageError(message, path=self.path, line=self.line(key), fix=fix)

    def warning(self, key: str, code: Code, summary: str, fix: str | None = None) -> Finding:
        """Return a warning at the line of a key, or of the table itself if `key` is empty."""
        return Finding(code=code, summary=summary, fix=fix, path=self.path, line=self.line(key), severity="warning")

    def allow_only(self, known: Collection[str]) -> None:
        """Raise one error that names every unknown key."""
        findings = []
        for key in self.values:
            if key not in known:
                message = f"[{'.'.join(self.keys)}] has no key {key!r}"
                findings += self.error(key, message, suggest_spelling(key, known)).findings
        if findings:
            raise UsageError.from_findings(findings)

    def table(self, key: str) -> Table:
        """Return a sub-table, which is empty if the key is not set."""
        if key in self.inherited:
            return self.inherited[key].table(key)
        values = self._get(key, dict, "a table", {})
        return Table(values, self.path, self.text, (*self.keys, key), lines_before=self.lines_before)

    def array_of_tables(self, key: str) -> list[Table]:
        """Return the tables of [[key]], or of a list of inline tables."""
        if key in self.inherited:
            return self.inherited[key].array_of_tables(key)
        keys = (*self.keys, key)
        entries = self.values.get(key, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise self.error(key, f"{key} must be a list of tables", f"start each entry with [[{'.'.join(keys)}]]")

        rows = self.text.split("\n")
        headers = map(_TABLE_HEADER.match, rows)
        starts = [index for index, header in enumerate(headers) if header and _split_key(header[1]) == keys]
        if len(starts) != len(entries):
            return [Table(entry, self.path, self.text, keys) for entry in entries]
        # The entries have the same keys, so each looks for lines only in its own part of the file.
        ends = [*starts[1:], len(rows)]
        return [
            Table(entry, self.path, "\n".join(rows[start:end]), keys, lines_before=start)
            for entry, start, end in zip(entries, starts, ends, strict=False)
        ]

    def tables(self, key: str) -> dict[str, Table]:
        """Return the named tables under a key, as in [sets.NAME]."""
        parent = self.table(key)
        return {name: parent.table(name) for name in parent.values}

    def string(self, key: str, default: str = "") -> str:
        """Return a string value."""
        return self._get(key, str, "a string in quotes", default)

    def flag(self, key: str, default: bool = False) -> bool:
        """Return a boolean value."""
        return self._get(key, bool, "true or false", default)

    def strings(self, key: str, default: Iterable[str] = ()) -> tuple[str, ...]:
        """Return a list of strings. One string alone counts as a list of one."""
        value = self.values.get(key, list(default))
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            # Numbers cannot be converted: TOML has already read an unquoted 3.10 as 3.1.
            raise self.error(key, f"{key} must be a list of strings", "put each value in quotes")
        return tuple(items)

    def list_items(self, key: str) -> tuple[ListItem, ...]:
        """Return a list of strings, each with its own line or, if that cannot be told, an earlier one."""
        return self.locate_items(key, self.strings(key))

    def locate_items(self, key: str, texts: Sequence[str]) -> tuple[ListItem, ...]:
        """Return strings that a key's list contains in this order, each with its line."""
        if key in self.inherited:
            return self.inherited[key].locate_items(key, texts)
        line = self.line(key) or self.lines_before + 1
        literals = _string_literals(self.text, line - self.lines_before)
        items = []
        for text in texts:
            # A marker's quotes may be escaped in the file, so only what comes before them is compared.
            start = _before_escapes(text)
            for number, literal in literals:
                if _before_escapes(literal) == start:
                    line = self.lines_before + number
                    break
            items.append(ListItem(text, self.path, line))
        return tuple(items)

    def string_table(self, key: str) -> dict[str, str]:
        """Return a sub-table whose values are all strings."""
        entries = self.table(key)
        return {name: entries.string(name) for name in entries.values}

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        """Return a string value that must be one of `choices`."""
        value = self.string(key, default)
        if value not in choices:
            raise self.error(key, f"{key} cannot be {value!r}", suggest_spelling(value, choices))
        return value

    def convert(self, key: str, parse: Callable[[str], _Value], text: str) -> _Value:
        """Return `parse(text)`, and report its ValueError at the key that the text came from."""
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(key, f"{key}: {error}") from None

    def _get(self, key: str, kind: type[_Value], description: str, default: _Value) -> _Value:
        value = self.values.get(key, default)
        if not isinstance(value, kind):
            raise self.error(key, f"{key} must be {description}")
        return value


class _KeyLines(NamedTuple):
    definition: dict[_KeyPath, int]
    """The line of each table header and assignment."""
    first_mention: dict[_KeyPath, int]
    """The first line that defines a key or anything below it."""


@lru_cache(maxsize=8)
def _locate_keys(text: str) -> _KeyLines:
    """No TOML parser that is fast enough for `check` reports lines, so headers and assignments are scanned."""
    lines = _KeyLines({}, {})
    section: _KeyPath = ()
    for number, line in enumerate(_split_lines(text), 1):
        header = _TABLE_HEADER.match(line)
        assignment = _ASSIGNMENT.match(line)
        if header:
            key_path = section = _split_key(header[1])
        elif assignment:
            key_path = section + _split_key(assignment[1])
        else:
            continue
        lines.definition.setdefault(key_path, number)
        for depth in range(1, len(key_path) + 1):
            lines.first_mention.setdefault(key_path[:depth], number)
    return lines


def _split_key(dotted_key: str) -> _KeyPath:
    parts = re.findall(r""""[^"]*"|'[^']*'|[\w-]+""", dotted_key)
    return tuple(part.strip("\"'") for part in parts[:_MAX_LOCATED_DEPTH])


@lru_cache(maxsize=8)
def _split_lines(text: str) -> list[str]:
    return text.split("\n")


def _string_literals(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Yield the line and the content of each string from `first_line` on, except those in comments."""
    lines = _split_lines(text)
    for number in range(first_line, len(lines) + 1):
        for found in _COMMENT_OR_STRING.finditer(lines[number - 1]):
            content = found[1] or found[2]
            if content:
                yield number, content


def _before_escapes(text: str) -> str:
    return re.split(r"""["'\\]""", text, maxsplit=1)[0]
