"""[tool.updater.indexes]: other indexes than the default one, and the packages that are bound to them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import field

from updater.model.patterns import NamePatterns
from updater.model.target import PLATFORM_NAMES, Platform
from updater.model.values import dataclass
from updater.project.config import values
from updater.project.config.table import Table, suggest_spelling
from updater.system.secrets import VARIABLE, substitute_variables, without_credentials

TABLE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
"""What an index or a set may be called. Locks record the name."""
MIRROR_VARIABLE = "UPDATER_INDEX_URL"
PUBLIC = "public"
"""The value of `index` that stands for the public index."""


@dataclass(frozen=True)
class Index:
    """A package index, and the packages that are bound to it."""

    name: str
    """Empty for the default index."""
    url: str = field(repr=False)
    """As written, with any `${VAR}` unexpanded. Empty for the public index."""
    packages: NamePatterns = field(default_factory=NamePatterns)
    platforms: tuple[str, ...] = ()
    """The platforms on which the packages are bound to it. Empty for all."""
    sets: tuple[str, ...] = ()
    """The sets in which the packages are bound to it. Empty for all."""
    flat: bool = False
    """Whether `url` is one page of links to all files, as for `--find-links`, and not a simple index."""
    is_public_by_choice: bool = False
    """Whether the configuration says `index = "public"`."""

    @property
    def is_chosen(self) -> bool:
        """Whether the configuration names it. If not, it is the public index only because nothing was said."""
        return bool(self.url) or self.is_public_by_choice

    def serves(self, package: str, platform: Platform) -> bool:
        """Return whether a package is bound to this index on a platform."""
        if self.platforms and platform.name not in self.platforms:
            return False
        return package in self.packages


def public_index() -> str:
    """Return the URL of the index that pip, uv and rules_python use unless they are told otherwise."""
    # pip has no public name for this. Our dependency on it has an upper bound.
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


def mirror_of_default_index() -> str:
    """Return the address that replaces the default index in this run, or nothing."""
    return os.environ.get(MIRROR_VARIABLE, "").strip()


def is_same_index(url: str, other: str) -> bool:
    """Return whether two URLs differ in nothing but their logins and a final slash.

    A variable that is not set may stand for any part of the other URL, since `check` runs without secrets.
    """
    if _plain(url) == _plain(other):
        return True
    url, other = _plain(substitute_variables(_plain(url))), _plain(substitute_variables(_plain(other)))
    pattern = ".+".join(map(re.escape, VARIABLE.split(other)[::2]))
    return bool(re.fullmatch(pattern, url))


def _plain(url: str) -> str:
    return without_credentials(url).rstrip("/")


def read_default_index(table: Table) -> Index:
    """Return the index of the key `index`."""
    if table.string("index").strip() == PUBLIC:
        return Index(name="", url="", is_public_by_choice=True)
    return Index(name="", url=values.read_index_url(table, "index"))


def read_indexes(tool: Table, set_names: Collection[str]) -> tuple[Index, ...]:
    """Return the indexes of [tool.updater.indexes], in the order of their names."""
    tables = tool.tables("indexes")
    return tuple(_read_index(name, tables[name], set_names) for name in sorted(tables))


def _read_index(name: str, table: Table, set_names: Collection[str]) -> Index:
    table.allow_only({"url", "packages", "platforms", "sets", "format"})
    if not TABLE_NAME.fullmatch(name):
        raise table.error("", f"an index cannot be called {name!r}", "use letters, digits, - and _")
    if not table.string("url") or "packages" not in table:
        raise table.error("", f"the index {name} needs a url and the packages that come from it")
    return Index(
        name=name,
        url=values.read_index_url(table, "url"),
        packages=values.read_name_patterns(table, "packages"),
        platforms=tuple(PLATFORM_NAMES[name] for name in _read_scope(table, "platforms", "platform", PLATFORM_NAMES)),
        sets=_read_scope(table, "sets", "set", set_names),
        flat=table.choice("format", ("simple", "flat"), "simple") == "flat",
    )


def _read_scope(table: Table, key: str, noun: str, known: Collection[str]) -> tuple[str, ...]:
    """A mistake here would let the packages come from the default index, so it is an error."""
    names = table.strings(key)
    if key in table and not names:
        raise table.error(key, f"{key} must list at least one {noun}", f"remove it to mean every {noun}")
    for name in names:
        if name not in known:
            raise table.error(key, f"there is no {noun} {name!r}", suggest_spelling(name, known))
    return names
