"""What a scan of Starlark files looks for, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from updater.starlark.operations import Unknown


@dataclass(frozen=True, order=True)
class Span:
    """Some lines of a file."""

    path: str
    line: int
    end_line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Call:
    """One evaluation of a call. A call in a loop or a macro is evaluated several times."""

    name: str
    """The function's name where it is defined, whatever alias it has here: `http_archive`, `pip.parse`."""
    origin: str
    """The label of the file that defines the function, if that is in another repository."""
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    """Any value may be `Unknown` or contain one. See also `MORE_KEYWORDS`."""
    span: Span
    statement: Span
    """The statement that the call is part of, such as a whole comprehension."""
    keyword_lines: Mapping[str, int] = field(default_factory=dict)
    entry: str
    """The file whose evaluation led here. A relative label is relative to its package."""
    callers: tuple[Call, ...] = ()
    """The calls of macros that led here, outermost first."""
    parameters: frozenset[str] | None = None
    """For a macro or repository rule in this repository, its parameters, with MORE_KEYWORDS for `**kwargs`."""

    @property
    def last_name(self) -> str:
        """The name with no owner: `parse` for `pip.parse`."""
        return self.name.rpartition(".")[2]

    def string(self, keyword: str) -> str | None:
        """Return a keyword's value if it is a known string."""
        value = self.keywords.get(keyword)
        return value if isinstance(value, str) else None

    def line_of(self, keyword: str) -> int:
        """Return the line of a keyword, or of the call if the keyword comes from `**kwargs`."""
        return self.keyword_lines.get(keyword, self.span.line)


@dataclass(frozen=True)
class CallResult(Unknown):
    """The value of a call that the query matched, such as a `package_annotation(...)`."""

    call: Call


@dataclass(frozen=True)
class Query:
    """The calls that a scan collects."""

    matches: Callable[[Call], bool]
    is_clue: Callable[[str], bool]
    """Whether a name, keyword or string suggests such a call. Unreached code is only run if it has a clue."""


@dataclass(frozen=True)
class Gap:
    """A part of a valid file that was not evaluated, so calls may have been missed."""

    path: str
    line: int
    reason: str
