"""The archive lock: what was seen of each archive and its mirrors, as TOML with one sealed block for each."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from updater.model.errors import UsageError
from updater.project.config.archives import parse_checksum
from updater.project.config.table import Table, parse_toml

PATH = "lockfiles/archives.lock"
FORMAT = 1

GOOD = "good"
MISSING = "missing"
MISMATCHED = "mismatched"
UNREACHABLE = "unreachable"
UNTRIED = "untried"


@dataclass(frozen=True)
class ArchiveRecord:
    name: str
    url: str
    sha256: str
    origin: str = UNTRIED
    """What the origin last answered."""
    type: str = ""
    """By its content. Empty until the bytes have been seen."""
    strip_prefix: str = ""
    mirrors: Mapping[str, str] = field(default_factory=dict)
    """What each configured mirror last answered."""
    sealed: bool = True

    @property
    def verified(self) -> bool:
        """Whether bytes with this sha256 have been seen, rather than only declared."""
        return bool(self.type)


def render_archive_lock(records: Iterable[ArchiveRecord]) -> str:
    blocks = [f'{_facts(record)}seal = "{_seal(record)}"\n' for record in sorted(records, key=lambda each: each.name)]
    return "\n".join([f"format = {FORMAT}\n", *blocks])


def _facts(record: ArchiveRecord) -> str:
    def quote(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = [
        f"[archives.{quote(record.name)}]",
        f"url = {quote(record.url)}",
        f"sha256 = {quote(record.sha256)}",
        f"verified = {json.dumps(record.verified)}",
        *[f"type = {quote(record.type)}"] * bool(record.type),
        *[f"strip-prefix = {quote(record.strip_prefix)}"] * bool(record.strip_prefix),
        f"origin = {quote(record.origin)}",
        *(f"mirrors.{quote(url)} = {quote(state)}" for url, state in sorted(record.mirrors.items())),
    ]
    return "".join(f"{line}\n" for line in lines)


def _seal(record: ArchiveRecord) -> str:
    return hashlib.sha256(_facts(record).encode("utf-8", "replace")).hexdigest()[:8]


def parse_archive_lock(text: str) -> list[ArchiveRecord]:
    """After a merge conflict, the records of both sides."""
    conflict = re.compile(r"^<{7}.*\n((?s:.*?))(?:^\|{7}(?s:.*?))?^={7}\n((?s:.*?))^>{7}.*$", re.MULTILINE)
    try:
        sides = dict.fromkeys(conflict.sub(side, text) for side in (r"\1", r"\2"))
        return [record for side in sides for record in _parse_side(side)]
    except UsageError as error:
        fix = "mend the file, or restore it from version control"
        raise UsageError.from_findings(replace(each, fix=each.fix or fix) for each in error.findings) from None


def _parse_side(text: str) -> list[ArchiveRecord]:
    document = parse_toml(text, PATH)
    if (found := document.values.get("format", FORMAT)) != FORMAT:
        message = f"this lock has format {found}, and this release reads {FORMAT}"
        raise document.error("format", message, "upgrade hermetic-updater")
    return [_parse_record(name, table) for name, table in document.tables("archives").items()]


def _parse_record(name: str, table: Table) -> ArchiveRecord:
    record = ArchiveRecord(
        name,
        table.string("url"),
        table.convert("sha256", parse_checksum, table.string("sha256"))[1],
        table.string("origin"),
        table.string("type"),
        table.string("strip-prefix"),
        table.string_table("mirrors"),
    )
    return replace(record, sealed=table.string("seal") == _seal(record))
