"""`updater tree`"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from updater.cli import arguments, output
from updater.commands.selected_targets import locked_targets
from updater.commands.tree.merged import Edge, Package
from updater.commands.tree.rows import Rest, Row
from updater.commands.tree.trees import Tree, make_trees, with_newer_releases
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.dependency import with_extras
from updater.model.release import Source
from updater.model.wording import describe_subset, summarize_targets

_MARKS = {Rest.ELSEWHERE: "(*)", Rest.CYCLE: "(cycle)", Rest.CONTINUED: "(continued below)"}


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", type=canonicalize_name, help="start from this package, not from the inputs")
    add("--invert", action="store_true", help="show what needs each package, instead of what it needs")
    add("-d", "--depth", metavar="N", type=_depth, help="show only this many levels below the top")
    add("--outdated", action="store_true", help="ask the indexes for the newest version of each package")
    add("--offline", action="store_true", help="with --outdated, use only the cache")
    arguments.add_selection(parser)
    arguments.add_platforms(parser)
    arguments.declare(
        parser, _run, "updater tree", "updater tree urllib3 --invert", "updater tree --outdated --depth 0"
    )


def _depth(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    specs = select_locks(config, options.sets, options.pythons)
    targets = locked_targets(load_workspace(config), specs, options.platforms)
    trees = make_trees(targets, options.name, invert=options.invert, depth=options.depth)
    if options.outdated:
        trees = with_newer_releases(config, trees, offline=options.offline)

    texts = [_as_text(tree, inverted=options.invert) for tree in trees]
    if any(row.rest is Rest.ELSEWHERE for tree in trees for row in tree.rows):
        texts.append(f"(*) What {'needs it' if options.invert else 'it needs'} is shown elsewhere.")
    data = {"sets": [_as_dict(tree) for tree in trees]} if options.format == "json" else None
    return output.report([], options.format, text=output.paragraphs(*texts), data=data)


def _as_text(tree: Tree, *, inverted: bool) -> str:
    lines = [f"For {summarize_targets(tree.graph.targets)}"]
    for row in tree.rows:
        branches = ["    " if is_last else "│   " for is_last in row.is_last[:-1]]
        branches += ["└── " if is_last else "├── " for is_last in row.is_last[-1:]]
        lines.append("".join(branches) + " ".join(_words(tree, row, inverted=inverted)))
    return "\n".join(lines if tree.rows else [*lines, "No package is locked."])


def _words(tree: Tree, row: Row, *, inverted: bool) -> Iterator[str]:
    subject, edge = row.subject, row.edge
    if isinstance(subject, str):
        yield subject
    else:
        yield with_extras(subject.name, row.extras)
        if subject.version:
            yield str(subject.version)
        if subject.member:
            yield f"(member in {subject.member})"
        elif subject.source != Source():
            yield f"(from {subject.source})"
        if subject in tree.newer:
            yield f"(newest: {tree.newer[subject]})"

    if edge and inverted and (edge.specifiers or edge.extras):
        yield f"(requires {with_extras(edge.child.name, edge.extras)}{'; '.join(edge.specifiers)})"
    elif edge and not inverted and edge.parent_extras:
        yield f"(extra: {', '.join(sorted(edge.parent_extras))})"
    if row.targets != row.among:
        yield describe_subset(row.targets, row.among).strip()
    if row.rest:
        yield _MARKS[row.rest]


def _as_dict(tree: Tree) -> dict[str, object]:
    """A flat graph, since a nested one could be deeper than a JSON parser allows."""
    ids = {package: position for position, package in enumerate(tree.packages)}
    shown = {id(row.edge) for row in tree.rows}
    edges = [
        edge for edge in tree.graph.edges if id(edge) in shown or (isinstance(edge.parent, str) and edge.child in ids)
    ]
    packages = [
        {
            "id": position,
            "name": package.name,
            "version": str(package.version) if package.version else None,
            "source": None if package.member else str(package.source),
            "member": package.member or None,
            "newest": str(tree.newer[package]) if package in tree.newer else None,
            "targets": tree.graph.packages[package],
        }
        for package, position in ids.items()
    ]
    return {
        "set": tree.graph.set_name,
        "targets": tree.graph.targets,
        "packages": packages,
        "edges": [_edge_as_dict(edge, ids) for edge in edges],
    }


def _edge_as_dict(edge: Edge, ids: dict[Package, int]) -> dict[str, object]:
    return {
        "parent": None if isinstance(edge.parent, str) else ids[edge.parent],
        "input": edge.parent if isinstance(edge.parent, str) else None,
        "child": ids[edge.child],
        "specifiers": list(edge.specifiers),
        "extras": sorted(edge.extras),
        "parent_extras": sorted(edge.parent_extras),
        "targets": list(edge.targets),
    }
