"""Splitting a lock's text into statements, each with the comments below it.

This is more lenient than pip, so that the pins of a damaged lock are kept. syntax.py reports the difference.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

NumberedLines = Iterable[tuple[int, str]]

_COMMENT_START = re.compile(r"\s#")


class Statement(NamedTuple):
    """One requirement or option, which backslashes may continue over several lines."""

    line: int
    rows: list[str]
    """Its lines, exactly as they are written."""
    comments: list[str]
    """The comments between it and the next statement, without their `#`."""

    @property
    def text(self) -> str:
        """The statement on one line, without backslashes and comments, and with single spaces."""
        return _on_one_line(*self.rows)


@cache
def _on_one_line(*rows: str) -> str:
    parts = [without_comment(row).rstrip().removesuffix("\\") for row in rows]
    return " ".join(" ".join(parts).split())


def without_comment(row: str) -> str:
    """Return a line up to its comment. As in pip, a `#` starts one only after white space."""
    return _COMMENT_START.split(row, maxsplit=1)[0] if "#" in row else row


def split_statements(lines: NumberedLines) -> tuple[list[str], list[Statement]]:
    """Return the lines above the first statement, and the statements."""
    top_lines: list[str] = []
    statements: list[Statement] = []
    is_continuation = False
    for number, row in lines:
        line = row.strip()
        if line and line[0] != "#":
            if not is_continuation:
                statement = Statement(number, [], [])
                statements.append(statement)
            statement.rows.append(row)
            is_continuation = line[-1] == "\\"
            continue
        is_continuation = False
        if not statements:
            top_lines.append(row)
        elif line:
            statement.comments.append(line[1:].strip())
    return top_lines, statements


def first_conflict_line(text: str) -> int:
    """Return the line of the first merge conflict marker, or 0 if there is none."""
    # A search for a line break is much faster than one for the start of a line.
    marker = re.search(r"\n(<{7}|={7}|>{7})", f"\n{text}")
    return text.count("\n", 0, marker.start()) + 1 if marker else 0


def conflict_side(lines: NumberedLines, marker: str) -> NumberedLines:
    """Yield one side of a conflicted merge: the lines outside any conflict, and those after `<` or `=` markers."""
    last_marker = ">"
    for number, line in lines:
        if re.match(r"<{7}|\|{7}|={7}|>{7}", line):
            last_marker = line[0]
        elif last_marker in (">", marker):
            yield number, line
