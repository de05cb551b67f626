"""The keys of `[tool.uv]` in an input that change uv's resolution and not ours. Each gets a warning."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.indexes import is_same_index, public_index
from updater.project.config.sets import LockSet
from updater.project.config.table import Table
from updater.project.excerpt import url_for_configuration
from updater.project.inputs.pyproject import Pyproject

_SAME_LISTS = (
    "constraint-dependencies",
    "override-dependencies",
    "exclude-dependencies",
    "build-constraint-dependencies",
)
# For each of uv's keys: the key of ours that shows it has been seen to, and what to write.
_EQUIVALENTS = {
    "dependency-metadata": ("dependency-metadata", "copy the entries to [[tool.updater.dependency-metadata]]"),
    "extra-build-dependencies": ("extra-build-dependencies", "copy extra-build-dependencies to [tool.updater]"),
    "resolution": ("resolution", "copy resolution to [tool.updater]"),
    "exclude-newer": ("exclude-newer", "set exclude-newer in [tool.updater], or cooldown for a duration"),
    "exclude-newer-package": ("cooldown-exempt", "list those packages in cooldown-exempt in [tool.updater]"),
    "environments": ("platforms", "set platforms in [tool.updater]"),
    "required-environments": ("platforms", "set platforms in [tool.updater]"),
    "fork-strategy": ("align", "set align in [tool.updater]: true gives every target one version"),
    "conflicts": ("sets", "give each of those extras or groups a set: [tool.updater.sets.NAME]"),
    "no-build-isolation": ("extra-build-dependencies", "set extra-build-dependencies in [tool.updater]"),
    "no-build-isolation-package": ("extra-build-dependencies", "set extra-build-dependencies in [tool.updater]"),
    "config-settings": ("dependency-metadata", "declare what the build would give in dependency-metadata"),
    "config-settings-package": ("dependency-metadata", "declare what the build would give in dependency-metadata"),
    "extra-build-variables": ("dependency-metadata", "declare what the build would give in dependency-metadata"),
    "torch-backend": ("indexes", "bind torch to that index: [tool.updater.indexes.NAME]"),
    "default-groups": ("groups", "set groups in [tool.updater]"),
    "dev-dependencies": ("groups", 'move them to dev in [dependency-groups], and set groups = ["dev"]'),
}
# Those whose equivalent is an option of a requirements file.
_OPTIONS = {
    "prerelease": "--pre",
    "no-index": "--no-index",
    "find-links": "--find-links",
    "no-binary": "--no-binary",
    "no-binary-package": "--no-binary",
}
_DEFAULT_VALUES = {
    "resolution": "highest",
    "prerelease": "if-necessary-or-explicit",
    "fork-strategy": "requires-python",
}


def uv_setting_warnings(
    pyproject: Pyproject, lock_set: LockSet, settings: Table, options: Collection[str]
) -> Iterator[Finding]:
    """Yield a warning, with our equivalent, for each of uv's settings that the set does not have too.

    `settings` is the set's table, and `options` are those that its requirements files use.
    """
    our_keys = set(settings.values)
    if lock_set.cooldown:
        our_keys.add("exclude-newer")
    if lock_set.bound_indexes:
        our_keys.add("indexes")
    if settings.keys != ("tool", "updater"):
        our_keys.add("sets")

    for table in (*pyproject.uv_tables, pyproject.uv_tables[0].table("pip")):
        yield from _index_warnings(table, lock_set)
        for key, value in table.values.items():
            if not value or value == _DEFAULT_VALUES.get(key):
                continue
            if key in _SAME_LISTS:
                yield from _list_warning(table, key, settings)
            elif key in _EQUIVALENTS and _EQUIVALENTS[key][0] not in our_keys:
                yield _warning(table, key, _EQUIVALENTS[key][1])
            elif key in _OPTIONS and _OPTIONS[key] not in options:
                yield _warning(table, key, f"use pip's {_OPTIONS[key]} in a requirements file that input lists")


def _warning(table: Table, key: str, fix: str) -> Finding:
    return table.warning(key, Code.UV_SETTING, f"{key} in [{'.'.join(table.keys)}] has no effect on our locks", fix)


def _list_warning(table: Table, key: str, settings: Table) -> Iterator[Finding]:
    ours = {"".join(text.split()) for text in settings.strings(key)}
    entries = table.values[key] if isinstance(table.values[key], list) else []
    missing = [text for text in entries if isinstance(text, str) and "".join(text.split()) not in ours]
    if missing:
        wanted = [*settings.strings(key), *missing]
        yield _warning(table, key, f"in [tool.updater], set {key} = {json.dumps(wanted)}")


def _index_warnings(table: Table, lock_set: LockSet) -> Iterator[Finding]:
    """uv searches every index that is not `explicit`, for every package."""
    urls = [("index-url", url, True) for url in table.strings("index-url")]
    urls += [("extra-index-url", url, False) for url in table.strings("extra-index-url")]
    for index in table.array_of_tables("index"):
        if not index.flag("explicit"):
            urls.append(("index", index.string("url"), index.flag("default")))

    for key, url, is_default in urls:
        configured = [public_index(), lock_set.index.url, *(index.url for index in lock_set.bound_indexes)]
        if any(is_same_index(url, other) for other in configured):
            continue
        address = json.dumps(url_for_configuration(url))
        binding = f"[tool.updater.indexes.NAME]\n  url = {address}\n  packages = [...]"
        fix = f"say which packages come from there:\n  {binding}"
        if is_default:
            fix = f"in [tool.updater], set index = {address}"
        yield table.warning(key, Code.UV_SETTING, f"uv searches {address} for every package, and we do not", fix)
