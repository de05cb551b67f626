"""Finding uv's settings for a project."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from updater.commands.init.readers.tree import Tree
from updater.project.config.table import Table


def uv_tables(tree: Tree, pyproject_paths: list[str]) -> Iterator[Table]:
    """Yield the [tool.uv] of each pyproject.toml, and the uv.toml beside it, each with its `pip` table."""
    for path in dict.fromkeys(pyproject_paths):
        beside = tree.toml(posixpath.join(posixpath.dirname(path), "uv.toml"))
        for table in tree.toml(path).table("tool").table("uv"), beside:
            yield table
            yield table.table("pip")
