"""The configuration that `init` is putting together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from tomlkit.items import InlineTable, Table

from updater.commands.init.evidence import Evidence, Origin
from updater.commands.init.lock_names import DEFAULT_SUFFIX
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.tool_settings import Setting
from updater.commands.init.readers.tree import Tree
from updater.commands.init.set_inputs import SetInputs
from updater.commands.init.starting_locks import render_starting_lock
from updater.index.client import BuildRequest
from updater.index.metadata import Metadata
from updater.model.dependency import parse_dependency
from updater.model.lock import Pin
from updater.model.markers import marker_matches
from updater.model.target import DEFAULT_MIN_VERSIONS, DEFAULT_SET, PLATFORMS, Platform, Python, Target
from updater.project.config.loader import DEFAULT_INPUT, DEFAULT_OUTPUT, Config, parse_config
from updater.project.policy import Policy, read_policy

Settings = dict[str, Any]
"""The keys of a TOML table. A dictionary is a table of its own."""

_MAX_LINE = 100
_INLINE_TABLES = "glibc", "macos", "exclude-newer-package"
# A set must spell out one of these to undo what it would inherit.
_DEFAULTS: Settings = {
    "platforms": ["linux-x86_64"],
    "input": DEFAULT_INPUT,
    "free-threaded-suffix": DEFAULT_SUFFIX,
    "index": "",
    "hashes": "targets",
    "resolution": "highest",
    "cooldown": "0d",
    "exclude-newer": False,
    "align": False,
    "glibc": "{}.{}".format(*DEFAULT_MIN_VERSIONS["glibc"]),
    "macos": "{}.{}".format(*DEFAULT_MIN_VERSIONS["macos"]),
}


@dataclass(kw_only=True)
class DraftIndex:
    """An index other than a set's default one."""

    url: str
    origin: Origin
    is_flat: bool = False
    is_searched: bool = False
    """Whether the project's tools look in it for every package."""
    packages: dict[str, list[str]] = field(default_factory=dict)
    """The packages that come from it, each with its platforms. An empty list stands for all."""


