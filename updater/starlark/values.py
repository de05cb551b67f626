"""Starlark's operators and built-ins over plain values, within limits. What cannot be worked out is `Unknown`."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

MAX_LENGTH = 2**16
"""Of a string, list or dict that an expression makes."""


@dataclass(frozen=True)
class Unknown:
    source: str
    """The expression or name that has no value here."""


@dataclass(frozen=True)
class Struct:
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
    *("capitalize", "count", "endswith", "find", "lower", "lstrip", "partition", "removeprefix", "removesuffix"),
    *("replace", "rfind", "rpartition", "rsplit", "rstrip", "split", "startswith", "strip", "title", "upper"),
}
_TYPE_NAMES = {str: "string", list: "list", tuple: "tuple", dict: "dict", int: "int", bool: "bool"}

# Each function below raises one of these for an operation that it does not follow.
FAILURES = ArithmeticError, AttributeError, LookupError, TypeError, ValueError


def first_unknown(values: Iterable[Any]) -> Unknown | None:
    return next((value for value in values if isinstance(value, Unknown)), None)


def _scalars(values: Iterable[Any]) -> list[Any]:
    """Nested values are never printed, hashed or compared: a few lines can nest one that is too large for that."""
    values = list(values)
    if not all(isinstance(value, _SCALARS) for value in values):
        raise TypeError
    return values


def _limit(length: int) -> None:
    if length > MAX_LENGTH:
        raise OverflowError


def _limit_text(template: str, mark: str, values: Iterable[Any]) -> None:
    _limit(len(template) + template.count(mark) * max((len(str(each)) for each in _scalars(values)), default=0))


def key(value: Any) -> Any:
    _scalars(value if isinstance(value, tuple) else [value])
    return value


def binary(kind: type, left: Any, right: Any) -> Any:
    if kind is ast.Mod and isinstance(left, str):
        values = right if isinstance(right, tuple) else (right,)
        if not re.fullmatch(r"(?:[^%]|%[sd%])*", left):
            raise ValueError
        if unknown := first_unknown(values):
            return unknown
        _limit_text(left, "%", values)
        return left % values
    result = _ARITHMETIC[kind](left, right)
    _limit(result.bit_length() if isinstance(result, int) else len(result))
    return result


def compare(kind: type, left: Any, right: Any) -> bool:
    if kind in (ast.Eq, ast.NotEq) and (isinstance(left, _SCALARS) or isinstance(right, _SCALARS)):
        return bool(_COMPARISONS[kind](left, right))
    _scalars([left, *(right if isinstance(right, list | tuple | dict) else [right])])
    return bool(_COMPARISONS[kind](left, right))


def method(owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(owner, str):
        return _string_method(owner, name, arguments, keywords)
    if isinstance(owner, dict) and name in ("items", "keys", "values"):
        return list(getattr(owner, name)())
    if isinstance(owner, dict) and name in ("get", "pop", "setdefault"):
        return getattr(owner, name)(key(arguments[0]), *arguments[1:])
    if isinstance(owner, dict) and name == "update":
        return owner.update(builtin("dict", arguments, keywords))
    if isinstance(owner, list) and name in ("append", "extend", "insert"):
        if name == "extend" and isinstance(arguments[0], Unknown):
            name = "append"
        _limit(len(owner) + (len(arguments[0]) if name == "extend" else 1))
        return getattr(owner, name)(*arguments)
    raise AttributeError(name)


def _string_method(text: str, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if name == "join":
        arguments = list(arguments[0])
    if name == "format":
        keywords = {each: value for each, value in keywords.items() if f"{{{each}}}" in text}
    if unknown := first_unknown([*arguments, *keywords.values()]):
        return unknown
    if name == "join":
        _limit(sum(len(text) + len(each) for each in arguments))
        return text.join(arguments)
    if name == "format" and re.fullmatch(r"(?:[^{}]|\{\{|\}\}|\{\w*\})*", text):
        _limit_text(text, "{", [*arguments, *keywords.values()])
        return text.format(*arguments, **keywords)
    if name == "replace":
        _limit_text(text, arguments[0], arguments[1:2])
    if name in _STRING_METHODS:
        return getattr(text, name)(*arguments)
    raise AttributeError(name)


def builtin(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if name == "struct":
        return Struct(keywords)
    if name == "dict":
        pairs = arguments[0] if arguments else {}
        return {key(each): value for each, value in (pairs.items() if isinstance(pairs, dict) else pairs)} | keywords
    if keywords:
        raise TypeError
    if unknown := first_unknown(arguments):
        return unknown
    if name == "type":
        return _TYPE_NAMES[type(arguments[0])]
    if name in ("str", "int", "Label"):
        return (int if name == "int" else str)(*_scalars(arguments[:1]))
    if name == "sorted":
        pairs = [(_scalars(each[:1] if isinstance(each, tuple) else [each]), each) for each in arguments[0]]
        return [each for _, each in sorted(pairs, key=operator.itemgetter(0))]
    if name == "len":
        return len(*arguments)
    if name == "range":
        _limit(len(range(*arguments)))
    sequences: dict[str, Callable[..., Any]] = {"list": list, "range": range, "zip": zip, "enumerate": enumerate}
    return list(sequences[name](*arguments))
