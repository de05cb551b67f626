"""What the name of a lock file suggests."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from updater.commands.init.readers.recipe import parse_python
from updater.commands.init.readers.tree import Tree
from updater.model.target import Python

DEFAULT_SUFFIX = "_ft"

_VERSION = re.compile(r"(?<![0-9])3([_.]?)([7-9]|[1-9][0-9])(?![0-9])(t(?![a-z])|[_-](?:ft|freethreaded|nogil))?")
_LOCK_WORDS = "lock|locked|frozen|compiled|pinned"
_PLATFORM_WORDS = "linux|darwin|macos|osx|windows|x86_64|aarch64|arm64"
_COMMON_WORDS = {"requirements", "requirement", "reqs", "txt", "py", "toml", *_LOCK_WORDS.split("|")}


class PythonInName(NamedTuple):
    """The Python that a path names."""

    python: Python
    template: str
    """The path with `{python}` in its place. Only 3_12 is spelled that way, so otherwise the path itself."""
    free_threaded_suffix: str


def python_in_name(path: str) -> PythonInName | None:
    """Return the last Python that a path names, as in lock_3_12.txt, lock-3.12.txt or py312/lock.txt."""
    matches = list(_VERSION.finditer(path))
    if not matches:
        return None
    found = matches[-1]
    separator, minor, suffix = found.groups("")
    python = parse_python(f"3.{minor}t" if suffix else f"3.{minor}")
    if python is None:
        return None
    template = f"{path[: found.start()]}{{python}}{path[found.end() :]}" if separator == "_" else path
    return PythonInName(python, template, suffix or DEFAULT_SUFFIX)


def lock_templates(tree: Tree) -> set[str]:
    """Return each `output` that would overwrite one of the project's requirements files."""
    named = filter(None, map(python_in_name, tree.requirement_files))
    return {*tree.requirement_files, *(in_name.template for in_name in named)}


def input_stem(path: str) -> str:
    """Return a lock's path without its extension and the words that tell it from its input."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    name = re.sub(rf"[_.-]?(py|python)?{_VERSION.pattern}", "", name)
    name = re.sub(rf"[_.-]({_LOCK_WORDS}|{_PLATFORM_WORDS})(?![a-z])", "", name)
    return posixpath.join(folder, name)


def distinctive_words(path: str, other_path: str) -> list[str]:
    """Return the words that tell a lock from another: those of its name or, with none, its folder."""
    other_words = set(_words(other_path))
    folder, name = posixpath.split(path)
    for part in name, posixpath.basename(folder):
        words = [word for word in _words(part) if word not in _COMMON_WORDS]
        own_words = [word for word in words if word not in other_words]
        if own_words == ["python"]:
            own_words = words if len(words) > 1 else []
        if own_words:
            return own_words
    return []


def _words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", _VERSION.sub("", text.lower()))
