"""Splitting a lock's text into statements, each with the comments below it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

NumberedLines = Iterable[tuple[int, str]]


@dataclass
class Statement:
    """One requirement or option, which backslashes may continue over several lines."""

    line: int
    parts: list[str] = field(default_factory=list)
    """Its lines, without backslashes and comments."""
    comments: list[str] = field(default_factory=list)
    """The comments between it and the next statement, without their `#`."""

    @property
    def text(self) -> str:
        """The statement on one line."""
        return " ".join(self.parts).strip()


def split_statements(lines: NumberedLines) -> tuple[list[str], list[Statement]]:
    """Return the comments above the first statement, and the statements."""
    top_comments: list[str] = []
    statements: list[Statement] = []
    comments = top_comments
    is_continuation = False
    for number, raw_line in lines:
        line = raw_line.strip()
        if line.startswith("#"):
            comments.append(line[1:].strip())
            is_continuation = False
            continue
        if line:
            if not is_continuation:
                statements.append(Statement(number))
                comments = statements[-1].comments
            code = re.split(r"\s#", line, maxsplit=1)[0] if "#" in line else line
            statements[-1].parts.append(code.removesuffix("\\"))
        is_continuation = line.endswith("\\")
    return top_comments, statements


def first_conflict_line(text: str) -> int:
    """Return the line of the first merge conflict marker, or 0 if there is none."""
    marker = re.search(r"^(<{7}|={7}|>{7})", text, re.MULTILINE)
    return text.count("\n", 0, marker.start()) + 1 if marker else 0


def conflict_side(lines: NumberedLines, marker: str) -> NumberedLines:
    """Yield one side of a conflicted merge: the lines outside any conflict, and those after `<` or `=` markers."""
    last_marker = ">"
    for number, line in lines:
        if re.match(r"<{7}|\|{7}|={7}|>{7}", line):
            last_marker = line[0]
        elif last_marker in (">", marker):
            yield number, line
