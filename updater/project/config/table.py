"""Typed access to a TOML table, with errors that give the file and line."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import tomli

from updater.model.errors import UsageError

_Value = TypeVar("_Value")


def parse_toml(text: str, path: str) -> Table:
    try:
        return Table(tomli.loads(text), path, text)
    except tomli.TOMLDecodeError as error:
        fix = None
        if re.search("[\u2018\u2019\u201c\u201d\u00a0]", text.split("\n")[error.lineno - 1]):
            fix = "replace the curly quotes or no-break spaces on this line with plain ones"
        raise UsageError(f"this is not valid TOML: {error.msg}", path=path, line=error.lineno, fix=fix) from None
    except RecursionError:
        raise UsageError("this TOML is nested too deeply", path=path) from None


def suggest_spelling(word: str, known: Iterable[str]) -> str:
    """The way out for a mistyped word."""
    import difflib

    known = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    if nearest:
        return f"did you mean {nearest[0]}?"
    return f"use one of: {', '.join(known)}" if 0 < len(known) <= 30 else "check the spelling"


class Table:
    def __init__(self, values: dict[str, Any], path: str, text: str, keys: tuple[str, ...] = ()) -> None:
        self.values, self.path, self.text, self.keys = values, path, text, keys

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def line(self, key: str = "") -> int | None:
        """The line that sets a key or, failing that, the nearest table around it."""
        wanted = (*self.keys, key) if key else self.keys
        section: tuple[str, ...] = ()
        best, depth = None, 0
        for number, line in enumerate(self.text.split("\n"), 1):
            if found := re.match(r"\s*\[+([\w.\"' -]+)\]+\s*(#|$)", line):
                here = section = _split_key(found[1])
            elif found := re.match(r"([\w.\"' \t-]+)=", line):
                here = section + _split_key(found[1])
            else:
                continue
            shared = min(len(here), len(wanted))
            if here[:shared] == wanted[:shared] and shared > depth:
                best, depth = number, shared
        return best

    def error(self, key: str, message: str, fix: str | None = None) -> UsageError:
        return UsageError(message, path=self.path, line=self.line(key), fix=fix)

    def allow_only(self, known: Collection[str]) -> None:
        errors = [
            self.error(key, f"[{'.'.join(self.keys)}] has no key {key!r}", suggest_spelling(key, known))
            for key in self.values
            if key not in known
        ]
        if errors:
            raise UsageError.from_findings(error.findings[0] for error in errors)

    def table(self, key: str) -> Table:
        """A sub-table, empty where there is none."""
        return Table(self._get(key, dict, "a table", {}), self.path, self.text, (*self.keys, key))

    def tables(self, key: str) -> dict[str, Table]:
        """The named tables under a key, as in [sets.NAME]."""
        parent = self.table(key)
        return {name: parent.table(name) for name in parent.values}

    def string(self, key: str, default: str = "") -> str:
        return self._get(key, str, "a string in quotes", default)

    def flag(self, key: str, default: bool = False) -> bool:
        return self._get(key, bool, "true or false", default)

    def strings(self, key: str, default: Iterable[str] = ()) -> tuple[str, ...]:
        """A list of strings. One string alone counts as a list of one."""
        value = self.values.get(key, list(default))
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            # TOML has already read an unquoted 3.10 as 3.1.
            raise self.error(key, f"{key} must be a list of strings", "put each value in quotes")
        return tuple(items)

    def string_table(self, key: str) -> dict[str, str]:
        entries = self.table(key)
        return {name: entries.string(name) for name in entries.values}

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.string(key, default)
        if value not in choices:
            raise self.error(key, f"{key} cannot be {value!r}", suggest_spelling(value, choices))
        return value

    def convert(self, key: str, parse: Callable[[str], _Value], text: str) -> _Value:
        """Apply a parser to a key's text, and locate its ValueError."""
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(key, f"{key}: {error}") from None

    def _get(self, key: str, kind: type[_Value], wording: str, default: _Value) -> _Value:
        value = self.values.get(key, default)
        if not isinstance(value, kind):
            raise self.error(key, f"{key} must be {wording}")
        return value


def _split_key(text: str) -> tuple[str, ...]:
    return tuple(part.strip("\"'") for part in re.findall(r"\"[^\"]*\"|'[^']*'|[\w-]+", text))