@dataclass(eq=False, kw_only=True)
class DraftSet:
    """One set, with the existing locks that it takes over."""

    name: str = DEFAULT_SET
    recipe: Recipe
    inputs: SetInputs
    output: str
    free_threaded_suffix: str = DEFAULT_SUFFIX
    pythons: list[Python]
    platforms: list[str]
    locks: dict[Python, ExistingLock] = field(default_factory=dict)
    """The lock that has each Python's pins now."""
    side: str = ""
    """If it is there for an extra or a group that conflicts with another, the name of that."""
    hub: str = ""
    """The project's hub that reads those locks."""
    is_required: bool = True
    """If not, and it cannot be adopted without loss, its locks are left as they are."""
    possible_pythons: list[Python] = field(default_factory=list)
    possible_platforms: list[str] = field(default_factory=list)
    """More targets that the locks may be for. Those that the pins install on are added."""
    named_platforms: list[str] = field(default_factory=list)
    """Those of `possible_platforms` that are known to be in use, so that they may cost a source build."""
    other_pythons: list[Python] = field(default_factory=list)
    """If its only Python is a guess, those to take in its place should the pins not install on it."""
    dependents: list[DraftSet] = field(default_factory=list)
    """The sets that build on its locks."""
    settings: Settings = field(default_factory=dict)
    """Its other keys."""
    late_settings: list[Setting] = field(default_factory=list)
    """Those of other tools that cannot be put among them until the index has been asked."""
    indexes: list[DraftIndex] = field(default_factory=list)
    has_given_pythons: bool = False
    """Whether `--python` chose its Pythons."""
    is_complete: bool = False
    """Whether the index has been asked about it."""
    unbuilt: list[tuple[BuildRequest, Metadata]] = field(default_factory=list)
    """The source archives whose dependencies only a build can tell, each with what was assumed instead."""
    unknown_dependencies: set[str] = field(default_factory=set)
    """Those of their packages for which nothing could be assumed."""
    evidence: Evidence = field(default_factory=Evidence)
    """What to report if the set is adopted."""
    considered_platforms: list[str] = field(init=False, default_factory=list)
    """Its platforms and its possible ones, before any was left out."""
    unusable_platforms: list[str] = field(init=False, default_factory=list)
    """Those that were left out because its existing locks cannot be installed there."""

    @property
    def existing_locks(self) -> list[ExistingLock]:
        """The locks of `locks`, each once."""
        return list(dict.fromkeys(self.locks.values()))

    @property
    def has_pins(self) -> bool:
        """Whether there is anything to lose."""
        return any(lock.pins for lock in self.existing_locks)

    def pins_on(self, platforms: list[str]) -> set[Pin]:
        """Return the existing pins that apply to its Pythons on some platforms."""
        targets = [Target(python, Platform.named(name)) for python in self.pythons for name in platforms]
        targets = [target for target in targets if target.python in self.locks]
        return {pin for target in targets for pin in self.locks[target.python].pins_for(target).values()}

    def targets_matching(self, marker: str) -> list[Target]:
        """Return those of the targets that it may have on which a marker matches. An invalid one matches all."""
        try:
            marker = parse_dependency(f"package; {marker}").marker
        except ValueError:
            marker = ""
        pythons = [*self.pythons, *self.possible_pythons]
        targets = [Target(python, Platform.named(name)) for name in self.considered_platforms for python in pythons]
        return [target for target in targets if marker_matches(marker, target)]

    def limit_targets(self, markers: Sequence[str]) -> None:
        """Keep only the possible targets that match one of some markers."""
        matching = [target for marker in markers for target in self.targets_matching(marker)]
        if not matching:
            return
        if self.possible_pythons:
            pythons = list(dict.fromkeys(sorted((target.python for target in matching), key=attrgetter("sort_key"))))
            self.pythons, self.possible_pythons = pythons[:1], pythons[1:]
            self.locks = {python: lock for python, lock in self.locks.items() if python in pythons}
        names = {*self.named_platforms, *(target.platform.name for target in matching)}
        self.possible_platforms = [name for name in self.possible_platforms if name in names]
        self.considered_platforms = [*self.platforms, *self.possible_platforms]

    def input_texts(self, tree: Tree) -> dict[str, str]:
        """Return the text of each input and constraints file, and of the files that they include, by path."""
        slugs = [python.slug(self.free_threaded_suffix) for python in self.pythons]
        templates = [*self.inputs.paths, *self.inputs.constraints]
        paths = [template.replace("{python}", slug) for template in templates for slug in slugs]
        paths += sorted(tree.includes(paths))
        return {path: self.inputs.new_files.get(path) or tree.text(path) for path in paths}

    def add_names(self, key: str, names: Iterable[str]) -> None:
        """Add to a setting that lists packages."""
        listed = self.settings.setdefault(key, [])
        listed += sorted(name for name in names if name not in listed)

    def table(self) -> Settings:
        """Return all its keys, including those that it could inherit."""
        inputs = self.inputs
        pythons = sorted([*self.pythons, *self.possible_pythons], key=lambda python: python.sort_key)
        return {
            "python": [str(python) for python in pythons],
            "platforms": [name for name in PLATFORMS if name in (*self.platforms, *self.possible_platforms)],
            "input": inputs.paths[0] if len(inputs.paths) == 1 else inputs.paths,
            "extras": inputs.extras,
            "groups": inputs.groups,
            "constraints": inputs.constraints,
            "output": self.output,
            "free-threaded-suffix": self.free_threaded_suffix,
            **self.settings,
        }


