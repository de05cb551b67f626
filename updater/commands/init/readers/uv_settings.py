"""Finding uv's settings for a project."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from updater.commands.init.readers.tree import Tree
from updater.project.config.table import Table


def uv_tables(tree: Tree, pyproject_paths: list[str]) -> Iterator[Table]:
    """Yield the [tool.uv] of each pyproject.toml, and the uv.toml beside it."""
    for path in dict.fromkeys(pyproject_paths):
        yield tree.toml(path).table("tool").table("uv")
        beside = posixpath.join(posixpath.dirname(path), "uv.toml")
        if tree.exists(beside):
            yield tree.toml(beside)
