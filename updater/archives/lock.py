"""The archive lock: what was verified of each archive and its mirrors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from updater.archives.sealed_toml import parse_blocks, quote, render_blocks, seal_of
from updater.archives.states import UNTRIED
from updater.project.config.archives import parse_checksum
from updater.project.config.loader import ARCHIVE_LOCK
from updater.project.config.table import Table


@dataclass(frozen=True, kw_only=True)
class ArchiveRecord:
    """One archive in the lock."""

    name: str
    url: str
    sha256: str
    origin: str = UNTRIED
    """What the origin last answered."""
    type: str = ""
    """Detected from the content. Empty until the archive has been downloaded."""
    strip_prefix: str = ""
    mirrors: Mapping[str, str] = field(default_factory=dict)
    """What each configured mirror last answered, by its URL."""
    sealed: bool = True
    """Whether the record's checksum matches. If not, it was edited."""

    @property
    def verified(self) -> bool:
        """Whether a file with this sha256 has been downloaded, rather than only declared."""
        return bool(self.type)


def render_archive_lock(records: Iterable[ArchiveRecord]) -> str:
    """Return the text of the archive lock."""
    return render_blocks(_block(record) for record in sorted(records, key=lambda record: record.name))


def parse_archive_lock(text: str) -> list[ArchiveRecord]:
    """Return the records of an archive lock. After a merge conflict, return those of both sides."""
    return parse_blocks(text, ARCHIVE_LOCK, _parse_records)


def _block(record: ArchiveRecord) -> list[str]:
    lines = [
        f"[archives.{quote(record.name)}]",
        f"url = {quote(record.url)}",
        f"sha256 = {quote(record.sha256)}",
        f"verified = {'true' if record.verified else 'false'}",
    ]
    if record.type:
        lines.append(f"type = {quote(record.type)}")
    if record.strip_prefix:
        lines.append(f"strip-prefix = {quote(record.strip_prefix)}")
    lines.append(f"origin = {quote(record.origin)}")
    lines += [f"mirrors.{quote(url)} = {quote(state)}" for url, state in sorted(record.mirrors.items())]
    return lines


def _parse_records(document: Table) -> list[ArchiveRecord]:
    records = []
    for name, table in document.tables("archives").items():
        _, sha256 = table.convert("sha256", parse_checksum, table.string("sha256"))
        record = ArchiveRecord(
            name=name,
            url=table.string("url"),
            sha256=sha256,
            origin=table.string("origin"),
            type=table.string("type"),
            strip_prefix=table.string("strip-prefix"),
            mirrors=table.string_table("mirrors"),
        )
        records.append(replace(record, sealed=table.string("seal") == seal_of(_block(record))))
    return records
