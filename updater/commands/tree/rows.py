"""A graph as the rows of a tree. Each package is opened once, so there is at most one row for each edge."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from updater.commands.tree.merged import Edge, MergedGraph, Package
from updater.model.target import TargetId

MAX_INDENT = 30
"""A longer chain goes on in a tree of its own, or the indentation alone would grow as the square of the graph."""


class Rest(Enum):
    """Where the children of a row are, if they are not below it."""

    ELSEWHERE = auto()
    CYCLE = auto()
    CONTINUED = auto()


@dataclass(frozen=True, eq=False)
class Row:
    """A package or, in an inverted tree, the input line that asks for one."""

    subject: Package | str
    targets: tuple[TargetId, ...]
    among: tuple[TargetId, ...]
    """The targets that the reader takes it to be for, unless told otherwise: those of the package above it."""
    edge: Edge | None = None
    """What joins it to the row above. None at the top."""
    extras: frozenset[str] = frozenset()
    """Those that are asked of the package here."""
    is_last: tuple[bool, ...] = ()
    """For each level down to its own, whether the row there is the last among its siblings."""
    rest: Rest | None = None


def tree_rows(graph: MergedGraph, name: str | None, *, invert: bool, depth: int | None) -> list[Row]:
    """Return the rows from the packages of a name or, with none, of the whole graph. `invert` goes to the parents."""
    children = _children(graph, invert=invert)

    def top_row(package: Package) -> Row:
        return Row(package, tuple(graph.packages[package]), tuple(graph.targets))

    if name:
        tops = [top_row(package) for package in graph.packages if package.name == name]
    elif invert:
        tops = list(map(top_row, _leaves(graph, children)))
    else:
        tops = _asked_for(graph)
    return list(_depth_first(tops, children, _rows_to_open(tops, children, depth)))


def _children(graph: MergedGraph, *, invert: bool) -> dict[Package | str, list[Row]]:
    among = {package: tuple(targets) for package, targets in graph.packages.items()}
    children: dict[Package | str, list[Row]] = {}
    for edge in graph.edges:
        if invert:
            row = Row(edge.parent, tuple(edge.targets), among[edge.child], edge, edge.parent_extras)
            children.setdefault(edge.child, []).append(row)
        elif isinstance(edge.parent, Package):
            row = Row(edge.child, tuple(edge.targets), among[edge.parent], edge, frozenset(edge.extras))
            children.setdefault(edge.parent, []).append(row)
    for rows in children.values():
        rows.sort(key=_order)
    return children


def _order(row: Row) -> tuple[object, ...]:
    """Input lines come first, and what only an extra brings comes last."""
    if isinstance(row.subject, str):
        return (False,)
    return True, sorted(row.edge.parent_extras if row.edge else ()), row.subject.sort_key


def _asked_for(graph: MergedGraph) -> list[Row]:
    """One row for each package that an input names, however many lines do."""
    edges: dict[Package, list[Edge]] = {package: [] for package in graph.packages}
    for edge in graph.edges:
        if isinstance(edge.parent, str):
            edges[edge.child].append(edge)
    return [
        Row(
            package,
            tuple(target for target in graph.targets if any(target in edge.targets for edge in own)),
            tuple(graph.targets),
            extras=frozenset(extra for edge in own for extra in edge.extras),
        )
        for package, own in edges.items()
        if own
    ]


def _leaves(graph: MergedGraph, parents: dict[Package | str, list[Row]]) -> list[Package]:
    """The packages that need nothing, and then as many others as it takes to reach those in cycles."""
    with_children = {edge.parent for edge in graph.edges}
    leaves = []
    reached: set[Package | str] = set()
    for package in sorted(graph.packages, key=lambda package: package in with_children):
        if package in reached:
            continue
        leaves.append(package)
        reached.add(package)
        pending: list[Package | str] = [package]
        while pending:
            found = {row.subject for row in parents.get(pending.pop(), ())} - reached
            reached |= found
            pending += found
    return leaves


def _rows_to_open(
    tops: Iterable[Row], children: dict[Package | str, list[Row]], depth: int | None
) -> dict[Package | str, Row]:
    """Each package is opened where it is nearest to the top, so that `depth` hides nothing that is within it."""
    opened: dict[Package | str, Row] = {}
    queue = [(row, 0) for row in tops]
    for row, level in queue:
        if row.subject in children and row.subject not in opened and (depth is None or level < depth):
            opened[row.subject] = row
            queue += [(child, level + 1) for child in children[row.subject]]
    return opened


def _depth_first(
    tops: list[Row], children: dict[Package | str, list[Row]], opened: dict[Package | str, Row]
) -> Iterator[Row]:
    """A chain can be longer than Python's recursion limit."""
    tops = list(tops)
    for top in tops:
        above: list[Package | str] = []
        pending: list[tuple[Row, tuple[bool, ...]]] = [(top, ())]
        while pending:
            row, is_last = pending.pop()
            del above[len(is_last) :]
            rest = None
            if opened.get(row.subject) is row and len(is_last) == MAX_INDENT:
                rest = Rest.CONTINUED
                opened[row.subject] = Row(row.subject, row.targets, row.targets)
                tops.append(opened[row.subject])
            elif opened.get(row.subject) is row:
                above.append(row.subject)
                below = children[row.subject]
                pending += [(child, (*is_last, child is below[-1])) for child in reversed(below)]
            elif row.subject in opened:
                rest = Rest.CYCLE if row.subject in above else Rest.ELSEWHERE
            yield replace(row, is_last=is_last, rest=rest)
