"""Locks that other locks build on, with `-r` or `-c`. Such a base is adopted with them, and for their targets."""

from __future__ import annotations

from updater.commands.init.draft import DraftSet
from updater.commands.init.readers.tree import Tree


def link_layers(tree: Tree, sets: list[DraftSet]) -> None:
    """Tell each set which others build on it, and make their targets possible ones of its own."""
    for dependent in sets:
        files = dependent.input_texts(tree)
        for base in sets:
            if base is not dependent and any(lock.path in files for lock in base.existing_locks):
                base.dependents.append(dependent)
    for base in dependents_first(sets):
        for dependent in base.dependents:
            base.is_required = base.is_required or dependent.is_required
            # A hub says itself what it reads a lock for.
            if not base.hub:
                _offer_targets(dependent, base)


def dependents_first(sets: list[DraftSet]) -> list[DraftSet]:
    """Return the sets with each base after those that build on it. A cycle is left for the first lock to report."""
    ordered: list[DraftSet] = []
    seen: set[DraftSet] = set()

    def visit(draft_set: DraftSet) -> None:
        if draft_set in sets and draft_set not in seen:
            seen.add(draft_set)
            for dependent in draft_set.dependents:
                visit(dependent)
            ordered.append(draft_set)

    for draft_set in sets:
        visit(draft_set)
    return ordered


def _offer_targets(dependent: DraftSet, base: DraftSet) -> None:
    for platform in *dependent.platforms, *dependent.possible_platforms:
        if platform not in (*base.platforms, *base.possible_platforms):
            base.possible_platforms.append(platform)
    if "{python}" in base.output:
        return
    lock = base.existing_locks[0]
    base.other_pythons = []
    for python in *dependent.pythons, *dependent.possible_pythons:
        if all(python.minor != own.minor for own in base.locks):
            base.possible_pythons.append(python)
            base.locks[python] = lock
