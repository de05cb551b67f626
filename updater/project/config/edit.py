"""Edits to the configuration that keep its comments and layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from updater.project.config.loader import Config, parse_config
from updater.system.text import decode, encode_like


def edit_config(config: Config, change: Callable[[Any], None]) -> Config:
    """The configuration after `change` has had tomlkit's [tool.updater] table. Nothing is written."""
    document: Any = tomlkit.parse(config.text)
    change(document["tool"]["updater"])
    return parse_config(tomlkit.dumps(document), config.root, config.name)


def config_change(edited: Config) -> dict[str, bytes]:
    """The file change that saves an edited configuration as the user's editor had saved it."""
    return text_changes(edited.root, {edited.name: edited.text})


def text_changes(root: Path, texts: Mapping[str, str]) -> dict[str, bytes]:
    """The same for any of the user's files, leaving out those that would not change."""
    originals = {path: (root / path).read_bytes() if (root / path).exists() else b"" for path in texts}
    return {
        path: encode_like(data, texts[path]) for path, data in originals.items() if decode(data, path) != texts[path]
    }
