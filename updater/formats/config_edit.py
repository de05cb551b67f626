"""Edits to the configuration that keep its comments and layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tomlkit

from updater.formats.config import Config, parse_config
from updater.formats.text import encode_like


def edit_config(config: Config, change: Callable[[Any], None]) -> Config:
    """The configuration after `change` has had tomlkit's [tool.updater] table. Nothing is written."""
    document: Any = tomlkit.parse(config.text)
    change(document["tool"]["updater"])
    return parse_config(tomlkit.dumps(document), config.root, config.name)


def config_change(edited: Config) -> dict[str, bytes]:
    """The file change that saves an edited configuration as the user's editor had saved it."""
    return {edited.name: encode_like((edited.root / edited.name).read_bytes(), edited.text)}
