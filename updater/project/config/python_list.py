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

_OWN_LIST = "# no longer follows the list in [tool.updater]"


def with_python(config: Config, python: Python, sets: Sequence[str]) -> Config:
    def change(tool: Any) -> None:
        for name in sets:
            if python in config.lock_set(name).pythons:
                continue
            listed = _own_list(tool, name)
            later = [index for index, text in enumerate(listed) if Python.parse(text).sort_key > python.sort_key]
            listed.insert(later[0] if later else len(listed), str(python))
        for name, lock_set in config.sets.items():
            table = _table(tool, name)
            if "{python}" not in lock_set.output and len(_strings(table.get("python", tool["python"]))) > 1:
                stem, suffix = posixpath.splitext(lock_set.output)
                table["output"] = f"{stem}_{{python}}{suffix}"

    return edit_config(config, change)


def without_python(config: Config, python: Python, sets: Sequence[str]) -> Config:
    def change(tool: Any) -> None:
        for name in sets:
            pythons = config.lock_set(name).pythons
            if not any(each.sort_key == python.sort_key for each in pythons):
                owners = [
                    key
                    for key, each in config.sets.items()
                    if python.sort_key in {one.sort_key for one in each.pythons}
                ]
                fix = f"add --set {owners[0]}" if owners else "updater python list"
                raise UsageError(f"the {name} set has no Python {python}", path=config.name, fix=fix)
            if len(pythons) == 1:
                raise UsageError(f"{python} is the only Python of the {name} set", fix="add another first")
            listed = _own_list(tool, name)
            for index in reversed(range(len(listed))):
                if Python.parse(listed[index]).sort_key == python.sort_key:
                    del listed[index]
            if listed.trivia.comment == _OWN_LIST and list(listed) == _strings(tool["python"]):
                del _table(tool, name)["python"]

    return edit_config(config, change)


def _table(tool: Any, name: str) -> Any:
    return tool if name == DEFAULT_SET else tool["sets"][name]


def _strings(value: Any) -> list[str]:
    return [str(value)] if isinstance(value, str) else [str(each) for each in value]


def _own_list(tool: Any, name: str) -> Any:
    table = _table(tool, name)
    if "python" not in table:
        listed = tomlkit.item(_strings(tool["python"]))
        table["python"] = listed if isinstance(table, tomlkit.items.InlineTable) else listed.comment(_OWN_LIST)
    elif isinstance(table["python"], str):
        table["python"] = _strings(table["python"])
    return table["python"]
