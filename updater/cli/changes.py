"""The report of what moved and what was held back, for people, pull requests and programs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from updater.cli import output
from updater.model.labels import relative

if TYPE_CHECKING:
    from updater.resolve.held import Held
    from updater.workflows.changes import Change, Move

_KINDS = {
    "downgraded": "downgraded",
    "upgraded": "upgraded",
    "added": "added",
    "removed": "removed",
    "files": "with other files",
}


def as_text(changes: Sequence[Change], held: Sequence[Held], labels: Sequence[str]) -> str:
    sections = []
    if changes:
        sections.append(f"{_tally(changes)}\n{output.table(_change_rows(changes, labels), '  ')}")
    if held:
        rows = [
            (name, f"{pinned}, not {available}", reason) for name, pinned, available, reason in _held_rows(held, labels)
        ]
        sections.append(f"Held back\n{output.table(rows, '  ')}")
    return "\n".join(sections)


def as_markdown(changes: Sequence[Change], held: Sequence[Held], labels: Sequence[str]) -> str:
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


def as_data(changes: Sequence[Change], held: Sequence[Held]) -> dict[str, object]:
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


def _change_rows(changes: Sequence[Change], labels: Sequence[str]) -> list[tuple[str, str, str, str]]:
    ordered = sorted(changes, key=lambda change: list(_KINDS).index(change.kind))
    return [
        (each.package, each.kind, _versions(each.moves, labels), ", ".join(filter(None, [*each.marks, each.reason])))
        for each in ordered
    ]


def _versions(moves: Sequence[Move], labels: Sequence[str]) -> str:
    def spell(move: Move) -> str:
        if move.old and move.new and move.old != move.new:
            return f"{move.old} -> {move.new}"
        return (
            f"{'+' if move.new else '-'}{move.new or move.old}"
            if len(moves) > 1 and move.kind != "files"
            else str(move.new or move.old)
        )

    return ", ".join(spell(move) + relative(move.targets, labels) for move in moves)


def _held_rows(held: Sequence[Held], labels: Sequence[str]) -> list[tuple[str, str, str, str]]:
    return [
        (each.package, str(each.version), str(each.available), each.reason + relative(each.targets, labels))
        for each in held
    ]
