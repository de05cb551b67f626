"""[tool.updater.bazel]."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field

from updater.model.target import Python
from updater.project.config.archives import REPOSITORY_NAME, Archive, read_archive, read_mirrors
from updater.project.config.table import Table

OLDEST_RULES_PYTHON = "0.26.0"
NEWEST_RULES_PYTHON = "2.3.2"
RULES_PYTHON = "rules_python"

_KEYS = {
    "default-python",
    "gpu-exec-properties",
    "hub",
    "library",
    "mirrors",
    "mode",
    "require-mirrors",
    "rules-python",
    "updater",
    "wheel",
}
_RELEASE = r"([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:-rc[0-9]{1,3})?"


@dataclass(frozen=True, order=True)
class RulesRelease:
    """A release of rules_python. A release candidate ranks with its release."""

    number: tuple[int, ...]
    text: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> RulesRelease:
        """Parse "1.4.1" or "1.5.0-rc1". Raises ValueError."""
        found = re.fullmatch(_RELEASE, text.strip().removeprefix("v"))
        if not found:
            raise ValueError(f'{text!r} is not a release such as "{NEWEST_RULES_PYTHON}"')
        return cls(tuple(map(int, found.groups())), found[0])

    @classmethod
    def named_by(cls, url: str) -> RulesRelease | None:
        """Return the release that a URL's file name states, if it is a release archive of rules_python."""
        found = re.search(rf"/rules_python-({_RELEASE})\.tar\.gz$", url)
        return cls.parse(found[1]) if found else None

    def __str__(self) -> str:
        return self.text

    def since(self, release: str) -> bool:
        """Return whether this is that release or a later one."""
        return self >= self.parse(release)

    @property
    def url(self) -> str:
        """Where its archive is published."""
        owner = "bazel-contrib" if self.since("1.0.1") else "bazelbuild"
        return f"https://github.com/{owner}/rules_python/releases/download/{self}/rules_python-{self}.tar.gz"


@dataclass(frozen=True)
class BazelSettings:
    """[tool.updater.bazel], with the archives."""

    mode: str
    """`bzlmod` or `workspace`. Empty if there are archives and no bazel table: then only they are written."""
    rules_python: RulesRelease
    archives: tuple[Archive, ...]
    require_mirrors: bool
    default_python: Python | None
    hub: str
    library: bool
    updater: tuple[str, ...]
    """The words of a command, or one label."""
    wheel: str
    """A label, or a pattern for paths."""
    gpu_exec_properties: dict[str, str]


def is_label(text: str) -> bool:
    """Return whether a setting is a Bazel label, rather than a path or a command."""
    return text.startswith(("//", "@"))


def read_bazel(tool: Table) -> BazelSettings | None:
    """Read the Bazel settings from [tool.updater]. Returns None if it has no bazel table and no archive."""
    table = tool.table("bazel")
    archive_tables = tool.tables("archives")
    if "bazel" not in tool and not archive_tables:
        return None
    table.allow_only(_KEYS)
    mode = table.choice("mode", ("bzlmod", "workspace"), "bzlmod") if "bazel" in tool else ""
    release = _release(table, tool.table("archives").table(RULES_PYTHON))
    if mode == "workspace":
        # With no registry, rules_python is an archive like any other.
        archive_tables.setdefault(RULES_PYTHON, Table({}, tool.path, tool.text, (*table.keys, "rules-python")))
        if table.flag("library"):
            raise table.error("library", "library puts a block in MODULE.bazel, so it needs bzlmod")
    hub = table.string("hub", "pypi")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", hub):
        raise table.error("hub", f"a hub cannot be called {hub!r}", "use small letters, digits and _")
    mirrors = read_mirrors(table)
    archives = []
    for name, archive_table in sorted(archive_tables.items()):
        default_url = release.url if name == RULES_PYTHON else ""
        archives.append(read_archive(name, archive_table, mirrors, default_url))
    return BazelSettings(
        mode=mode,
        rules_python=release,
        archives=tuple(archives),
        require_mirrors=table.flag("require-mirrors"),
        default_python=_default_python(tool, table),
        hub=hub,
        library=table.flag("library"),
        updater=_updater(table),
        wheel=_check_label(table, "wheel", table.string("wheel").strip()),
        gpu_exec_properties=table.string_table("gpu-exec-properties"),
    )


def _release(table: Table, archive: Table) -> RulesRelease:
    default = RulesRelease.named_by(archive.string("url")) or NEWEST_RULES_PYTHON
    release = table.convert("rules-python", RulesRelease.parse, table.string("rules-python", str(default)))
    if table.values and not release.since(OLDEST_RULES_PYTHON):
        message = f"rules_python {release} is too old: files can be written for {OLDEST_RULES_PYTHON} and later"
        raise table.error("rules-python", message)
    return release


def _default_python(tool: Table, table: Table) -> Python | None:
    """The configured Python that `default-python` names. 3.12 also names 3.12.8."""
    if "default-python" not in table:
        return None
    wanted = table.convert("default-python", Python.parse, table.string("default-python"))
    set_tables = [tool, *tool.tables("sets").values()]
    pythons = [Python.parse(text) for set_table in set_tables for text in set_table.strings("python")]
    matching = [
        python for python in pythons if python.sort_key == wanted.sort_key and wanted.patch in (None, python.patch)
    ]
    if not matching:
        fix = f"choose one of {', '.join(dict.fromkeys(map(str, pythons)))}"
        raise table.error("default-python", f"default-python is {wanted}, which has no lock", fix)
    return wanted if wanted in matching else matching[0]


def _updater(table: Table) -> tuple[str, ...]:
    words = table.strings("updater", ["updater"])
    if isinstance(table.values.get("updater"), str):
        words = tuple(table.convert("updater", shlex.split, words[0]))
    if not words or (is_label(words[0]) and len(words) > 1):
        raise table.error("updater", 'updater must be a command or one label, such as "//tools:updater"')
    _check_label(table, "updater", words[0])
    return words


def _check_label(table: Table, key: str, text: str) -> str:
    pattern = rf"(@@?({REPOSITORY_NAME.pattern})?)?(//[\w./+@-]*(:[\w./+=,@~-]+)?)?"
    if text.startswith(":") or (is_label(text) and not re.fullmatch(pattern, text)):
        raise table.error(key, f"{key}: {text!r} is not a full label such as //package:name")
    return text
