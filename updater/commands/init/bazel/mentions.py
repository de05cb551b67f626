"""Searching a project's Bazel files, scripts, workflows and docs for the names that an edit takes away."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from updater.commands.init.evidence import Origin
from updater.model.errors import UsageError
from updater.starlark.files import BUILD_FILES, MODULE_FILE, ROOT_FILES
from updater.system.paths import workspace_path
from updater.system.text import read_text

_MAX_SIZE = 2**20
_SKIPPED_FOLDERS = ".git", "node_modules", "site-packages", "__pycache__"
_BAZEL_SUFFIXES = ".bazel", ".bzl", ".BUILD", ".bzlmod"
_SUFFIXES = {
    *("", ".bash", ".bat", ".cfg", ".groovy", ".just", ".mk", ".ps1", ".py", ".sh", ".star", ".zsh"),
    *(".bazelrc", ".js", ".json", ".json5", ".md", ".rst", ".toml", ".yaml", ".yml"),
    *_BAZEL_SUFFIXES,
}


class Mention(NamedTuple):
    """Some text that a search has found."""

    origin: Origin
    text: str


class ProjectTexts:
    """The text files of a project, which are read at the first search."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def find(self, pattern: str, edited: Mapping[str, str], *, only_bazel: bool = False) -> Iterator[Mention]:
        """Yield each match outside the comments of Bazel files. `edited` has texts to search in place of a file's."""
        regex = re.compile(pattern)
        for path, text in {**self._texts, **edited}.items():
            if (only_bazel and not is_bazel_file(path)) or not regex.search(text):
                continue
            for number, line in enumerate(text.split("\n"), 1):
                if not (is_bazel_file(path) and line.lstrip().startswith("#")):
                    yield from (Mention(Origin(path, number), found[0]) for found in regex.finditer(line))

    def nested_modules(self) -> list[str]:
        """Return the text of the MODULE.bazel of each other module in the project's folders."""
        return [self._read(path) for path in self._paths if path.endswith(f"/{MODULE_FILE}")]

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {path: self._read(path) for path in self._paths if not path.endswith(f"/{MODULE_FILE}")}

    @cached_property
    def _paths(self) -> list[str]:
        """A folder that is another repository has labels of its own, so only its MODULE.bazel is listed."""
        paths = []
        for folder, subfolders, names in os.walk(self._root):
            base = workspace_path(self._root, folder)
            subfolders[:] = sorted(name for name in subfolders if name not in _SKIPPED_FOLDERS)
            if base != "." and not set(names).isdisjoint(("pyvenv.cfg", *ROOT_FILES)):
                subfolders.clear()
                names[:] = {MODULE_FILE}.intersection(names)
            searched = [name for name in sorted(names) if posixpath.splitext(name)[1] in _SUFFIXES]
            paths += [posixpath.normpath(posixpath.join(base, name)) for name in searched]
        return paths

    def _read(self, path: str) -> str:
        """A file that is large or is not text calls no target."""
        with contextlib.suppress(UsageError, OSError):
            return read_text(self._root, path, _MAX_SIZE) or ""
        return ""


def is_bazel_file(path: str) -> bool:
    """Return whether a file is in Starlark."""
    return path.endswith(_BAZEL_SUFFIXES) or posixpath.basename(path) in (*BUILD_FILES, *ROOT_FILES)
