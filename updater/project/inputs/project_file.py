"""The pyproject.toml in the folder of a member."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from pathlib import Path

from updater.model.errors import UsageError
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import Table, parse_toml
from updater.system.text import read_text


def read_project_file(root: Path, folder: str, drafts: Mapping[str, str] | None = None) -> Table:
    """Return the document. Raises UsageError unless it names its project, since nothing else can be read offline.

    `drafts` are the texts of edited files that have not been saved, by path.
    """
    path = posixpath.normpath(f"{folder}/pyproject.toml")
    text = drafts[path] if drafts and path in drafts else read_text(root, path, MAX_CONFIG_SIZE)
    document = parse_toml(text or "", path)
    if not document.table("project").string("name"):
        message = (
            f"{folder} has no pyproject.toml with a [project] table, so its dependencies cannot be checked offline"
        )
        raise UsageError(message, fix=f"give {path} a [project] table with name and dependencies")
    return document
