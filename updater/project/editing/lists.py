"""The places in which a person lists requirements, and which of them each set reads."""

from __future__ import annotations

import contextlib
from enum import Enum, auto
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.model.errors import UsageError
from updater.model.target import TargetScope
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.config.table import Table, parse_toml
from updater.project.inputs.requirements_file import MAX_INPUT_SIZE, RequirementsReader
from updater.system.text import read_text


class InputList(NamedTuple):
    """A requirements file or, in a pyproject.toml, the dependencies, one extra or one dependency group."""

    path: str
    extra: str = ""
    group: str = ""

    def __str__(self) -> str:
        if self.extra:
            return f"the extra {self.extra} of {self.path}"
        return f"the group {self.group} of {self.path}" if self.group else self.path

    @property
    def is_toml(self) -> bool:
        """Whether it is an array in a pyproject.toml."""
        return self.path.endswith(".toml")


class Use(Enum):
    """How a set comes to read a list."""

    NAMED = auto()
    """The configuration names it, for all targets."""
    FOR_SOME_TARGETS = auto()
    """The configuration names it with `{python}` or `{platform}`."""
    INCLUDED = auto()
    """Another list includes it."""


def lists_of(config: Config, lock_set: LockSet) -> dict[InputList, Use]:
    """Return the lists that a set takes requirements from. Those that the configuration names need not exist yet.

    Errors in the inputs are passed over, since the edit may be what fixes them.
    """
    reader = RequirementsReader(config, lock_set, {config.name: config.text})
    lock_paths = {spec.path for spec in config.locks}
    lists: dict[InputList, Use] = {}
    for written in lock_set.inputs:
        with contextlib.suppress(UsageError):
            reader.read(written, constraint=False, named_in=config.name, line=None)
        for path in lock_set.expand_path(written, TargetScope()).values():
            if path not in lock_paths:
                use = Use.NAMED if path == written else Use.FOR_SOME_TARGETS
                lists |= dict.fromkeys(_named_lists(config, lock_set, path), use)

    included = [InputList(path) for path in reader.requirement_files]
    for pyproject in reader.pyprojects:
        included += [InputList(pyproject.document.path, extra=extra) for extra in sorted(pyproject.extras)]
        included += [InputList(pyproject.document.path, group=group) for group in sorted(pyproject.groups)]
    return lists | {found: Use.INCLUDED for found in included if found not in lists}


def _named_lists(config: Config, lock_set: LockSet, path: str) -> list[InputList]:
    if not path.endswith(".toml"):
        return [InputList(path)]
    lists = [InputList(path)] if "project" in read_document(config, path) else []
    lists += [InputList(path, extra=canonicalize_name(extra)) for extra in lock_set.extras]
    return lists + [InputList(path, group=canonicalize_name(group)) for group in lock_set.groups]


def saved_text(config: Config, path: str) -> str:
    """Return the text of an input as it is on disk. A missing file is empty."""
    return config.text if path == config.name else read_text(config.root, path, MAX_INPUT_SIZE) or ""


def read_document(config: Config, path: str) -> Table:
    """Return a pyproject.toml as it is on disk."""
    return parse_toml(saved_text(config, path), path)
