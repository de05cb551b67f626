"""Edits to the configuration that keep its comments and layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from updater.model.errors import UsageError
from updater.project.config.loader import Config, parse_config
from updater.system.text import decode, encode_like, read_bytes


def edit_config(config: Config, change: Callable[[Any], None]) -> Config:
    """Return the configuration after `change` has edited tomlkit's [tool.updater] table. Nothing is written."""
    try:
        document: Any = tomlkit.parse(config.text)
        change(document["tool"]["updater"])
    except TOMLKitError as error:
        message = f"this file cannot be edited automatically: {error}"
        raise UsageError(message, path=config.name, fix="edit it by hand, then run updater lock") from None
    return parse_config(tomlkit.dumps(document), config.root, config.name)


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
