"""[tool.updater.audit]"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime

from updater.project.config.table import Table

OSV_URL = "https://api.osv.dev"


@dataclass(frozen=True)
class Ignore:
    reason: str
    expires: date
    """The last day on which it holds, in UTC."""
    line: int | None


@dataclass(frozen=True)
class AuditSettings:
    url: str
    skip: tuple[str, ...]
    """Packages whose names must not leave the machine."""
    ignore: dict[str, Ignore]


def read_audit(tool: Table) -> AuditSettings:
    table = tool.table("audit")
    table.allow_only({"url", "skip", "ignore"})
    ignore = {name: _read_ignore(name, entry) for name, entry in table.tables("ignore").items()}
    return AuditSettings(table.string("url", OSV_URL), table.strings("skip"), ignore)


def _read_ignore(name: str, entry: Table) -> Ignore:
    entry.allow_only({"reason", "expires"})
    expires = entry.values.get("expires")
    if not entry.string("reason").strip() or not isinstance(expires, str | date):
        raise entry.error("", f"to ignore {name}, give a reason and a date on which that expires")
    if isinstance(expires, str):
        expires = entry.convert("expires", date.fromisoformat, expires)
    return Ignore(entry.string("reason"), expires.date() if isinstance(expires, datetime) else expires, entry.line())
