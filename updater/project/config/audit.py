"""[tool.updater.audit]"""

from __future__ import annotations

from datetime import date, datetime
from typing import NamedTuple

from updater.project.config.table import Table

OSV_URL = "https://api.osv.dev"


class Ignore(NamedTuple):
    """A decision to accept an advisory for a time."""

    reason: str
    expires: date
    """The last day on which it applies, in UTC."""
    line: int | None


class AuditSettings(NamedTuple):
    """The values of [tool.updater.audit]."""

    url: str
    skip: tuple[str, ...]
    """Patterns for the packages whose names must not leave the machine."""
    ignore: dict[str, Ignore]
    """By the id of an advisory, or any of its aliases."""


def read_audit(tool: Table) -> AuditSettings:
    """Read and validate the `audit` table of [tool.updater]."""
    table = tool.table("audit")
    table.allow_only({"url", "skip", "ignore"})
    ignore = {advisory_id: _read_ignore(advisory_id, entry) for advisory_id, entry in table.tables("ignore").items()}
    return AuditSettings(url=table.string("url", OSV_URL), skip=table.strings("skip"), ignore=ignore)


def _read_ignore(advisory_id: str, entry: Table) -> Ignore:
    entry.allow_only({"reason", "expires"})
    reason = entry.string("reason")
    expires = entry.values.get("expires")
    if not reason.strip() or not isinstance(expires, str | date):
        raise entry.error("", f"to ignore {advisory_id}, give a reason and a date on which that expires")
    if isinstance(expires, str):
        expires = entry.convert("expires", date.fromisoformat, expires)
    if isinstance(expires, datetime):
        expires = expires.date()
    return Ignore(reason=reason, expires=expires, line=entry.line())
