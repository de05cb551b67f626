"""The keys of `[tool.uv]` in an input that change uv's resolution and not ours."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.sets import LockSet
from updater.project.config.table import Table
from updater.project.inputs.pyproject import Pyproject

# Lists of requirements that we have under the same name.
SAME_LISTS = (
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
    "exclude-newer-package": (
        "exclude-newer-package",
        "set exclude-newer-package or cooldown-exempt in [tool.updater]",
    ),
    "environments": ("platforms", "set platforms in [tool.updater]"),
    "required-environments": ("platforms", "set platforms in [tool.updater]"),
    "fork-strategy": ("align", "set align in [tool.updater]: true gives every target one version"),
    "conflicts": ("sets", "give each of those extras or groups a set: [tool.updater.sets.NAME]"),
    "no-build-isolation": ("extra-build-dependencies", "set extra-build-dependencies in [tool.updater]"),
    "no-build-isolation-package": ("extra-build-dependencies", "set extra-build-dependencies in [tool.updater]"),
    "config-settings": ("config-settings-package", "set config-settings-package in [tool.updater], for each package"),
    "config-settings-package": ("config-settings-package", "copy config-settings-package to [tool.updater]"),
    "extra-build-variables": ("extra-build-variables", "copy extra-build-variables to [tool.updater]"),
    "torch-backend": ("indexes", "bind torch to that index: [tool.updater.indexes.NAME]"),
    "default-groups": ("groups", "set groups in [tool.updater]"),
    "dev-dependencies": ("groups", 'move them to dev in [dependency-groups], and set groups = ["dev"]'),
}
# Those whose equivalent is an option of a requirements file.
_OPTIONS = {
    "prerelease": "--pre",
    "no-index": "--no-index",
    "no-binary": "--no-binary",
    "no-binary-package": "--no-binary",
}
# These choose what is locked, or how it is built. The lock is still right for what our configuration asks.
_HARMLESS_KEYS = (
    *("conflicts", "default-groups", "dev-dependencies", "environments", "fork-strategy", "required-environments"),
    *("no-build-isolation", "no-build-isolation-package"),
)
# These make no difference to a set that builds nothing.
_BUILD_KEYS = "config-settings", "no-build-isolation", "no-build-isolation-package"
# With these values, uv chooses as we do.
_DEFAULT_VALUES = {
    "resolution": ["highest"],
    "prerelease": ["if-necessary", "explicit", "if-necessary-or-explicit"],
    "fork-strategy": ["requires-python"],
}


def is_uv_default(key: str, value: object) -> bool:
    """Return whether a setting of uv's asks only for what we do without it."""
    return not value or value in _DEFAULT_VALUES.get(key, [])


def uv_setting_findings(
    pyproject: Pyproject, lock_set: LockSet, settings: Table, options: Collection[str]
) -> Iterator[Finding]:
    """Yield a finding, with our equivalent, for each of uv's settings that the set does not have too.

    `settings` is the set's table, and `options` are those that its requirements files use.
    """
    our_keys = set(settings.values)
    if "cooldown" in our_keys:
        our_keys.add("exclude-newer")
    if "cooldown-exempt" in our_keys:
        our_keys.add("exclude-newer-package")
    if lock_set.bound_indexes:
        our_keys.add("indexes")
    if settings.keys != ("tool", "updater"):
        our_keys.add("sets")

    for table in (*pyproject.uv_tables, *(table.table("pip") for table in pyproject.uv_tables[:2])):
        for key, value in table.values.items():
            if is_uv_default(key, value) or lock_set.accept.covers(Code.UV_SETTING, key):
                continue
            if key in _BUILD_KEYS and not lock_set.allow_sdist.patterns:
                continue
            fix = _fix(table, key, settings, our_keys, options)
            summary = f"{key} is set for uv, and has no effect on our locks"
            if fix and key in _HARMLESS_KEYS:
                yield table.warning(key, Code.UV_SETTING, summary, fix)
            elif fix:
                fix += f"\n{lock_set.accept.advice(Code.UV_SETTING, [key])}"
                yield Finding(code=Code.UV_SETTING, summary=summary, fix=fix, path=table.path, line=table.line(key))


def _fix(table: Table, key: str, settings: Table, our_keys: Collection[str], options: Collection[str]) -> str:
    """What to write in our configuration. Empty if it is there already, or the key is of no concern."""
    if key in SAME_LISTS:
        ours = {"".join(text.split()) for text in settings.strings(key)}
        entries = table.values[key] if isinstance(table.values[key], list) else []
        missing = [text for text in entries if isinstance(text, str) and "".join(text.split()) not in ours]
        return f"in [tool.updater], set {key} = {json.dumps([*settings.strings(key), *missing])}" if missing else ""
    if key in _EQUIVALENTS and _EQUIVALENTS[key][0] not in our_keys:
        return _EQUIVALENTS[key][1]
    option = "--only-final" if (key, table.values[key]) == ("prerelease", "disallow") else _OPTIONS.get(key)
    if option and option not in options:
        return f"use pip's {option} in a requirements file that input lists"
    return ""
