"""The report of what moved and what was held back, for people, pull requests and programs."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from updater.cli import output
from updater.model.target import TargetId
from updater.model.wording import describe_subset

if TYPE_CHECKING:
    from updater.lockfile.diff import Change, Move
    from updater.resolver.diagnose.held_back import HeldBack

_KINDS = {
    "downgraded": "downgraded",
    "upgraded": "upgraded",
    "added": "added",
    "removed": "removed",
    "files": "with other files",
}


def as_text(changes: Sequence[Change], held: Sequence[HeldBack], labels: Sequence[TargetId]) -> str:
    """Compact, so that a real upgrade fits on a screen."""
    sections = []
    if changes:
        # One long row must not push every note to the right.
        rows = [
            (name, kind, f"{versions}  {notes and f'[{notes}]'}")
            for name, kind, versions, notes in _change_rows(changes, labels)
        ]
        sections += [_tally(changes), output.table(rows, "  ")]
    if held:
        sections.append("Held back")
    by_python: dict[str, list[str]] = {}
    for each in held:
        if each.cause == "requires-python":
            by_python.setdefault(describe_subset(each.targets, labels), []).append(each.package)
    if rows := [
        (name, f"{pinned}, not {available}", reason)
        for name, pinned, available, reason in _held_rows(
            [each for each in held if each.cause != "requires-python"], labels
        )
    ]:
        sections.append(output.table(rows, "  "))
    for where, names in by_python.items():
        line = f"by Requires-Python{where}: {', '.join(names)}"
        sections.append(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
    return "\n".join(sections)


def as_markdown(changes: Sequence[Change], held: Sequence[HeldBack], labels: Sequence[TargetId]) -> str:
    sections = ["No pin changed."]
    if changes:
        table = output.markdown_table(("Package", "Change", "Versions", "Notes"), _change_rows(changes, labels))
        sections = [f"### {_tally(changes)}", table]
    if held:
        sections += [
            "### Held back",
            output.markdown_table(("Package", "Pinned", "Available", "Why"), _held_rows(held, labels)),
        ]
    return "\n\n".join(sections)


def as_data(changes: Sequence[Change], held: Sequence[HeldBack]) -> dict[str, object]:
    return {
        "changes": [
            {
                "package": change.package,
                "kind": change.kind,
                "marks": change.marks,
                "reason": change.reason or None,
                "moves": [
                    {"from": move.old and str(move.old), "to": move.new and str(move.new), "targets": move.targets}
                    for move in change.moves
                ],
            }
            for change in changes
        ],
        "held": [{**vars(each), "version": str(each.version), "available": str(each.available)} for each in held],
    }


def _tally(changes: Sequence[Change]) -> str:
    counts = Counter(change.kind for change in changes)
    return ", ".join(f"{counts[kind]} {wording}" for kind, wording in _KINDS.items() if counts[kind])


def _change_rows(changes: Sequence[Change], labels: Sequence[TargetId]) -> list[tuple[str, str, str, str]]:
    ordered = sorted(changes, key=lambda change: list(_KINDS).index(change.kind))
    return [
        (each.package, each.kind, _versions(each.moves, labels), ", ".join(filter(None, [*each.marks, each.reason])))
        for each in ordered
    ]


def _versions(moves: Sequence[Move], labels: Sequence[TargetId]) -> str:
    cells = []
    for before, move in zip([None, *moves], moves, strict=False):
        if move.kind in ("upgraded", "downgraded"):
            repeats = before and before.kind == move.kind and before.old == move.old
            versions = str(move.new) if repeats else f"{move.old} -> {move.new}"
        else:
            versions = f"{move.kind} " * (len({each.kind for each in moves}) > 1) + str(move.new or move.old)
        cells.append(versions + describe_subset(move.targets, labels))
    return ", ".join(cells)


def _held_rows(held: Sequence[HeldBack], labels: Sequence[TargetId]) -> list[tuple[str, str, str, str]]:
    return [
        (each.package, str(each.version), str(each.available), each.reason + describe_subset(each.targets, labels))
        for each in held
    ]
