"""Starlark's operators, methods and built-in functions over plain values, within limits.

A function here raises one of `FAILURES` for an operation that it does not support. The evaluator turns that into
`Unknown`.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

MAX_LENGTH = 2**16
"""The longest string, list or dict that an expression may make."""

FAILURES = ArithmeticError, AttributeError, LookupError, TypeError, ValueError

MORE_KEYWORDS = "**"
"""The key that stands for further keywords, or dict entries, whose names are not known."""


@dataclass(frozen=True)
class Unknown:
    """A value that cannot be worked out without running Bazel."""

    source: str
    """The expression or name that has no value here."""


@dataclass(frozen=True)
class Symbol(Unknown):
    """A name that another repository defines. `source` is its name there, whatever alias it has here."""

    label: str
    """The file that it was loaded from."""


@dataclass(frozen=True)
class Struct:
    """The result of `struct(...)`."""

    fields: dict[str, Any]


_SCALARS = str, int, bool, type(None)
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.BitOr: operator.or_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, collection: item in collection,
    ast.NotIn: lambda item, collection: item not in collection,
}
_STRING_METHODS = {
    *("capitalize", "count", "endswith", "find", "lower", "lstrip", "partition"),
    *("removeprefix", "removesuffix", "replace", "rfind", "rpartition", "rsplit", "rstrip"),
    *("split", "splitlines", "startswith", "strip", "title", "upper"),
}
_TYPE_NAMES = {str: "string", list: "list", tuple: "tuple", dict: "dict", int: "int", bool: "bool"}
# Python's templates can do more than Starlark's: pad to any width, and read attributes.
_PERCENT_TEMPLATE = re.compile(r"(?:[^%]|%[sd%])*")
_FORMAT_TEMPLATE = re.compile(r"(?:[^{}]|\{\{|\}\}|\{\w*\})*")


def first_unknown(values: Iterable[Any]) -> Unknown | None:
    """Return the first value that is `Unknown`, if there is one."""
    return next((value for value in values if isinstance(value, Unknown)), None)


def dict_key(value: Any) -> Any:
    """Return a value that is to be used as a key or an index, if it is a scalar or a flat tuple."""
    _require_scalars(value if isinstance(value, tuple) else [value])
    return value


def binary(kind: type, left: Any, right: Any) -> Any:
    """Apply `+`, `-`, `|` or a string's `%`."""
    if kind is ast.Mod and isinstance(left, str):
        return _percent_format(left, right if isinstance(right, tuple) else (right,))
    result = _ARITHMETIC[kind](left, right)
    _check_length(result.bit_length() if isinstance(result, int) else len(result))
    return result


def compare(kind: type, left: Any, right: Any) -> bool:
    """Apply a comparison or `in`."""
    has_scalar_side = isinstance(left, _SCALARS) or isinstance(right, _SCALARS)
    if not (kind in (ast.Eq, ast.NotEq) and has_scalar_side):
        _require_scalars([left])
        _require_scalars(right if isinstance(right, list | tuple | dict) else [right])
    return bool(_COMPARISONS[kind](left, right))


def call_method(owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Call a method of a string, dict or list."""
    if isinstance(owner, str):
        return _string_method(owner, name, arguments, keywords)
    if isinstance(owner, dict):
        return _dict_method(owner, name, arguments, keywords)
    if isinstance(owner, list):
        return _list_method(owner, name, arguments)
    raise AttributeError(name)


def call_builtin(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Call one of `BUILTINS`."""
    if name == "struct":
        return Struct(keywords)
    if name == "dict":
        return _make_dict(arguments, keywords)
    if keywords:
        raise TypeError
    return first_unknown(arguments) or _POSITIONAL_BUILTINS[name](*arguments)


def _require_scalars(values: Iterable[Any]) -> None:
    """Nested values are never printed, hashed or compared: a few lines can nest one that is too large for that."""
    if not all(isinstance(value, _SCALARS) for value in values):
        raise TypeError


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise OverflowError


def _check_filled_length(template: str, placeholder: str, values: Iterable[Any]) -> None:
    values = list(values)
    _require_scalars(values)
    longest = max((len(str(value)) for value in values), default=0)
    _check_length(len(template) + template.count(placeholder) * longest)


def _percent_format(template: str, values: tuple[Any, ...]) -> Any:
    if not _PERCENT_TEMPLATE.fullmatch(template):
        raise ValueError
    unknown = first_unknown(values)
    if unknown:
        return unknown
    _check_filled_length(template, "%", values)
    return template % values


def _string_method(text: str, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if name == "join":
        arguments = list(arguments[0])
    if name == "format":
        keywords = {field: value for field, value in keywords.items() if f"{{{field}}}" in text}
    unknown = first_unknown([*arguments, *keywords.values()])
    if unknown:
        return unknown

    if name == "join":
        _check_length(sum(len(text) + len(part) for part in arguments))
        return text.join(arguments)
    if name == "format" and _FORMAT_TEMPLATE.fullmatch(text):
        _check_filled_length(text, "{", [*arguments, *keywords.values()])
        return text.format(*arguments, **keywords)
    if name == "replace":
        _check_filled_length(text, arguments[0], arguments[1:2])
    if name in _STRING_METHODS:
        return getattr(text, name)(*arguments)
    raise AttributeError(name)


def _dict_method(entries: dict[Any, Any], name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if name in ("items", "keys", "values"):
        return list(getattr(entries, name)())
    if name in ("get", "pop", "setdefault"):
        key = dict_key(arguments[0])
        if key not in entries and MORE_KEYWORDS in entries:
            return entries[MORE_KEYWORDS]
        return getattr(entries, name)(key, *arguments[1:])
    if name == "update":
        return entries.update(_make_dict(arguments, keywords))
    raise AttributeError(name)


def _list_method(items: list[Any], name: str, arguments: list[Any]) -> Any:
    if name not in ("append", "extend", "insert"):
        raise AttributeError(name)
    if name == "extend" and isinstance(arguments[0], Unknown):
        name = "append"
    added = len(arguments[0]) if name == "extend" else 1
    _check_length(len(items) + added)
    return getattr(items, name)(*arguments)


def _make_dict(arguments: list[Any], keywords: dict[str, Any]) -> dict[Any, Any]:
    pairs = arguments[0] if arguments else {}
    if isinstance(pairs, Unknown):
        return {MORE_KEYWORDS: pairs, **keywords}
    if isinstance(pairs, dict):
        pairs = pairs.items()
    return {dict_key(key): value for key, value in pairs} | keywords


def _to_string(value: Any) -> str:
    _require_scalars([value])
    return str(value)


def _to_int(value: Any) -> int:
    _require_scalars([value])
    return int(value)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    _check_length(len(numbers))
    return list(numbers)


def _sort_key(item: Any) -> Any:
    """A pair from `items()` sorts by its key, since its value may be nested."""
    key = item[0] if isinstance(item, tuple) else item
    _require_scalars([key])
    return key


_POSITIONAL_BUILTINS: dict[str, Callable[..., Any]] = {
    "Label": _to_string,
    "bool": bool,
    "enumerate": lambda *arguments: list(enumerate(*arguments)),
    "int": _to_int,
    "len": len,
    "list": list,
    "range": _range,
    "reversed": lambda items: list(reversed(items)),
    "sorted": lambda items: sorted(items, key=_sort_key),
    "str": _to_string,
    "tuple": tuple,
    "type": lambda value: _TYPE_NAMES[type(value)],
    "zip": lambda *sequences: list(zip(*sequences, strict=False)),
}
BUILTINS = {"struct", "dict", *_POSITIONAL_BUILTINS}
