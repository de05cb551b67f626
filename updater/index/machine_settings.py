"""Indexes that pip and uv are set to on this machine. They never apply to us, and a user may rely on them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.project.config.indexes import MIRROR_VARIABLE, PUBLIC, public_index
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import parse_toml
from updater.project.inputs.other_sources import read_uv_indexes
from updater.system.pip_settings import Setting, pip_setting
from updater.system.secrets import without_credentials
from updater.system.text import read_text

_PIP_KEYS = "index-url", "extra-index-url", "find-links"
_UV_VARIABLES = "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"


def refuse_other_indexes(root: Path) -> None:
    """Raise UsageError if pip or uv is set to an index on the network that is not the public one.

    The addresses are not shown, since they may have tokens.
    """
    settings = [*filter(None, map(pip_setting, _PIP_KEYS)), *_uv_settings(root)]
    origins = [setting.origin for setting in settings if any(map(_is_other_index, setting.value.split()))]
    if not origins:
        return
    fixes = [
        "say which index is meant:",
        'index = "URL" in [tool.updater], for one that the project takes its packages from',
        f"{MIRROR_VARIABLE}=URL in the environment, for this machine's mirror of the public index",
        f'index = "{PUBLIC}", if each in-house package is bound to its own in [tool.updater.indexes]',
    ]
    finding = Finding(
        code=Code.WRONG_SOURCE,
        summary=f"another index is set in {' and '.join(dict.fromkeys(origins))}, and the public one would be used",
        fix="\n  ".join(fixes),
    )
    raise UsageError.from_findings([finding])


def _uv_settings(root: Path) -> Iterator[Setting]:
    """Those outside the workspace. The project's own are read with its inputs."""
    for name in _UV_VARIABLES:
        yield Setting(os.environ.get(name, "").replace(",", " "), name)
    for file in _uv_files(root):
        text = read_text(file.parent, file.name, MAX_CONFIG_SIZE) if os.access(file, os.R_OK) else None
        for index in read_uv_indexes(parse_toml(text or "", str(file))):
            if index.role != "explicit":
                yield Setting(index.url, str(file))


def _uv_files(root: Path) -> list[Path]:
    if os.environ.get("UV_CONFIG_FILE"):
        return [Path(os.environ["UV_CONFIG_FILE"])]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return []
    user = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
    system = os.environ.get("PROGRAMDATA") or os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    folders = [Path(folder, "uv") for folder in (user, *system.split(os.pathsep), "/etc")]
    return [folder / "uv.toml" for folder in (*root.parents, *folders)]


def _is_other_index(word: str) -> bool:
    """uv's variables may have a name before the address, as in `corp=https://...`."""
    scheme, separator, rest = without_credentials(word).partition("://")
    if not separator or not scheme.lower().endswith(("http", "https")):
        return False
    return rest.partition("/")[0].lower() != urlsplit(public_index()).netloc
