"""Reading and writing a whole lock file. docs/lock-format.md describes the format."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from updater.lockfile.comments import Comments
from updater.lockfile.header import parse_header, render_header
from updater.lockfile.local_files import split_by_file
from updater.lockfile.pins import parse_pin, render_pin, seal_scope
from updater.lockfile.statements import NumberedLines, conflict_side, first_conflict_line, split_statements
from updater.lockfile.syntax import find_statement_problems, find_text_problems
from updater.lockfile.urls import url_to_write
from updater.model.dependency import MAX_LENGTH
from updater.model.lock import Lock, LockHeader, Pin, UnexpectedLine
from updater.system.text import decode_exactly, normalize_newlines, read_bytes


def render_lock(header: LockHeader, pins: list[Pin], comments: Comments | None = None) -> str:
    """Return the text of a lock. Blank lines between the pins let changes to different pins merge cleanly."""
    comments = comments or Comments()
    pins = list(_as_written(pins, header))
    sections = [render_header(header, comments.top)]
    folders = find_links_folders(pins)
    if folders:
        sections.append("\n".join(f"--find-links {shlex.quote(folder)}" for folder in folders))
    scope = seal_scope(header)
    unplaced = dict(comments.by_package)
    for pin in sorted(pins, key=lambda pin: (pin.name, pin.version, pin.marker)):
        sections.append("\n".join([*unplaced.pop(pin.name, ()), render_pin(pin, scope)]))
    end = list(comments.end)
    for name, lines in unplaced.items():
        end += [f"# About {name}, which is no longer pinned:", *lines]
    if end:
        sections.append("\n".join(end))
    return "\n\n".join(sections) + "\n"


def _as_written(pins: list[Pin], header: LockHeader) -> Iterator[Pin]:
    for pin in pins:
        if pin.source.folder:
            yield from split_by_file(pin, header.targets)
        elif pin.source.url:
            yield replace(pin, written_url=url_to_write(pin, pins))
        else:
            yield pin


def find_links_folders(pins: Iterable[Pin]) -> list[str]:
    """Return the folders that a lock with these pins must name in `--find-links` lines."""
    return sorted({pin.source.folder for pin in pins if pin.find_links})


def read_lock(root: Path, path: str) -> Lock | None:
    """Read the lock at a path in the workspace, or return None if there is no such file."""
    data = read_bytes(root, path)
    return None if data is None else parse_lock(decode_exactly(data, path), path)


def parse_lock(text: str, path: str) -> Lock:
    """Parse a lock of ours or of another tool. Edits and merge conflicts are recorded, and are not errors."""
    text_problems = tuple(find_text_problems(text))
    text = normalize_newlines(text)
    lines = list(enumerate(text.split("\n"), 1))
    conflict_line = first_conflict_line(text)
    if not conflict_line:
        lock = _parse_lines(lines, path)
        return replace(lock, syntax_problems=text_problems + lock.syntax_problems)
    ours = _parse_lines(conflict_side(lines, "<"), path)
    theirs = _parse_lines(conflict_side(lines, "="), path)
    return replace(
        ours,
        pins=tuple(dict.fromkeys(ours.pins + theirs.pins)),
        unexpected_lines=tuple(dict.fromkeys(ours.unexpected_lines + theirs.unexpected_lines)),
        conflict_line=conflict_line,
    )


def _parse_lines(lines: NumberedLines, path: str) -> Lock:
    top_comments, statements = split_statements(lines)
    header = parse_header(top_comments, path)
    scope = seal_scope(header) if header else None
    pins = []
    folders = []
    unexpected_lines = []
    for statement in statements:
        try:
            if statement.text.startswith("--find-links ") and len(statement.text) <= MAX_LENGTH:
                folders.append(" ".join(shlex.split(statement.text)[1:]))
                continue
            pin = parse_pin(statement, scope)
        except ValueError:
            unexpected_lines.append(UnexpectedLine(statement.line, statement.text, unreadable=True))
            continue
        if pin:
            pins.append(pin)
        else:
            unexpected_lines.append(UnexpectedLine(statement.line, statement.text))
    return Lock(
        path=path,
        header=header,
        pins=tuple(pins),
        folders=tuple(folders),
        unexpected_lines=tuple(unexpected_lines),
        syntax_problems=tuple(find_statement_problems(statements)),
    )
