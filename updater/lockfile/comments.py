"""The comments that people write in a lock. They stay when the lock is written again."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

from packaging.utils import canonicalize_name

from updater.lockfile.header import BANNER, is_setting, parse_header
from updater.lockfile.pins import is_generated_comment
from updater.lockfile.statements import without_comment
from updater.model.values import dataclass

TOOL_COMMENT = re.compile(r"(?i)generated|to update|do not edit")
"""Finds the first line of what pip-compile, uv or a script says at the top of its lock."""

# What pip-compile and uv write below the pins.
_TOOL_REMARK = re.compile(r"# (The following packages (are considered|were excluded|were not pinned)|WARNING: )")
_ANNOTATION = re.compile(r"# (via|from)( |$)")
_ANNOTATION_ITEM = re.compile(r"#   \S")
_PACKAGE = re.compile(r"\./(?:\S*/)?(\w[\w.]*)-[^/\s]+\.whl|([A-Za-z0-9][\w.-]*)")


@dataclass
class Comments:
    """Comment lines, each with its `#`, by where they belong."""

    top: list[str] = field(default_factory=list)
    by_package: dict[str, list[str]] = field(default_factory=dict)
    end: list[str] = field(default_factory=list)


def read_comments(text: str, preamble: Sequence[str]) -> Comments:
    """Return the comments of a lock that no tool wrote. `preamble` is the `header` setting, which is not among them.

    One on a pin's line, or indented below it, is that pin's. Any other is for the pin that follows.
    """
    lines = text.split("\n")
    top_lines = list(itertools.takewhile(lambda line: line.strip()[:1] in ("", "#"), lines))
    # Comments that touch the first pin are its own, unless they are the header too.
    header_end = max((number for number, line in enumerate(top_lines) if not line.strip()), default=0)
    if not header_end or any(BANNER in line or is_setting(line) for line in top_lines[header_end:]):
        header_end = len(top_lines)
    comments = Comments(top=[line for line in _top_comments(lines[:header_end]) if line not in preamble])

    for package, comment in _comments_of_pins(lines[header_end:]):
        group = comments.by_package.setdefault(package, []) if package else comments.end
        # Each side of a merge conflict may have it, and so may each pin of a package.
        if comment not in group or comment == "#":
            group.append(comment)
    return comments


def _top_comments(lines: list[str]) -> Iterator[str]:
    header = parse_header(lines, "")
    # A line that was put above the old `header` makes it look like another.
    if header and header.preamble and not lines[len(header.preamble)].strip():
        lines = lines[len(header.preamble) :]
    for _, paragraph in itertools.groupby(lines, lambda line: bool(line.strip())):
        if header:
            own = [line for line in paragraph if BANNER not in line and not is_setting(line)]
        else:
            own = list(itertools.takewhile(lambda line: not TOOL_COMMENT.search(line), paragraph))
        while own and not own[-1].strip("# "):
            own.pop()
        yield from map(_clean, own)


def _comments_of_pins(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each comment with its package, or with nothing if it is below the last pin."""
    package = ""
    waiting: list[str] = []
    is_continuation = in_annotation = in_remark = in_records = False
    for line in lines:
        code = "" if line.lstrip().startswith("#") else without_comment(line)
        comment = _clean(line.removeprefix(code))
        if code.strip():
            found = None if is_continuation else _PACKAGE.match(code.strip())
            if found:
                package = canonicalize_name(found[1] or found[2])
                yield from ((package, earlier) for earlier in waiting)
                waiting.clear()
            is_continuation = code.rstrip().endswith("\\")
            in_records = True

        is_beside_pin = bool(code.strip()) or line[:1] in (" ", "\t")
        in_annotation = bool(_ANNOTATION.match(comment) or (in_annotation and _ANNOTATION_ITEM.match(comment)))
        in_remark = bool(_TOOL_REMARK.match(comment) or (in_remark and comment))
        if not comment or in_remark or BANNER in comment:
            continue
        if in_records and (in_annotation or is_generated_comment(comment[1:].strip())):
            in_records = not comment.startswith("# seal ")
        elif is_beside_pin and package:
            yield package, comment
        else:
            waiting.append(comment)
    yield from (("", comment) for comment in waiting)


def _clean(comment: str) -> str:
    """pip would take some characters for a line break, and refuse others."""
    if comment.isprintable():
        return comment.strip()
    return "".join(character if character.isprintable() else " " for character in comment).strip()
