"""Names that a module defines only if an optional package is installed, as compat modules do."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from updater.wheeltest.wheel import SITE, Wheel

_MAX_SOURCE_SIZE = 2**22


def words_of_condition(wheel: Wheel, module: str, name: str) -> list[str]:
    """Return the packages that may decide whether a module of the wheel defines a name, the likeliest first.

    They are what is imported in the `try` or `if` that defines it, and the words of that condition.
    """
    words: list[str] = []
    for statement in _top_level_statements(wheel, module):
        if isinstance(statement, ast.Try | ast.If) and name in _bound_names(statement):
            words += _imported_packages(statement)
            if isinstance(statement, ast.If):
                words += re.findall("[a-z0-9]+", ast.unparse(statement.test).lower())
    return sorted(words, key=lambda word: word != name)


def source_of(wheel: Wheel, module: str) -> bytes:
    """Return the source of a module of the wheel, or nothing if it has none."""
    stem = f"{SITE}/{module.replace('.', '/')}"
    member = wheel.files.get(f"{stem}/__init__.py") or wheel.files.get(f"{stem}.py")
    if member is None or member.file_size > _MAX_SOURCE_SIZE:
        return b""
    return wheel.read(member.filename, _MAX_SOURCE_SIZE) or b""


def _top_level_statements(wheel: Wheel, module: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source_of(wheel, module)).body
    except (SyntaxError, ValueError, RecursionError):
        # It may be written for a newer Python than the one that runs this.
        return []


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _imported_packages(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
