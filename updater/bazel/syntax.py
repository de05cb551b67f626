"""Writing Starlark as buildifier would lay it out."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# buildifier puts these first, and the rest in alphabetical order.
_LEADING = ("name", "module_name", "size", "timeout")


@dataclass(frozen=True)
class Name:
    """A variable, where any other string is text."""

    name: str


def literal(value: object) -> str:
    if isinstance(value, Name):
        return value.name
    if isinstance(value, str):
        escaped = re.sub(r'[\\"\x00-\x1f\x7f]', lambda found: _ESCAPES.get(found[0], f"\\{ord(found[0]):03o}"), value)
        return f'"{escaped}"'
    if isinstance(value, Mapping):
        return _spread("{", [f"{literal(key)}: {literal(each)}" for key, each in sorted(value.items())], "}")
    if isinstance(value, list | tuple):
        items = [literal(each) for each in value]
        return f"[{items[0]}]" if len(items) == 1 else _spread("[", items, "]")
    return repr(value)


def call(function: str, /, *positional: object, **keywords: object) -> str:
    """A keyword whose value is None is left out."""
    given = [key for key, value in keywords.items() if value is not None]
    given.sort(key=lambda key: (_LEADING.index(key) if key in _LEADING else len(_LEADING), key))
    arguments = [*map(literal, positional), *(f"{key} = {literal(keywords[key])}" for key in given)]
    if (positional or len(arguments) < 2) and not any("\n" in each for each in arguments):
        return f"{function}({', '.join(arguments)})"
    return function + _spread("(", arguments, ")")


def load(label: str, *symbols: str) -> str:
    return call("load", label, *sorted(symbols))


def function(name: str, summary: str, statements: Iterable[str]) -> str:
    body = "\n\n".join(statements)
    waiver = "# buildifier: disable=unnamed-macro\n" * bool(re.search(r"(?m)^native\.", body))
    gap = "\n" * body.startswith("#")
    return f"{waiver}def {name}():\n" + indent(f'"""{summary}"""\n{gap}{body}').rstrip()


def indent(text: str) -> str:
    return re.sub(r"(?m)^(?=.)", "    ", text)


def comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def document(*sections: str) -> str:
    return "\n\n".join(section.strip("\n") for section in sections if section) + "\n"


def _spread(opening: str, items: list[str], closing: str) -> str:
    return opening + "".join(f"\n{indent(item)}," for item in items) + "\n" * bool(items) + closing
