"""The statements of a requirements file that a person wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# Pasting from a web page brings zero-width spaces, and joining files brings byte-order marks.
_INVISIBLE = re.compile("[\ufeff\u200b]")
_ENCODING_DECLARATION = re.compile(r"#.*?coding[:=]\s*([-\w.]+)", re.ASCII)


class LogicalLine(NamedTuple):
    """A requirement or some options, with continuation lines joined and the comment dropped."""

    first_line: int
    last_line: int
    text: str


def logical_lines(text: str) -> Iterator[LogicalLine]:
    """Split a file as pip does, but accept any kind of white space, also after a backslash."""
    parts: list[str] = []
    # The empty line at the end finishes a statement whose last line ends in a backslash.
    for number, raw_line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"\s", " ", _INVISIBLE.sub("", raw_line)).rstrip()
        is_comment = line.lstrip().startswith("#")
        parts.append(f" {line}" if is_comment else line.removesuffix("\\"))
        if line.endswith("\\") and not is_comment:
            continue
        statement = re.split(r"(?:^| )#", "".join(parts), maxsplit=1)[0].strip()
        if statement:
            yield LogicalLine(first_line=number - len(parts) + 1, last_line=number, text=statement)
        parts = []


def declares_other_encoding(line: str) -> bool:
    """Return whether pip, on finding this among a file's first two lines, would not read it as UTF-8 (PEP 263)."""
    found = _ENCODING_DECLARATION.match(line)
    return found is not None and found[1].lower() not in ("utf-8", "utf_8", "utf8")
