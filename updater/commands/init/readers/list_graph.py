"""The extras and dependency groups of some projects, and which of them include which."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.commands.init.readers.pyproject import read_pyproject
from updater.commands.init.readers.tree import Tree, requirement_extras, requirement_name

EXTRA, GROUP = "extra", "group"


class ListName(NamedTuple):
    """An extra or a group. As in the configuration, a name stands for that list in every project."""

    kind: str
    name: str


class ListGraph:
    """A list includes another with `include-group`, or by requiring an extra of one of the projects."""

    def __init__(self, tree: Tree, paths: Iterable[str]) -> None:
        pyprojects = [read_pyproject(tree, path) for path in paths]
        own_names = {pyproject.name for pyproject in pyprojects}
        self.includes: dict[ListName, set[ListName]] = {}
        """For every list, those that it includes directly."""
        for pyproject in pyprojects:
            for kind, lists in (EXTRA, pyproject.extras), (GROUP, pyproject.groups):
                for name, texts in lists.items():
                    own = [text for text in texts if requirement_name(text) in own_names]
                    extras = [extra for text in own for extra in requirement_extras(text)]
                    groups = pyproject.included_groups[name] if kind == GROUP else []
                    included = self.includes.setdefault(ListName(kind, canonicalize_name(name)), set())
                    included.update(lists_named(extras, groups))

    def included_by(self, lists: Iterable[ListName]) -> set[ListName]:
        """Return some lists with all that they include, directly or not."""
        reached = list(dict.fromkeys(lists))
        for each in reached:
            reached += self.includes.get(each, set()).difference(reached)
        return set(reached)


def lists_named(extras: Iterable[str], groups: Iterable[str]) -> list[ListName]:
    """Return some extras and groups as one list."""
    by_kind = {EXTRA: extras, GROUP: groups}
    return [ListName(kind, canonicalize_name(name)) for kind, names in by_kind.items() for name in names]


def names_by_kind(lists: Collection[ListName]) -> tuple[list[str], list[str]]:
    """Return the extras among some lists, and the groups."""
    return [name for kind, name in lists if kind == EXTRA], [name for kind, name in lists if kind == GROUP]
