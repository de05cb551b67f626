"""[tool.updater.bazel]."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from updater.model.target import DEFAULT_SET, Python
from updater.project.config.archives import REPOSITORY_NAME, Archive, Mirror, read_archive, read_mirrors
from updater.project.config.bazel_attributes import PIP_PARSE, TOOLCHAIN, Value, read_attributes
from updater.project.config.bazel_packages import PackageSettings, check_label, is_label, read_packages
from updater.project.config.table import Table

OLDEST_RULES_PYTHON = "0.26.0"
NEWEST_RULES_PYTHON = "2.3.2"
RULES_PYTHON = "rules_python"

_KEYS = {
    "default-python",
    "dev-dependency",
    "gpu-exec-properties",
    "hermetic",
    "hub",
    "library",
    "mirror-interpreters",
    "mirrors",
    "mode",
    "packages",
    "pip-parse",
    "require-mirrors",
    "rules-python",
    "toolchain",
    "updater",
    "wheel",
}
_DEFAULT_HUB = "pypi"
_REPOSITORY_NAME_RULE = "start with a letter; use letters, digits, . - and _"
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
    mirrors: tuple[Mirror, ...]
    require_mirrors: bool
    default_python: Python | None
    """None stands for the oldest."""
    sets_default_python: bool
    """False if the user's own files choose the default toolchain."""
    hubs: dict[str, str]
    """The name of each set's hub, as in `@pypi//numpy`. Sets may share a hub, and one with no hub is left out."""
    dev_hubs: frozenset[str]
    """The hubs that are declared with `dev_dependency`, so that they exist only while the module is the root."""
    pip_parse: dict[str, dict[str, Value]]
    """The user's attributes for each set's pip.parse or pip_parse."""
    toolchain: dict[str, Value]
    packages: dict[str, PackageSettings]
    hermetic: bool
    mirror_interpreters: bool
    library: bool
    updater: tuple[str, ...]
    """The words of a command, or one label. Empty if the key is not set."""
    wheel: str
    """A label, or a pattern for paths."""
    gpu_exec_properties: dict[str, str]

    @property
    def has_downloads(self) -> bool:
        """Whether the addresses of wheels or interpreters are recorded, in the download lock."""
        return self.hermetic or self.mirror_interpreters

    @property
    def toolchain_name(self) -> str:
        """The repository of the toolchain, in a WORKSPACE."""
        return str(self.toolchain.get("name", "python"))

    def has_target(self, package: str) -> bool:
        """Return whether a Bazel target takes the place of a package's pin."""
        return package in self.packages and bool(self.packages[package].target)


def read_bazel(tool: Table) -> BazelSettings:
    """Read the Bazel settings from a [tool.updater] that has a bazel table or an archive."""
    table = tool.table("bazel")
    archive_tables = tool.tables("archives")
    table.allow_only(_KEYS)
    mode = table.choice("mode", ("bzlmod", "workspace"), "bzlmod") if "bazel" in tool else ""
    release = _release(table, tool.table("archives").table(RULES_PYTHON))
    if mode == "workspace":
        # With no registry, rules_python is an archive like any other.
        archive_tables.setdefault(RULES_PYTHON, Table({}, tool.path, tool.text, (*table.keys, "rules-python")))
        if table.flag("library"):
            raise table.error("library", "library puts a block in MODULE.bazel, so it needs bzlmod")
    mirrors = read_mirrors(table)
    archives = []
    for name, archive_table in sorted(archive_tables.items()):
        default_url = release.url if name == RULES_PYTHON else ""
        archives.append(read_archive(name, archive_table, mirrors, default_url))
    is_newer_release = release > RulesRelease.parse(NEWEST_RULES_PYTHON)
    hubs = _hubs(tool)
    if not hubs and (mode == "workspace" or table.flag("hermetic")):
        raise table.error("hub", "no set has a hub", "remove [tool.updater.bazel] to manage only locks")
    sets_default_python = table.values.get("default-python") is not False
    if mode == "workspace" and not sets_default_python:
        raise table.error("default-python", "a WORKSPACE build selects one Python, so it needs a default")
    return BazelSettings(
        mode=mode,
        rules_python=release,
        archives=tuple(archives),
        mirrors=mirrors,
        require_mirrors=table.flag("require-mirrors"),
        default_python=_default_python(tool, hubs) if sets_default_python else None,
        sets_default_python=sets_default_python,
        hubs=hubs,
        dev_hubs=_dev_hubs(tool, hubs, mode),
        pip_parse=_pip_parse(tool, allow_unknown=is_newer_release),
        toolchain=_toolchain(table.table("toolchain"), allow_unknown=is_newer_release),
        packages=read_packages(table),
        hermetic=table.flag("hermetic"),
        mirror_interpreters=_mirror_interpreters(table, mode, mirrors),
        library=table.flag("library"),
        updater=_updater(table),
        wheel=_label_or_text(table, "wheel", table.string("wheel").strip()),
        gpu_exec_properties=table.string_table("gpu-exec-properties"),
    )


def pip_parse_tables(tool: Table) -> dict[str, Table]:
    """Return the table that has the `pip-parse` of each set: its own if it sets the key, or else the bazel table."""
    tables = {DEFAULT_SET: tool.table("bazel")}
    for set_name, set_table in tool.tables("sets").items():
        tables[set_name] = set_table if "pip-parse" in set_table else tool.table("bazel")
    return tables


