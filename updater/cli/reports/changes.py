"""The report of which pins moved and which were held back, for people, pull requests and programs."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from updater.cli import output
from updater.model.codes import Code
from updater.model.target import TargetId
from updater.model.wording import describe_subset

if TYPE_CHECKING:
    from updater.lockfile.diff import Change, Move
    from updater.resolver.diagnose.held_back import HeldBack

# In the order of the report.
_KIND_WORDING = {
    "downgraded": "downgraded",
    "upgraded": "upgraded",
    "added": "added",
    "removed": "removed",
    "files": "with other files",
}
_WRAP_WIDTH = 100


def as_text(changes: Sequence[Change], held_back: Sequence[HeldBack], target_ids: Sequence[TargetId]) -> str:
    """Return the report in a compact form, so that a real upgrade fits on a screen. `target_ids` are all targets."""
    lines = []
    if changes:
        rows = []
        for package, kind, versions, notes in _change_rows(changes, target_ids):
            # The notes get no column, or one long row would push all of them to the right.
            rows.append((package, kind, f"{versions}  [{notes}]" if notes else versions))
        lines += [_count_by_kind(changes), output.table(rows, "  ")]
    if held_back:
        lines += ["Held back", *_held_back_as_text(held_back, target_ids)]
    return "\n".join(lines)


def as_markdown(changes: Sequence[Change], held_back: Sequence[HeldBack], target_ids: Sequence[TargetId]) -> str:
    """Return the report as the body of a pull request."""
    if changes:
        rows = _change_rows(changes, target_ids)
        table = output.markdown_table(("Package", "Change", "Versions", "Notes"), rows)
        sections = [f"### {_count_by_kind(changes)}", table]
    else:
        sections = ["No pin changed."]
    if held_back:
        rows = [
            (entry.package, str(entry.version), str(entry.available), _reason(entry, target_ids)) for entry in held_back
        ]
        sections += ["### Held back", output.markdown_table(("Package", "Pinned", "Available", "Why"), rows)]
    return output.paragraphs(*sections)


def as_data(changes: Sequence[Change], held_back: Sequence[HeldBack]) -> dict[str, object]:
    """Return the report as keys of the JSON output."""
    return {
        "changes": [_change_as_dict(change) for change in changes],
        "held": [_held_back_as_dict(entry) for entry in held_back],
    }


def _change_as_dict(change: Change) -> dict[str, object]:
    moves = [
        {
            "from": str(move.old) if move.old else None,
            "to": str(move.new) if move.new else None,
            "targets": move.targets,
        }
        for move in change.moves
    ]
    return {
        "package": change.package,
        "kind": change.kind,
        "marks": change.marks,
        "reason": change.reason or None,
        "moves": moves,
    }


def _held_back_as_dict(entry: HeldBack) -> dict[str, object]:
    return {
        "package": entry.package,
        "version": str(entry.version),
        "available": str(entry.available),
        "cause": entry.cause,
        "reason": entry.reason,
        "targets": entry.targets,
    }


def _count_by_kind(changes: Sequence[Change]) -> str:
    counts = Counter[str](change.kind for change in changes)
    return ", ".join(f"{counts[kind]} {wording}" for kind, wording in _KIND_WORDING.items() if counts[kind])


def _change_rows(changes: Sequence[Change], target_ids: Sequence[TargetId]) -> list[tuple[str, str, str, str]]:
    rows: list[tuple[str, str, str, str]] = []
    for change in sorted(changes, key=lambda change: list(_KIND_WORDING).index(change.kind)):
        notes = ", ".join(note for note in (*change.marks, change.reason) if note)
        rows.append((change.package, change.kind, _describe_moves(change.moves, target_ids), notes))
    return rows


def _describe_moves(moves: Sequence[Move], target_ids: Sequence[TargetId]) -> str:
    """For example "1.0 -> 2.0 (3.11), 2.1 (3.12)". The old version is not repeated."""
    kinds_differ = len({move.kind for move in moves}) > 1
    descriptions = []
    previous = None
    for move in moves:
        if move.kind not in ("upgraded", "downgraded"):
            version = move.new or move.old
            versions = f"{move.kind} {version}" if kinds_differ else str(version)
        elif previous and previous.kind == move.kind and previous.old == move.old:
            versions = str(move.new)
        else:
            versions = f"{move.old} -> {move.new}"
        descriptions.append(versions + describe_subset(move.targets, target_ids))
        previous = move
    return ", ".join(descriptions)


def _held_back_as_text(held_back: Sequence[HeldBack], target_ids: Sequence[TargetId]) -> list[str]:
    """An old Python holds back dozens of packages, so those are only named."""
    rows = []
    needing_newer_python: dict[str, list[str]] = {}
    for entry in held_back:
        if entry.cause == Code.REQUIRES_PYTHON:
            needing_newer_python.setdefault(describe_subset(entry.targets, target_ids), []).append(entry.package)
        else:
            rows.append((entry.package, f"{entry.version}, not {entry.available}", _reason(entry, target_ids)))

    lines = [output.table(rows, "  ")] if rows else []
    for targets, packages in needing_newer_python.items():
        lines += textwrap.wrap(
            f"by Requires-Python{targets}: {', '.join(packages)}",
            _WRAP_WIDTH,
            initial_indent="  ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
    return lines


def _reason(entry: HeldBack, target_ids: Sequence[TargetId]) -> str:
    return entry.reason + describe_subset(entry.targets, target_ids)
