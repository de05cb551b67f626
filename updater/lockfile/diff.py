"""How the pins of a matrix differ between two states: one row for each package."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from updater.model.lock import Pin
from updater.model.release import files_for, is_wheel
from updater.model.target import Target, TargetId


@dataclass(frozen=True)
class Move:
    old: Version | None
    new: Version | None
    targets: tuple[TargetId, ...]

    @property
    def kind(self) -> str:
        if self.old is None or self.new is None:
            return "added" if self.new else "removed"
        return "upgraded" if self.new > self.old else "downgraded" if self.new < self.old else "files"


@dataclass(frozen=True)
class Change:
    package: str
    moves: tuple[Move, ...]
    marks: tuple[str, ...]
    """major, pre-release, source build, new source."""
    reason: str = ""

    @property
    def kind(self) -> str:
        """Where targets moved in different ways, the one that most needs a look."""
        kinds = {move.kind for move in self.moves}
        return next(kind for kind in ("downgraded", "upgraded", "added", "removed", "files") if kind in kinds)


@dataclass(frozen=True)
class Comparison:
    """One target, before and after."""

    label: TargetId
    target: Target
    before: Mapping[str, Pin]
    after: Mapping[str, Pin]
    same_target: bool = True
    """False where `before` is a sibling's, whose files are bound to differ."""


def compare(comparisons: list[Comparison], reasons: Mapping[str, str] | None = None) -> list[Change]:
    moves: dict[str, dict[tuple[Version | None, Version | None], list[TargetId]]] = {}
    marks: dict[str, dict[str, None]] = {}
    for each in comparisons:
        for name in {*each.before, *each.after}:
            old, new = each.before.get(name), each.after.get(name)
            if (
                old
                and new
                and old.version == new.version
                and not (each.same_target and _files_differ(old, new, each.target))
            ):
                continue
            key = old.version if old else None, new.version if new else None
            moves.setdefault(name, {}).setdefault(key, []).append(each.label)
            marks.setdefault(name, {}).update(dict.fromkeys(_marks(old, new, each) if new else ()))
    return [
        Change(
            name,
            tuple(Move(old, new, tuple(targets)) for (old, new), targets in moves[name].items()),
            tuple(marks[name]),
            (reasons or {}).get(name, ""),
        )
        for name in sorted(moves)
    ]


def _files_differ(old: Pin, new: Pin, target: Target) -> bool:
    if old.sealed and new.sealed:
        return set(files_for(target, old.files)) != set(files_for(target, new.files)) or old.source != new.source
    return not {file.sha256 for file in new.files} <= {file.sha256 for file in old.files} and bool(old.files)


def builds_from_source(pin: Pin, target: Target) -> bool:
    files = files_for(target, pin.files)
    return pin.sealed and bool(files) and not is_wheel(files[0].name)


def _marks(old: Pin | None, new: Pin, comparison: Comparison) -> list[str]:
    target = comparison.target
    was_source = old and (not old.sealed or builds_from_source(old, target)) and comparison.same_target
    found = {
        "major": old is not None and _is_major(old.version, new.version),
        "pre-release": new.version.is_prerelease and not (old and old.version == new.version),
        "source build": builds_from_source(new, target) and not was_source,
        "new source": old is not None and old.sealed and new.sealed and old.source != new.source,
    }
    return [mark for mark, applies in found.items() if applies]


def _is_major(old: Version, new: Version) -> bool:
    """A year that turns over in a calendar version promises nothing."""
    return (old.epoch, old.major) != (new.epoch, new.major) and min(old.major, new.major) < 2000