def _mirror_interpreters(table: Table, mode: str, mirrors: Collection[Mirror]) -> bool:
    key = "mirror-interpreters"
    if not table.flag(key):
        return False
    if mode == "workspace":
        raise table.error(key, f"{key} needs bzlmod", "remove it, and set base_url in toolchain")
    if table.flag("library"):
        raise table.error(
            key, f"{key} cannot work in a library: only the root module chooses interpreters", "remove it"
        )
    if not mirrors:
        raise table.error(key, f"{key} needs a mirror", "set mirrors")
    return True


def _pip_parse(tool: Table, *, allow_unknown: bool) -> dict[str, dict[str, Value]]:
    by_set = {}
    for set_name, table in pip_parse_tables(tool).items():
        attributes = read_attributes(table.table("pip-parse"), PIP_PARSE, allow_unknown=allow_unknown)
        is_inherited = set_name != DEFAULT_SET and "pip-parse" not in tool.table("sets").table(set_name)
        if is_inherited:
            attributes.pop("hub_name", None)
        by_set[set_name] = attributes
    return by_set


def _toolchain(table: Table, *, allow_unknown: bool) -> dict[str, Value]:
    if not REPOSITORY_NAME.fullmatch(table.string("name", "python")):
        raise table.error("name", "a toolchain cannot have this name", _REPOSITORY_NAME_RULE)
    return read_attributes(table, TOOLCHAIN, allow_unknown=allow_unknown)


def _hubs(tool: Table) -> dict[str, str]:
    hubs = {DEFAULT_SET: _hub(tool.table("bazel"), _DEFAULT_HUB)}
    for set_name, set_table in sorted(tool.tables("sets").items()):
        # The set's name goes first, because a WORKSPACE has a repository HUB_PACKAGE for each package.
        prefix = re.sub(r"[.-]", "_", set_name.lower())
        if prefix[0].isdigit():
            prefix = f"set_{prefix}"
        hubs[set_name] = _hub(set_table, f"{prefix}_{hubs[DEFAULT_SET] or _DEFAULT_HUB}")
    return {set_name: hub for set_name, hub in hubs.items() if hub}


def _dev_hubs(tool: Table, hubs: Mapping[str, str], mode: str) -> frozenset[str]:
    key = "dev-dependency"
    is_dev: dict[str, bool] = {}
    for set_name, hub in hubs.items():
        set_table = tool.table("sets").table(set_name)
        table = set_table if key in set_table else tool.table("bazel")
        if table.flag(key) and mode == "workspace":
            raise table.error(key, f"{key} needs bzlmod", "remove it")
        if is_dev.setdefault(hub, table.flag(key)) != table.flag(key):
            raise set_table.error("hub", f"the sets that share the hub {hub} differ in {key}")
    return frozenset(hub for hub in is_dev if is_dev[hub])


def _hub(table: Table, default: str) -> str:
    """Empty for `hub = false`."""
    if table.values.get("hub") is False:
        return ""
    hub = table.string("hub", default)
    if not REPOSITORY_NAME.fullmatch(hub):
        raise table.error("hub", f"a hub cannot be called {hub!r}", _REPOSITORY_NAME_RULE)
    return hub


def _release(table: Table, archive: Table) -> RulesRelease:
    default = RulesRelease.named_by(archive.string("url")) or NEWEST_RULES_PYTHON
    release = table.convert("rules-python", RulesRelease.parse, table.string("rules-python", str(default)))
    if table.values and not release.since(OLDEST_RULES_PYTHON):
        message = f"rules_python {release} is too old: files can be written for {OLDEST_RULES_PYTHON} and later"
        raise table.error("rules-python", message)
    return release


def _default_python(tool: Table, sets_with_hub: Collection[str]) -> Python | None:
    """The configured Python that `default-python` names. 3.12 also names 3.12.8."""
    table = tool.table("bazel")
    if "default-python" not in table:
        return None
    wanted = table.convert("default-python", Python.parse, table.string("default-python"))
    pythons: list[Python] = []
    for set_name in sets_with_hub:
        set_table = tool.table("sets").table(set_name).inheriting(tool, ["python"])
        pythons += map(Python.parse, set_table.strings("python"))
    matching = [
        python for python in pythons if python.sort_key == wanted.sort_key and wanted.patch in (None, python.patch)
    ]
    if not matching:
        fix = f"choose one of {', '.join(dict.fromkeys(map(str, pythons)))}"
        raise table.error("default-python", f"default-python is {wanted}, which has no lock", fix)
    return wanted if wanted in matching else matching[0]


def _updater(table: Table) -> tuple[str, ...]:
    if "updater" not in table:
        return ()
    words = table.strings("updater")
    if isinstance(table.values.get("updater"), str):
        words = tuple(table.convert("updater", shlex.split, words[0]))
    if not words or (is_label(words[0]) and len(words) > 1):
        raise table.error("updater", 'updater must be a command or one label, such as "//tools:updater"')
    _label_or_text(table, "updater", words[0])
    return words


def _label_or_text(table: Table, key: str, text: str) -> str:
    """For a key that takes either a label or something else."""
    if is_label(text) or text.startswith(":"):
        check_label(table, key, text)
    return text
