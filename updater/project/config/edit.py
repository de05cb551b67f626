"""Edits to the configuration that keep its comments and layout."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from updater.model.errors import UsageError
from updater.project.config.loader import Config, parse_config
from updater.system.text import decode, encode_like, read_bytes


def edit_config(config: Config, change: Callable[[Any], None]) -> Config:
    """Return the configuration after `change` has edited tomlkit's [tool.updater] table. Nothing is written."""
    text = edit_toml(config.text, config.name, lambda document: change(document["tool"]["updater"]))
    return parse_config(text, config.root, config.name)


def edit_toml(text: str, path: str, change: Callable[[Any], None]) -> str:
    """Return the text of a TOML file after `change` has edited tomlkit's document. `path` is for messages."""
    document = parse_for_editing(text, path)
    try:
        change(document)
    except TOMLKitError as error:
        raise cannot_edit(path, error) from None
    edited = tomlkit.dumps(document)
    # Among dotted keys, tomlkit can write a new table in a place where it takes in the keys below it.
    with contextlib.suppress(tomli.TOMLDecodeError):
        if tomli.loads(edited) == document.unwrap():
            return edited
    raise cannot_edit(path, "its other keys would not stay as they are")


def parse_for_editing(text: str, path: str) -> Any:
    """Return tomlkit's document for a TOML file."""
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise cannot_edit(path, error) from None


def cannot_edit(path: str, reason: object) -> UsageError:
    """Return the error for a file that must be edited by hand."""
    message = f"this file cannot be edited automatically: {reason}"
    return UsageError(message, path=path, fix="edit it by hand, then run updater lock")


def config_change(edited: Config) -> dict[str, bytes]:
    """Return the file change that saves an edited configuration, as `text_changes` does."""
    return text_changes(edited.root, {edited.name: edited.text})


def text_changes(root: Path, texts: Mapping[str, str]) -> dict[str, bytes]:
    """Return the new content of each user's file whose text differs, in the encoding that the file has."""
    changes = {}
    for path, text in texts.items():
        original = read_bytes(root, path) or b""
        if decode(original, path) != text:
            changes[path] = encode_like(original, text)
    return changes
