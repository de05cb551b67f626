"""Index settings of pip and uv, which a user may expect to count and which never do."""

from __future__ import annotations

import contextlib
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
_NAMES_INDEX = re.compile(rb"(?m)^[ \t]*((extra[-_])?index[-_]url[ \t]*[=:]|\[\[(tool\.uv\.)?index\]\])")


def ignored_index_settings(root: Path) -> list[str]:
    """The names of the variables and files that name an index."""
    home = Path(os.environ.get("HOME") or os.environ.get("USERPROFILE") or root)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or home / ".config")
    files = [root / "uv.toml", root / "pyproject.toml", config / "uv/uv.toml", Path("/etc/uv/uv.toml")]
    if (chosen := os.environ.get("PIP_CONFIG_FILE")) != os.devnull:
        folders = config / "pip", home / ".pip", Path("/etc"), Path("/etc/xdg/pip"), Path(sys.prefix)
        files += [folder / ("pip.ini" if sys.platform == "win32" else "pip.conf") for folder in folders]
        files += [Path(chosen)] if chosen else []
    found = [name for name in _VARIABLES if os.environ.get(name)]
    for file in files:
        with contextlib.suppress(OSError):
            found += [file.name] if _NAMES_INDEX.search(file.read_bytes()) else []
    return list(dict.fromkeys(found))
