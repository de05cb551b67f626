"""A requirement as it is typed on the command line, and as it is then written in an input."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from updater.model.dependency import with_extras
from updater.model.errors import UsageError
from updater.project.editing.entries import Entry
from updater.project.editing.lists import InputList
from updater.project.inputs.requirement import read_requirement
from updater.system.excerpt import excerpt

_NAME_AND_EXTRAS = re.compile(r"([\w.-]+)(?:\s*\[[^\]]*\])?(?=\s*(?:$|[(<>=!~;@]))")
_POETRY_VERSION = re.compile(r"([\w.-]+(?:\[[^\]]*\])?)@(latest|([\^~<>=]*)([0-9][0-9.*,<>=]*))")


def read_argument(root: Path, folder: Path, argument: str) -> Entry:
    """Parse a requirement that was typed in `folder`. Raises UsageError if it cannot be locked."""
    text = argument.strip()
    if not text.isprintable():
        raise UsageError(f"{excerpt(text)!r} has a line break or another control character")
    poetry = _POETRY_VERSION.fullmatch(text)
    if poetry:
        operator = {"^": ">=", "~": "~=", "": "=="}.get(poetry[3], poetry[3])
        standard = poetry[1] if poetry[2] == "latest" else f"{poetry[1]}{operator}{poetry[4]}"
        raise UsageError(f"{text} is in Poetry's syntax, which an input cannot have", fix=f"write it as '{standard}'")
    try:
        return Entry(text, read_requirement(root, text, "", 0, folder=folder))
    except UsageError as error:
        raise UsageError.from_findings(replace(finding, path=None, line=None) for finding in error.findings) from None


def names_path(entry: Entry) -> bool:
    """Return whether a requirement is a folder or a file of the workspace."""
    return bool(entry.line.member_folder or entry.line.local_path)


def spell(entry: Entry, extras: Iterable[str], where: InputList) -> str:
    """Return a requirement with these extras, for a list. As far as possible it stays as its author wrote it."""
    line = entry.line
    dependency = replace(line.dependency, extras=frozenset(extras))
    if names_path(entry) and where.is_toml:
        return str(replace(dependency, specifier=""))
    if names_path(entry):
        path = line.member_folder or line.local_path
        location = with_extras(path if path == "." else f"./{path}", dependency.extras)
        marker = f" ; {dependency.marker}" if dependency.marker else ""
        return f"-e {location}{marker}" if line.member_folder else location + marker

    named = _NAME_AND_EXTRAS.match(entry.text)
    if not named:
        return f"{with_extras(dependency.name, dependency.extras)} @ {entry.text}"
    if dependency.extras == line.dependency.extras:
        return entry.text
    return with_extras(named[1], dependency.extras) + entry.text[named.end() :]
