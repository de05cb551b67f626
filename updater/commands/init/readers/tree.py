"""The files of a project that may say something about its Python dependencies."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.commands.init.evidence import Evidence
from updater.model.errors import UsageError
from updater.project.config.table import Table, parse_toml
from updater.project.inputs.lines import logical_lines
from updater.starlark.files import BUILD_FILES, ROOT_FILES
from updater.system.paths import is_inside_workspace, workspace_path
from updater.system.text import read_text

_SKIPPED_FOLDER = re.compile(r"\..*|node_modules|site-packages|__pycache__")
_REQUIREMENTS_PATH = re.compile(r"requirement|lock|constraint|(^|/)(reqs|deps)")
_PROJECT_LOCK = re.compile(r"(uv|pdm|poetry)\.lock|pylock(\.[^.]+)?\.toml")
_PIN = re.compile(r"(?m)^[\w.\[\],-]+==[0-9]")
_INCLUDE = re.compile(r"(?m)^\s*(?:-([rc])|--([rc])(?:equirement|onstraint))[\s=]*(\S+)")


class Tree:
    """The project's folder. Every path is relative to its root."""

    def __init__(self, root: Path, evidence: Evidence) -> None:
        self.root = root
        self.is_bazel = any(map(self.exists, ROOT_FILES))
        self.build_files: list[str] = []
        self.requirement_files: list[str] = []
        """Files that are named like inputs or locks in pip's format."""
        self.project_locks: list[str] = []
        """uv.lock, pdm.lock, poetry.lock and pylock.toml."""
        self.unreadable: set[str] = set()
        """The files for which `text` has given a warning."""
        self._evidence = evidence
        self._texts: dict[str, str] = {}
        for path in self._walk():
            name = posixpath.basename(path)
            if name in BUILD_FILES:
                self.build_files.append(path)
            elif _PROJECT_LOCK.fullmatch(name):
                self.project_locks.append(path)
            elif self._is_requirement_file(path):
                self.requirement_files.append(path)

    def _is_requirement_file(self, path: str) -> bool:
        """Its name says so, or it is one of a pair such as dev.in and dev.txt, as pip-compile names them."""
        stem, suffix = posixpath.splitext(path)
        if suffix not in (".in", ".txt", ".lock"):
            return False
        if _REQUIREMENTS_PATH.search(path.lower()):
            return True
        is_pair = self.exists(f"{stem}.in") and self.exists(f"{stem}.txt")
        return is_pair and bool(_PIN.search(self.text(f"{stem}.txt")))

    def exists(self, path: str) -> bool:
        """Return whether a path is a file in the project."""
        # Unlike Path.is_file, this is false for a name that is too long.
        return is_inside_workspace(path) and os.path.isfile(self.root / path)  # noqa: PTH113

    def text(self, path: str) -> str:
        """Return a file's text. One that is missing is empty, and so, with a warning, is one that cannot be read."""
        if path not in self._texts:
            self._texts[path] = ""
            try:
                self._texts[path] = (read_text(self.root, path) or "") if self.exists(path) else ""
            except UsageError as error:
                self.unreadable.add(path)
                self._evidence.unreadable(error.findings)
            except OSError as error:
                self.unreadable.add(path)
                self._evidence.unreadable(UsageError(error.strerror or str(error), path=path).findings)
        return self._texts[path]

    def toml(self, path: str) -> Table:
        """Return a TOML file's top table. Raises UsageError if it is not TOML."""
        return parse_toml(self.text(path), path)

    def locate(self, mention: str, lock_path: str) -> str | None:
        """Return the file that a lock's comments name.

        Such a path is relative to wherever the tool ran, which under Bazel may be outside the project.
        """
        folder = posixpath.dirname(lock_path)
        name = posixpath.basename(mention.replace("\\", "/"))
        candidates = [workspace_path(self.root, mention, base) for base in folders_upward(folder)]
        candidates.append(posixpath.join(folder, name))
        same_name = [path for path in self.requirement_files if posixpath.basename(path) == name]
        if len(same_name) == 1:
            candidates += same_name
        return next(filter(self.exists, candidates), None)

    def statements(self, path: str) -> list[str]:
        """Return the lines of a requirements file, with continuations joined and without comments."""
        return [statement for _, _, statement in logical_lines(self.text(path))]

    def required_names(self, paths: list[str], *, unconditional: bool = False) -> set[str]:
        """Return the packages that requirements files ask for. `unconditional` leaves out lines with a marker."""
        files = [path for path in {*paths, *self.includes(paths, "r")} if not path.endswith(".toml")]
        statements = [statement for path in files for statement in self.statements(path)]
        return {requirement_name(text) for text in statements if not (unconditional and ";" in text)} - {""}

    def includes(self, paths: list[str], options: str = "rc") -> set[str]:
        """Return the files that requirements files read with `-r` and `-c`, directly or not."""
        found: set[str] = set()
        pending = list(paths)
        while pending:
            path = pending.pop()
            for short, long, mention in _INCLUDE.findall(self.text(path)):
                included = workspace_path(self.root, mention, posixpath.dirname(path))
                if (short or long) in options and included not in found:
                    found.add(included)
                    pending.append(included)
        return found

    def _walk(self) -> Iterator[str]:
        ignored = {line.strip().strip("/") for line in self.text(".bazelignore").splitlines()}
        for folder, subfolders, names in os.walk(self.root):
            base = workspace_path(self.root, folder)
            kept = [name for name in subfolders if not self._is_foreign(workspace_path(self.root, name, base), ignored)]
            subfolders[:] = sorted(kept)
            for name in sorted(names):
                yield posixpath.normpath(posixpath.join(base, name))

    def _is_foreign(self, folder: str, ignored: set[str]) -> bool:
        """Whether a folder is a venv, a tool's, or another Bazel repository."""
        if folder in ignored or _SKIPPED_FOLDER.fullmatch(posixpath.basename(folder)):
            return True
        markers = ["pyvenv.cfg", *ROOT_FILES] if self.is_bazel else ["pyvenv.cfg"]
        return any(self.exists(f"{folder}/{marker}") for marker in markers)


def requirement_name(text: str) -> str:
    """Return the normalized name that a requirement starts with, or nothing for an option or a path."""
    found = re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@ ])", text)
    return canonicalize_name(found[1]) if found else ""


def requirement_extras(text: str) -> set[str]:
    """Return the normalized extras that a requirement asks for."""
    found = re.match(r"\s*[\w.-]+\s*\[([^\]]*)\]", text)
    return set(map(canonicalize_name, found[1].replace(",", " ").split())) if found else set()


def folders_upward(folder: str) -> list[str]:
    """Return a folder and its parents, ending with the root, which is empty."""
    folders = [folder]
    while folders[-1]:
        folders.append(posixpath.dirname(folders[-1]))
    return folders
