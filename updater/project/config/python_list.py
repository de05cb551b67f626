"""Editing the `python` lists of the configuration, so that a removal restores the text from before the addition."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import Any

import tomlkit

from updater.model.errors import UsageError
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.edit import edit_config
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet

# Marks a list that was copied into a set's table, and that can go again once it equals the top-level one.
_COPIED_LIST_COMMENT = "# no longer follows the list in [tool.updater]"


def with_python(config: Config, python: Python, sets: Sequence[str]) -> Config:
    """Return the configuration with a Python in the lists of these sets, before the first newer one.

    An `output` with no `{python}` stays, so that the Pythons share the lock, unless they cannot.
    """

    def change(tool: Any) -> None:
        for name in dict.fromkeys(sets):
            if python in config.lock_set(name).pythons:
                continue
            listed = _editable_list(tool, name)
            newer = [position for position, text in enumerate(listed) if Python.parse(text).sort_key > python.sort_key]
            _insert(listed, min(newer, default=len(listed)), str(python))
        for name, lock_set in config.sets.items():
            table = _table_of(tool, name)
            gains_python = name in sets or (DEFAULT_SET in sets and "python" not in table)
            if gains_python and _needs_its_own_lock(python, lock_set):
                stem, suffix = posixpath.splitext(lock_set.output)
                table["output"] = f"{stem}_{{python}}{suffix}"

    return edit_config(config, change)


def without_python(config: Config, python: Python, sets: Sequence[str]) -> Config:
    """Return the configuration without a Python in these sets. 3.12 removes 3.12.8 too. Raises UsageError."""
    for name in sets:
        _require_removable(config, python, name)

    def change(tool: Any) -> None:
        for name in dict.fromkeys(sets):
            listed = _editable_list(tool, name)
            for position in reversed(range(len(listed))):
                if Python.parse(listed[position]).sort_key == python.sort_key:
                    del listed[position]
            if listed.trivia.comment == _COPIED_LIST_COMMENT and list(listed) == _as_strings(tool["python"]):
                del _table_of(tool, name)["python"]

    return edit_config(config, change)


def sets_with_python(config: Config, python: Python) -> list[str]:
    """Return the names of the sets that have a Python, at any patch release."""
    return [
        name
        for name, lock_set in config.sets.items()
        if any(listed.sort_key == python.sort_key for listed in lock_set.pythons)
    ]


def _insert(listed: Any, position: int, text: str) -> None:
    """At the front of a list on one line, tomlkit puts no space after the comma. So the items move up instead."""
    if position or "\n" in listed.as_string():
        listed.insert(position, text)
        return
    listed.insert(1, listed[0])
    listed[0] = text


def _needs_its_own_lock(python: Python, lock_set: LockSet) -> bool:
    """No marker tells 3.14 from 3.14t. A lock that is shared already is not split unasked."""
    if "{python}" in lock_set.output or len(lock_set.pythons) > 1:
        return False
    (only,) = lock_set.pythons
    return only.minor == python.minor and only.free_threaded != python.free_threaded


def _require_removable(config: Config, python: Python, set_name: str) -> None:
    lock_set = config.lock_set(set_name)
    having_it = sets_with_python(config, python)
    if set_name not in having_it:
        fix = f"add --set {having_it[0]}" if having_it else "updater python list"
        raise UsageError(f"the {set_name} set has no Python {python}", path=config.name, fix=fix)
    if len(lock_set.pythons) == 1:
        raise UsageError(f"{python} is the only Python of the {set_name} set", fix="add another first")


def _table_of(tool: Any, set_name: str) -> Any:
    return tool if set_name == DEFAULT_SET else tool["sets"][set_name]


def _as_strings(value: Any) -> list[str]:
    """The key takes one string as well as a list."""
    if isinstance(value, str):
        return [str(value)]
    return [str(item) for item in value]


def _editable_list(tool: Any, set_name: str) -> Any:
    """The set's own list. A set that inherits the top-level one is given a copy."""
    table = _table_of(tool, set_name)
    if "python" not in table:
        copy = tomlkit.item(_as_strings(tool["python"]))
        # TOML 1.0 allows no comment inside an inline table.
        if not isinstance(table, tomlkit.items.InlineTable):
            copy.comment(_COPIED_LIST_COMMENT)
        table["python"] = copy
    elif isinstance(table["python"], str):
        table["python"] = _as_strings(table["python"])
    return table["python"]
