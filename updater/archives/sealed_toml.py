"""Locks that are TOML with one sealed block for each record, so that branches merge cleanly and edits are seen."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from updater.model.errors import UsageError
from updater.project.config.table import Table, parse_toml

FORMAT = 1

_Record = TypeVar("_Record")
_CONFLICT = re.compile(
    r"^<{7}.*\n(?P<ours>(?s:.*?))(?:^\|{7}(?s:.*?))?^={7}\n(?P<theirs>(?s:.*?))^>{7}.*$", re.MULTILINE
)


def quote(text: str) -> str:
    """Return a TOML string."""
    return json.dumps(text, ensure_ascii=False)


def seal_of(lines: Sequence[str]) -> str:
    """Return the checksum of a block's lines. It detects an edit or a bad merge; it is not a signature."""
    text = "".join(f"{line}\n" for line in lines)
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


def render_blocks(blocks: Iterable[Sequence[str]]) -> str:
    """Return a lock's text, given the lines of each block."""
    lines = [f"format = {FORMAT}"]
    for block in blocks:
        lines += ["", *block, f'seal = "{seal_of(block)}"']
    return "\n".join(lines) + "\n"


def parse_blocks(text: str, path: str, parse: Callable[[Table], Iterable[_Record]]) -> list[_Record]:
    """Return the records that `parse` finds in a lock. After a merge conflict, return those of both sides."""
    sides = [_CONFLICT.sub(r"\g<ours>", text), _CONFLICT.sub(r"\g<theirs>", text)]
    records: list[_Record] = []
    try:
        for side in dict.fromkeys(sides):
            records += parse(_parse_document(side, path))
    except UsageError as error:
        fix = "repair the file, or restore it from version control"
        findings = [replace(finding, fix=finding.fix or fix) for finding in error.findings]
        raise UsageError.from_findings(findings) from None
    return records


def _parse_document(text: str, path: str) -> Table:
    document = parse_toml(text, path)
    lock_format = document.values.get("format", FORMAT)
    if lock_format != FORMAT:
        message = f"this lock has format {lock_format}, and this release reads {FORMAT}"
        raise document.error("format", message, "upgrade hermetic-updater")
    return document
