"""What pip is set to on this machine, in its variables and its configuration files."""

from __future__ import annotations

import configparser
import contextlib
import os
import sys
from pathlib import Path
from typing import NamedTuple

# A later one wins.
_SECTIONS = "global", "install"


class Setting(NamedTuple):
    """A value, and the variable or file that gives it."""

    value: str
    origin: str


def pip_setting(key: str) -> Setting | None:
    """Return what `pip install` would take for an option such as `index-url`, if it is set."""
    variable = f"PIP_{key.upper().replace('-', '_')}"
    if os.environ.get(variable):
        return Setting(os.environ[variable], variable)
    parsers = {file: _parse(file) for file in _configuration_files() if file.is_file()}
    for section in reversed(_SECTIONS):
        for file, parser in reversed(parsers.items()):
            value = parser.get(section, key, fallback="") or parser.get(section, key.replace("-", "_"), fallback="")
            if value:
                return Setting(value, str(file))
    return None


def _configuration_files() -> list[Path]:
    """In the order in which pip reads them. Its own loader is private, and slow to import."""
    import platformdirs

    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    folders = [Path(folder) for folder in platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep)]
    folders.append(Path("/etc"))
    if not Path(named).is_file():
        folders.append(Path.home() / ("pip" if sys.platform == "win32" else ".pip"))
        folders.append(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "pip"))
        folders.append(platformdirs.user_config_path("pip", False, roaming=True))
    folders.append(Path(os.environ.get("VIRTUAL_ENV") or sys.prefix))
    files = [folder / ("pip.ini" if sys.platform == "win32" else "pip.conf") for folder in folders]
    return [*files, Path(named)] if named else files


def _parse(file: Path) -> configparser.RawConfigParser:
    """What comes before an error in the file still counts."""
    parser = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(OSError, configparser.Error):
        parser.read_string(file.read_text(encoding="utf-8-sig", errors="replace"))
    return parser
