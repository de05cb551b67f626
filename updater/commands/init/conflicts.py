"""uv's `conflicts`: extras and groups that cannot be installed together. Each gets a set of its own."""

from __future__ import annotations

import copy
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.commands.init.draft import DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.lock_names import lock_templates
from updater.commands.init.readers.list_graph import EXTRA, GROUP, ListGraph, ListName, lists_named, names_by_kind
from updater.commands.init.readers.pyproject import read_pyproject
from updater.commands.init.readers.tree import Tree
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.project.config.table import Table


class _Conflict(NamedTuple):
    sides: list[ListName]
    origin: Origin


def split_conflicts(tree: Tree, draft_set: DraftSet) -> list[DraftSet]:
    """Take the lists that conflict out of a set, and return a set for each, which has the uncontested lists too."""
    inputs = draft_set.inputs
    # A lock in pip's format was made for one choice of lists already.
    if any(lock.is_taken_over or lock.tool != "uv" for lock in draft_set.existing_locks):
        return []
    try:
        conflicts = [conflict for path in inputs.pyprojects for conflict in _read_conflicts(tree, path)]
    except UsageError as error:
        draft_set.evidence.findings += [replace(finding, code=Code.NOT_ADOPTED) for finding in error.findings]
        return []
    if not conflicts:
        return []

    graph = ListGraph(tree, inputs.pyprojects)
    sides = {side for conflict in conflicts for side in conflict.sides}
    contested = [each for each in graph.includes if graph.included_by([each]) & sides]
    common = [each for each in lists_named(inputs.extras, inputs.groups) if each not in contested]
    side_sets = []
    for side in contested:
        included = graph.included_by([side])
        relevant = [conflict for conflict in conflicts if included.intersection(conflict.sides)]
        if any(len(included.intersection(conflict.sides)) > 1 for conflict in relevant):
            summary = f"the {side.kind} {side.name} includes lists that conflict, so it is not locked"
            draft_set.evidence.note(relevant[0].origin, summary)
            continue
        is_unique = [other.name for other in contested].count(side.name) == 1
        side_set = _copy_for(tree, draft_set, side.name if is_unique else f"{side.name}-{side.kind}")
        _choose_lists(side_set, [*common, side], left_out=set(contested) - included)
        side_set.evidence.fact(relevant[0].origin, "these conflict, so each has a set:", side.name)
        side_sets.append(side_set)
    _choose_lists(draft_set, common, left_out=set(contested))
    return side_sets


def _read_conflicts(tree: Tree, path: str) -> Iterator[_Conflict]:
    """Raises UsageError for one that sets cannot express."""
    settings = tree.toml(path).table("tool").table("uv")
    entries = settings.values.get("conflicts", [])
    if not isinstance(entries, list) or not all(isinstance(entry, list) for entry in entries):
        raise settings.error("conflicts", "conflicts must be a list of lists")
    for entry in entries:
        sides = [_read_side(settings, item) for item in entry]
        if len(set(sides)) < len(sides):
            summary = "lists of the same name conflict, and a set would have that list of every member"
            raise settings.error("conflicts", summary, "rename one of them")
        for kind, name in sides:
            if kind == GROUP and name in read_pyproject(tree, path).tool_groups:
                summary = f"the group {name} has a conflict, and is not in the standard table"
                raise settings.error("conflicts", summary, "move it to [dependency-groups]")
        yield _Conflict(sides, Origin(path, settings.line("conflicts")))


def _read_side(settings: Table, item: object) -> ListName:
    for kind in EXTRA, GROUP:
        if isinstance(item, dict) and isinstance(item.get(kind), str):
            return ListName(kind, canonicalize_name(item[kind]))
    summary = "a conflict is carried over only between extras and groups, and this one has a whole package"
    raise settings.error("conflicts", summary, "give each such member a set, with its pyproject.toml as the input")


def _copy_for(tree: Tree, draft_set: DraftSet, side: str) -> DraftSet:
    """The existing locks are shared, and no file of the project's is overwritten."""
    side_set = copy.deepcopy(replace(draft_set, locks={}))
    side_set.locks = dict(draft_set.locks)
    side_set.side = side
    side_set.hub = ""
    folder, name = posixpath.split(draft_set.output)
    prefix, rest = side.replace("-", "_"), name.removeprefix("requirements_")
    while (output := posixpath.join(folder, f"{prefix}_{rest}")) in (draft_set.output, *lock_templates(tree)):
        prefix += "_new"
    side_set.output = output
    return side_set


def _choose_lists(draft_set: DraftSet, lists: list[ListName], left_out: set[ListName]) -> None:
    draft_set.inputs.extras, draft_set.inputs.groups = names_by_kind(lists)
    narrowed = {lock: lock.without_lists(*names_by_kind(left_out)) for lock in draft_set.existing_locks}
    draft_set.locks = {python: narrowed[lock] for python, lock in draft_set.locks.items()}
