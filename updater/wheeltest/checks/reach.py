"""Which libraries a binary reaches through its RUNPATH, told from the archives alone."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence

from updater.wheeltest.wheel import SITE

_FROM_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(/.*)?")
_VERSIONED_LIB = re.compile(r"/venv/lib/python3\.[0-9]+t?")


class VenvLayout:
    """The folders of a venv, and the libraries of interest in them."""

    def __init__(self, files: Iterable[str], libraries: Iterable[str]) -> None:
        """Both are installed paths."""
        self._folders: set[str] = set()
        for path in files:
            folder = posixpath.dirname(path)
            while folder != "/" and folder not in self._folders:
                self._folders.add(folder)
                folder = posixpath.dirname(folder)
        self._libraries: dict[str, list[str]] = {}
        for path in libraries:
            self._libraries.setdefault(posixpath.dirname(path), []).append(path)

    def reachable(self, binary: str, search_path: Sequence[str]) -> list[str]:
        """Return the libraries in the folders that a binary's RUNPATH entries lead to."""
        folders = {self._follow(entry, binary) for entry in search_path}
        return sorted(path for folder in folders for path in self._libraries.get(folder, ()))

    def _follow(self, entry: str, binary: str) -> str:
        """As for the loader, each folder on the way must exist."""
        found = _FROM_ORIGIN.fullmatch(entry)
        if not found:
            return ""
        folder = posixpath.dirname(binary)
        for part in filter(None, (found[1] or "").split("/")):
            folder = posixpath.normpath(f"{folder}/{part}")
            if _VERSIONED_LIB.fullmatch(folder):
                folder = posixpath.dirname(SITE)
            if folder not in self._folders:
                return ""
        return folder
