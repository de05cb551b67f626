"""How the pins of several targets differ between two states: one change for each package."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from packaging.version import Version

from updater.model.lock import Pin
from updater.model.release import files_for
from updater.model.target import Target, TargetId
from updater.model.values import dataclass

_KINDS_BY_IMPORTANCE = ("downgraded", "upgraded", "added", "removed", "files")
_FIRST_CALENDAR_VERSION = 2000


@dataclass(frozen=True)
class Move:
    """A package's old and new version on some targets. None means that it is not pinned."""

    old: Version | None
    new: Version | None
    targets: tuple[TargetId, ...]

    @property
    def kind(self) -> str:
        """added, removed, upgraded, downgraded, or files if only the files or their source changed."""
        if self.new is None:
            return "removed"
        if self.old is None:
            return "added"
        if self.new == self.old:
            return "files"
        return "upgraded" if self.new > self.old else "downgraded"


@dataclass(frozen=True)
class Change:
    """Everything that changed for one package."""

    package: str
    moves: tuple[Move, ...]
    marks: tuple[str, ...]
    """What a reviewer should notice: major, pre-release, source build, new source, a commit, built wheel."""
    reason: str = ""

    @property
    def kind(self) -> str:
        """The kind of its moves. Where targets moved in different ways, the one that most needs review."""
        return min((move.kind for move in self.moves), key=_KINDS_BY_IMPORTANCE.index)


@dataclass(frozen=True)
class Comparison:
    """The pins of one target, before and after."""

    target_id: TargetId
    target: Target
    before: Mapping[str, Pin]
    after: Mapping[str, Pin]
    same_target: bool = True
    """False if the target is new and `before` is the nearest other target's, whose files will differ anyway."""


def compare(comparisons: list[Comparison], reasons: Mapping[str, str] | None = None) -> list[Change]:
    """Return the changes, sorted by package. `reasons` says why a package moved, by its name."""
    reasons = reasons or {}
    names = {name for comparison in comparisons for name in (*comparison.before, *comparison.after)}
    changes = [_change_of(name, comparisons, reasons.get(name, "")) for name in sorted(names)]
    return [change for change in changes if change.moves]


def _change_of(name: str, comparisons: list[Comparison], reason: str) -> Change:
    targets_by_versions: dict[tuple[Version | None, Version | None], list[TargetId]] = {}
    marks: list[str] = []
    for comparison in comparisons:
        old = comparison.before.get(name)
        new = comparison.after.get(name)
        if _is_unchanged(old, new, comparison):
            continue
        versions = (old.version if old else None, new.version if new else None)
        targets_by_versions.setdefault(versions, []).append(comparison.target_id)
        if new:
            marks += _marks(old, new, comparison)
    moves = [Move(old, new, tuple(targets)) for (old, new), targets in targets_by_versions.items()]
    return Change(package=name, moves=tuple(moves), marks=tuple(dict.fromkeys(marks)), reason=reason)


def _is_unchanged(old: Pin | None, new: Pin | None, comparison: Comparison) -> bool:
    if old is None or new is None:
        return old is new
    if old.version != new.version:
        return False
    return not (comparison.same_target and _files_differ(old, new, comparison.target))


def _files_differ(old: Pin, new: Pin, target: Target) -> bool:
    if old.sealed and new.sealed:
        if old.source != new.source:
            return True
        return old.files != new.files and set(files_for(target, old.files)) != set(files_for(target, new.files))
    # Another tool's lock lists the hashes of every platform, so only a new hash is a change.
    old_hashes = {file.sha256 for file in old.files}
    return bool(old_hashes) and any(file.sha256 not in old_hashes for file in new.files)


def _marks(old: Pin | None, new: Pin, comparison: Comparison) -> Iterator[str]:
    if old and _is_major_change(old.version, new.version):
        yield "major"
    if new.version.is_prerelease and (old is None or old.version != new.version):
        yield "pre-release"
    if new.builds_from_source(comparison.target) and not _may_have_built_from_source(old, comparison):
        yield "source build"
    if old and old.sealed and new.sealed and old.as_source().source != new.as_source().source:
        yield "new source"
    if old and old.commit and new.commit and old.commit != new.commit:
        yield f"commit {old.commit[:12]} -> {new.commit[:12]}"
    if new.built_from and (old is None or old.files != new.files):
        yield "built wheel"


def _may_have_built_from_source(old: Pin | None, comparison: Comparison) -> bool:
    if old is None or not comparison.same_target:
        return False
    return not old.sealed or old.builds_from_source(comparison.target)


def _is_major_change(old: Version, new: Version) -> bool:
    """A new year in a calendar version says nothing about compatibility."""
    if min(old.major, new.major) >= _FIRST_CALENDAR_VERSION:
        return False
    return (old.epoch, old.major) != (new.epoch, new.major)