@dataclass(kw_only=True)
class Draft:
    """The whole configuration. The first set is the default one."""

    root: Path
    name: str
    existing_text: str
    """What the configuration file has already."""
    sets: list[DraftSet]
    shared: Settings = field(default_factory=dict)
    """Keys of [tool.updater] that are for every set, and its tables: indexes, bazel, archives."""
    set_bazel_keys: dict[str, Settings] = field(default_factory=dict)
    """The keys of the named sets that are about Bazel."""

    @property
    def new_inputs(self) -> dict[str, str]:
        """The text of each input that `init` writes, by path."""
        return {path: text for draft_set in self.sets for path, text in draft_set.inputs.new_files.items()}

    def set_named(self, name: str) -> DraftSet:
        """Return one of the sets."""
        return next(draft_set for draft_set in self.sets if draft_set.name == name)

    def starting_locks(self, config: Config) -> dict[str, str]:
        """Return the text of each lock that `init` writes, for pins that are now where `lock` cannot read them."""
        texts = {}
        for spec in config.locks:
            draft_set = self.set_named(spec.set_name)
            lock = draft_set.locks.get(spec.python)
            if lock and spec.path not in texts and (lock.path != spec.path or draft_set.inputs.has_text_of_lock):
                texts[spec.path] = render_starting_lock(lock, spec.header.targets)
        return texts

    def render(self) -> str:
        """Return the text that is added to the configuration file."""
        default = self.sets[0].table()
        top = _differences(default, {"output": DEFAULT_OUTPUT})
        named = {}
        for draft_set in self.sets[1:]:
            inherited = {key: value for key, value in top.items() if key != "output"}
            own = {key: _DEFAULTS.get(key, type(value)()) for key, value in inherited.items()}
            own = draft_set.table() | {key: value for key, value in own.items() if key not in draft_set.table()}
            named[draft_set.name] = _differences(own, inherited) | self.set_bazel_keys.get(draft_set.name, {})
        tables = {key: table for key, table in (("sets", named), ("indexes", self._index_tables())) if table}
        return tomlkit.dumps({"tool": {"updater": _toml_table(top | tables | self.shared)}})

    def config(self) -> Config:
        """Return the configuration as it would be saved. Raises UsageError if it is not valid."""
        before = self.existing_text.rstrip("\n")
        return parse_config(f"{before}\n\n{self.render()}" if before else self.render(), self.root, self.name)

    def policy_of(self, draft_set: DraftSet) -> Policy:
        """Read a set's inputs as `lock` would. Raises UsageError."""
        config = self.config()
        return read_policy(config, config.sets[draft_set.name], self.new_inputs)

    def _index_tables(self) -> Settings:
        """Sets share a table where they take the same packages from an index."""
        sets_by_table: dict[tuple[str, bool, tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for draft_set in self.sets:
            for index in draft_set.indexes:
                # `lock` asks for a table for every index that is searched, even if nothing comes from there.
                unused: dict[tuple[str, ...], tuple[str, ...]] = {(): ()} if index.is_searched else {}
                for platforms, packages in (_packages_by_platforms(draft_set, index) or unused).items():
                    sets_by_table.setdefault((index.url, index.is_flat, platforms, packages), []).append(draft_set.name)

        tables: Settings = {}
        for (url, is_flat, platforms, packages), set_names in sets_by_table.items():
            table = {
                "url": url,
                "format": "flat" if is_flat else "",
                "packages": list(packages),
                "platforms": list(platforms),
                "sets": set_names if len(set_names) < len(self.sets) else [],
            }
            name = _index_name(url)
            spellings = [name, *(f"{name}{number}" for number in range(2, len(tables) + 2))]
            free_name = next(spelling for spelling in spellings if spelling not in tables)
            tables[free_name] = {key: value for key, value in table.items() if value or key == "packages"}
        return tables


def _packages_by_platforms(draft_set: DraftSet, index: DraftIndex) -> dict[tuple[str, ...], tuple[str, ...]]:
    """A package is bound on all platforms, unless some other platform has it from elsewhere."""
    grouped: dict[tuple[str, ...], tuple[str, ...]] = {}
    for name, bound_on in sorted(index.packages.items()):
        others = [platform for platform in draft_set.considered_platforms if platform not in bound_on]
        is_everywhere = not others or (
            draft_set.has_pins and name not in {pin.name for pin in draft_set.pins_on(others)}
        )
        platforms = () if is_everywhere else tuple(dict.fromkeys(bound_on))
        grouped[platforms] = (*grouped.get(platforms, ()), name)
    return grouped


def _index_name(url: str) -> str:
    """The last telling word of its path or, with none, of its host."""
    parts = urlsplit(url)
    words = re.findall("[a-z][a-z0-9]*", f"{(parts.hostname or '').rpartition('.')[0]} {parts.path}".lower())
    telling = [word for word in words if word not in ("simple", "pypi", "whl", "www", "index", "html", "token")]
    return str(telling[-1]) if telling else "extra"


def _differences(settings: Settings, inherited: Settings) -> Settings:
    """The keys that would have another value if they were left out."""
    differing = {}
    for key, value in settings.items():
        empty = type(value)() if isinstance(value, list | dict) else None
        if value != inherited.get(key, _DEFAULTS.get(key, empty)):
            differing[key] = value
    return differing


def _toml_table(settings: Settings) -> Table:
    """A table that has only other tables gets no header."""
    tables = {key: value for key, value in settings.items() if isinstance(value, dict) and key not in _INLINE_TABLES}
    table = tomlkit.table(is_super_table=bool(tables) and len(tables) == len(settings))
    table.update({key: _toml_value(key, value) for key, value in settings.items() if key not in tables})
    table.update({key: _toml_table(value) for key, value in tables.items()})
    return table


def _toml_value(key: str, value: Any) -> Any:
    """A long list has a line for each item, and a text of several lines is written as it is."""
    if isinstance(value, dict):
        return _inline_table(value)
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline_table(item) if isinstance(item, dict) else item for item in value)
        return array.multiline(len(f"{key} = {array.as_string()}") >= _MAX_LINE)
    if isinstance(value, str) and "\n" in value and "'''" not in value and value.replace("\n", "").isprintable():
        # TOML drops the newline after the opening quotes.
        return tomlkit.value(f"'''\n{value}'''")
    return value


def _inline_table(settings: Settings) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(settings)
    return table
