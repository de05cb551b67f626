"""The options that Bazel's rc files give to every build."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

WORKSPACE = "%workspace%"

# The options of a later command win.
_COMMANDS = "always", "common", "fetch", "build"
_SYSTEM_CONFIGS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


def option_values(root: Path, names: Collection[str]) -> list[str]:
    """Return the values of an option that has these names, in the order in which Bazel applies them."""
    lines: list[list[str]] = []
    for path in Path("/etc/bazel.bazelrc"), root / ".bazelrc", Path("~/.bazelrc").expanduser():
        lines += _read_lines(root, path, importers=())
    return list(_values(lines, names, configs=("",)))


def _values(lines: list[list[str]], names: Collection[str], configs: tuple[str, ...]) -> Iterator[str]:
    """The values under the last of `configs`, each of which has enabled the next. The first is the empty one."""
    suffix = f":{configs[-1]}" if configs[-1] else ""
    words = [word for command in _COMMANDS for first, *rest in lines if first == command + suffix for word in rest]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        value = value if equals else following
        if word in ("--enable_platform_specific_config", "--enable_platform_specific_config=true"):
            name, value = "--config", _SYSTEM_CONFIGS.get(sys.platform, "")
        if name in names:
            yield value
        elif name == "--config" and value not in configs:
            yield from _values(lines, names, (*configs, value))


def _read_lines(root: Path, path: Path, importers: tuple[Path, ...]) -> Iterator[list[str]]:
    """The words of each line, with imports read in their place. What is wrong with a file is for Bazel to report."""
    try:
        text = "" if path.resolve() in importers else path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return
    for line in text.replace("\\\n", "").splitlines():
        try:
            words = shlex.split(line, comments=True)
        except ValueError:
            continue
        if len(words) == 2 and words[0] in ("import", "try-import"):
            imported = root / words[1].replace(WORKSPACE, str(root.absolute()))
            yield from _read_lines(root, imported, (*importers, path.resolve()))
        elif words:
            yield words
