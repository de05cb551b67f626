"""A tree for each selected set."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from updater.commands.selected_targets import LockedTarget
from updater.commands.tree.merged import MergedGraph, Package, merge_by_set
from updater.commands.tree.rows import Row, tree_rows
from updater.model.errors import Refusal
from updater.project.config.loader import Config
from updater.project.config.table import suggest_spelling


@dataclass(frozen=True)
class Tree:
    """What `tree` shows of one set."""

    graph: MergedGraph
    rows: list[Row]
    newer: Mapping[Package, Version] = field(default_factory=dict)

    @property
    def packages(self) -> list[Package]:
        """Those that are in the rows, by name."""
        shown = {row.subject for row in self.rows}
        return [package for package in self.graph.packages if package in shown]


def make_trees(targets: Sequence[LockedTarget], name: str | None, *, invert: bool, depth: int | None) -> list[Tree]:
    """Return a tree for each set or, with a `name`, for each that has that package. Raises Refusal if none has."""
    graphs = merge_by_set(targets)
    trees = [Tree(graph, tree_rows(graph, name, invert=invert, depth=depth)) for graph in graphs]
    if name and not any(tree.rows for tree in trees):
        pinned = {package.name for graph in graphs for package in graph.packages}
        raise Refusal(f"{name} is not pinned", fix=suggest_spelling(name, pinned))
    return [tree for tree in trees if tree.rows or not name]


def with_newer_releases(config: Config, trees: Sequence[Tree], *, offline: bool) -> list[Tree]:
    """Return the trees with the newest version of each package that they show."""
    # These bring in the HTTP stack, which a tree from the locks alone should not pay for.
    from updater.commands.tree.outdated import newer_releases
    from updater.index.client import IndexClient

    with contextlib.closing(IndexClient(config.root, offline=offline)) as client:
        return [
            replace(tree, newer=newer_releases(client, config.sets[tree.graph.set_name], tree.packages))
            for tree in trees
        ]
