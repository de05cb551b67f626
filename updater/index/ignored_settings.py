"""Finding index settings of pip and uv. They never apply to us, and a user may expect them to."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

_VARIABLES = (
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
)
_INDEX_SETTING = re.compile(rb"(?m)^[ \t]*((extra[-_])?index[-_]url[ \t]*[=:]|\[\[(tool\.uv\.)?index\]\])")


def ignored_index_settings(root: Path) -> list[str]:
    """Return the names of the environment variables and configuration files that set an index."""
    names = [name for name in _VARIABLES if os.environ.get(name)]
    names += [file.name for file in _configuration_files(root) if _sets_index(file)]
    return list(dict.fromkeys(names))


def _configuration_files(root: Path) -> list[Path]:
    home = Path(os.environ.get("HOME") or os.environ.get("USERPROFILE") or root)
    user_config = Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or home / ".config")
    files = [root / "uv.toml", root / "pyproject.toml", user_config / "uv/uv.toml", Path("/etc/uv/uv.toml")]

    named_pip_file = os.environ.get("PIP_CONFIG_FILE")
    # This value makes pip read no configuration at all.
    if named_pip_file == os.devnull:
        return files
    pip_filename = "pip.ini" if sys.platform == "win32" else "pip.conf"
    for folder in user_config / "pip", home / ".pip", Path("/etc"), Path("/etc/xdg/pip"), Path(sys.prefix):
        files.append(folder / pip_filename)
    if named_pip_file:
        files.append(Path(named_pip_file))
    return files


def _sets_index(file: Path) -> bool:
    try:
        return bool(_INDEX_SETTING.search(file.read_bytes()))
    except OSError:
        return False
