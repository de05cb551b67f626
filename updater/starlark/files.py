"""Finding and parsing Starlark files, and turning labels into paths."""

from __future__ import annotations

import ast
import os
import posixpath
import warnings
from collections.abc import Iterator
from pathlib import Path

from updater.model.errors import UsageError
from updater.system.paths import workspace_path
from updater.system.text import read_text

MAX_STARLARK_SIZE = 2 * 2**20

MODULE_FILE = "MODULE.bazel"
WORKSPACE_FILES = "WORKSPACE.bazel", "WORKSPACE"
"""Bazel reads the first of these that exists."""
BUILD_FILES = "BUILD.bazel", "BUILD"
ROOT_FILES = MODULE_FILE, *WORKSPACE_FILES, "WORKSPACE.bzlmod", "REPO.bazel"
"""The files that mark the root of a repository."""


class StarlarkFiles:
    """The Starlark files in and around a folder. Every path is relative to that folder."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self._trees: dict[str, ast.Module] = {}
        self._roots: dict[str, str] = {}

    def exists(self, path: str) -> bool:
        """Return whether a path is a file."""
        # Unlike Path.is_file, this is false for a name that is too long.
        return os.path.isfile(self.base / path)  # noqa: PTH113

    def read(self, path: str) -> str | None:
        """Return the text of a file, or None if there is none."""
        return read_text(self.base, path, MAX_STARLARK_SIZE)

    def parse(self, path: str) -> ast.Module:
        """Return the syntax tree of a file. Raise UsageError if it is missing or is not Starlark."""
        if path not in self._trees:
            text = self.read(path)
            if text is None:
                raise UsageError("there is no such file", path=path)
            self._trees[path] = _parse(text, path)
        return self._trees[path]

    def repository_files(self, path: str) -> Iterator[str]:
        """Yield a file itself, or the files under a folder that can declare repositories."""
        if not (self.base / path).is_dir():
            yield path
        for folder, subfolders, names in os.walk(self.base / path):
            subfolders[:] = sorted(name for name in subfolders if name != ".git")
            for name in sorted(names):
                if name.endswith((".bzl", ".MODULE.bazel")) or name in ROOT_FILES:
                    yield workspace_path(self.base, str(Path(folder, name)))

    def resolve(self, label: str, importer: str) -> str | None:
        """Return the path that a label in the file `importer` names, or None if it is in another repository."""
        repository, slashes, target = label.partition("//")
        if not slashes:
            if label.startswith("@"):
                return None
            return posixpath.normpath(posixpath.join(self._package_of(importer, label), label.lstrip(":")))
        root = self.root_of(importer)
        repository = repository.lstrip("@")
        if repository and repository not in self._own_names(root):
            return None
        return posixpath.normpath(posixpath.join(root, target.replace(":", "/").lstrip("/")))

    def root_of(self, path: str) -> str:
        """Return the root of the repository that a file is in. With no marker file above it, that is the base."""
        folder = posixpath.dirname(path)
        if folder not in self._roots:
            self._roots[folder] = "."
            for parent in Path(os.path.normpath(self.base / path)).parents:
                if any((parent / name).is_file() for name in ROOT_FILES):
                    self._roots[folder] = workspace_path(self.base, str(parent))
                    break
        return self._roots[folder]

    def _package_of(self, importer: str, label: str) -> str:
        """A file's package is the nearest folder with a BUILD file. A partial checkout may lack that file."""
        own_folder = posixpath.dirname(importer)
        if self.exists(posixpath.join(own_folder, label.lstrip(":"))):
            return own_folder
        folder = own_folder
        while not any(self.exists(posixpath.join(folder, name)) for name in (*BUILD_FILES, *ROOT_FILES)):
            if posixpath.basename(folder) in ("", ".."):
                return own_folder
            folder = posixpath.dirname(folder)
        return folder

    def _own_names(self, root: str) -> set[str]:
        """The names by which a repository can refer to itself, from `module(...)` and `workspace(...)`."""
        names = set()
        for filename in MODULE_FILE, *WORKSPACE_FILES:
            try:
                tree = self.parse(posixpath.normpath(posixpath.join(root, filename)))
            except UsageError:
                continue
            for statement in tree.body:
                names |= _declared_names(statement)
        return names


def _declared_names(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="module" | "workspace"), keywords=keywords)):
            values = [keyword.value for keyword in keywords if keyword.arg in ("name", "repo_name")]
            return {str(value.value) for value in values if isinstance(value, ast.Constant)}
    return set()


def _parse(text: str, path: str) -> ast.Module:
    try:
        # Python warns about escapes that it does not know, and fails on a comment that is not UTF-8.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text.encode(errors="replace").decode())
    except SyntaxError as error:
        raise UsageError(f"this is not valid Starlark: {error.msg}", path=path, line=error.lineno) from None
    except ValueError:
        raise UsageError("this is not valid Starlark", path=path) from None
    except (RecursionError, MemoryError):
        raise UsageError("this is nested too deeply to evaluate", path=path) from None
