"""Edits to the text of a TOML array, from its opening bracket to its closing one.

tomlkit finds an array for us, but does not edit it: it can append an item inside a comment, and leaves commas behind.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    "{3} (?:[^\\]|\\.)*? "{3,5} | '{3} .*? '{3,5} | "(?:[^"\\]|\\.)*" | '[^']*'    # a string
    | \#[^\n]*                                                                     # a comment
    | [][{},]
    """,
    re.VERBOSE | re.DOTALL,
)
_REST_OF_ROW = re.compile(r"[ \t]*(#[^\n]*)?\n")
_DEFAULT_INDENT = "    "


class Item(NamedTuple):
    """Where a string or an inline table stands in the text of an array."""

    start: int
    end: int
    comma: int | None = None
    """The position of the comma after it."""


def items_of(array: str) -> list[Item]:
    """Return the items of an array, in order."""
    items: list[Item] = []
    depth = 0
    start = 0
    for token in _TOKEN.finditer(array, 1, len(array) - 1):
        character = token[0][0]
        if depth == 0:
            start = token.start()
        depth += (character in "[{") - (character in "]}")
        if depth or character == "#":
            continue
        if character != ",":
            items.append(Item(start, token.end()))
        elif items:
            items[-1] = items[-1]._replace(comma=token.start())
    return items


def with_appended(array: str, value: str) -> str:
    """Return the array with one more string, laid out like the item before it."""
    items = items_of(array)
    if not items:
        rows, newline, last_row = array.rpartition("\n")
        literal = _literal(value, like="")
        return f"{rows}\n{_DEFAULT_INDENT}{literal},\n{last_row}" if newline else f"[{literal}]"

    last = items[-1]
    literal = _literal(value, like=array[last.start :])
    _, newline, start_of_row = array[: last.start].rpartition("\n")
    indent = start_of_row.removesuffix(start_of_row.lstrip()) if newline else _DEFAULT_INDENT
    rest_of_row = _REST_OF_ROW.match(array, last.end if last.comma is None else last.comma + 1)
    if not rest_of_row:
        separator = " " if start_of_row.strip() else f"\n{indent}"
        return f"{array[: last.end]},{separator}{literal}{array[last.end :]}"
    above, below = array[: rest_of_row.end()], array[rest_of_row.end() :]
    if last.comma is None:
        return f"{above[: last.end]},{above[last.end :]}{indent}{literal}\n{below}"
    return f"{above}{indent}{literal},\n{below}"


def with_replaced(array: str, position: int, value: str) -> str:
    """Return the array with a string in place of one item."""
    item = items_of(array)[position]
    return array[: item.start] + _literal(value, like=array[item.start :]) + array[item.end :]


def without(array: str, position: int) -> str:
    """Return the array without one item. If that has a row to itself, the row goes, with its comment."""
    items = items_of(array)
    item = items[position]
    before, after = array[: item.start], array[item.end :]
    if item.comma is not None:
        after = array[item.end : item.comma] + array[item.comma + 1 :]
    elif position and (comma := items[position - 1].comma):
        before = array[:comma] + array[comma + 1 : item.start]

    rest_of_row = _REST_OF_ROW.match(after)
    without_indent = before.rstrip(" \t")
    if rest_of_row and without_indent.endswith("\n"):
        return without_indent + after[rest_of_row.end() :]
    if not rest_of_row and after.strip() != "]":
        return before + after.lstrip(" \t")
    follows_comment = "#" in array[items[position - 1].end if position else 0 : item.start]
    return (without_indent if follows_comment else before.rstrip()) + after


def _literal(value: str, like: str) -> str:
    """A marker takes the quotes that the string does not, so that nothing needs escaping."""
    if like.startswith("'") and "'" not in value:
        return f"'{value}'"
    return json.dumps(value if "'" in value else value.replace('"', "'"), ensure_ascii=False)
