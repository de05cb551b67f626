"""Readers for the kinds of value that sets and indexes have. Each raises UsageError at the key's line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.lock import Alignment
from updater.model.patterns import NamePatterns
from updater.model.risks import ACCEPTABLE, AcceptedRisks
from updater.model.target import DEFAULT_MIN_VERSIONS, PLATFORM_NAMES, PLATFORMS, Platform, Python
from updater.project.config.table import Table, suggest_spelling
from updater.system.paths import is_inside_workspace, workspace_path

_MIN_VERSION_PATTERNS = {
    "glibc": r"(2)\.([0-9]{1,2})",
    "macos": r"([1-9][0-9])(?:\.([0-9]{1,2}))?",
}
MAX_HEADER_LENGTH = 4000
_HOURS_PER_UNIT = {"h": 1, "d": 24, "w": 7 * 24}


def read_pythons(table: Table) -> tuple[Python, ...]:
    """Return the Pythons of `python`, oldest first."""
    by_sort_key: dict[tuple[int, bool], Python] = {}
    for text in table.strings("python"):
        python = table.convert("python", Python.parse, text)
        other = by_sort_key.setdefault(python.sort_key, python)
        if other != python:
            fix = "keep one, or give one its own set"
            raise table.error("python", f"{other} and {python} would share a lock", fix)
    if not by_sort_key:
        raise table.error("python", "python must list at least one version")
    return tuple(by_sort_key[sort_key] for sort_key in sorted(by_sort_key))


def read_platforms(table: Table) -> tuple[Platform, ...]:
    """Return the platforms of `platforms` in a fixed order, with the minimum versions from `glibc` and `macos`."""
    min_versions = {runtime: _read_min_versions(table, runtime) for runtime in _MIN_VERSION_PATTERNS}
    names = table.strings("platforms", ["linux-x86_64"])
    if not names:
        raise table.error("platforms", "platforms must list at least one")
    for name in names:
        if name not in PLATFORM_NAMES:
            fix = suggest_spelling(name, PLATFORMS)
            raise table.error("platforms", f"there is no platform {name!r}", fix)
    platforms = set()
    for platform in map(Platform.named, names):
        min_version = min_versions.get(platform.runtime, {}).get(platform.name, platform.min_version)
        platforms.add(replace(platform, min_version=min_version))
    return tuple(sorted(platforms, key=lambda platform: platform.sort_key))


def _read_min_versions(table: Table, runtime: str) -> dict[str, tuple[int, int]]:
    """By platform. The key has one version for all its platforms, or a table with one for some of them."""
    names = [name for name, facts in PLATFORMS.items() if facts.runtime == runtime]
    if runtime not in table:
        return {}
    if not isinstance(table.values[runtime], dict):
        return dict.fromkeys(names, _read_min_version(table, runtime, runtime))
    by_platform = table.table(runtime)
    for name in by_platform.values:
        if name not in names:
            raise by_platform.error(name, f"{name!r} is not a platform with {runtime}", f"use {' or '.join(names)}")
    return {name: _read_min_version(by_platform, name, runtime) for name in by_platform.values}


def _read_min_version(table: Table, key: str, runtime: str) -> tuple[int, int]:
    found = re.fullmatch(_MIN_VERSION_PATTERNS[runtime], table.string(key))
    if not found:
        major, minor = DEFAULT_MIN_VERSIONS[runtime]
        raise table.error(key, f'{runtime} must be a version such as "{major}.{minor}"')
    return int(found[1]), int(found[2] or 0)


def read_paths(table: Table, key: str, root: Path, default: Iterable[str] = ()) -> tuple[str, ...]:
    """Return a list of paths, each relative to the workspace root."""
    return tuple(workspace_path(root, text) for text in table.strings(key, default))


def read_output(table: Table, root: Path, default: str) -> str:
    """Return the path of `output`, with its placeholders."""
    output = workspace_path(root, table.string("output", default))
    without_placeholders = output.replace("{python}", "").replace("{platform}", "")
    has_other_braces = re.search(r"[{}]", without_placeholders)
    if has_other_braces or not is_inside_workspace(output) or not output.isprintable():
        message = "output must be a path in the workspace, with no placeholder but {python} and {platform}"
        raise table.error("output", message)
    return output


def read_header(table: Table, key: str) -> tuple[str, ...]:
    """Return text as comment lines, each with its `#`. A line that has one already gets no second."""
    text = "\n".join(table.strings(key)).strip()
    lines = [line.expandtabs().rstrip() for line in text.split("\n")] if text else []
    comments = tuple(line if line.startswith("#") else f"# {line}".rstrip() for line in lines)
    if not all(line.isprintable() for line in comments):
        raise table.error(key, f"{key} contains a control character or an unusual space")
    if sum(map(len, comments)) > MAX_HEADER_LENGTH:
        raise table.error(key, f"{key} is over the limit of {MAX_HEADER_LENGTH} characters")
    return comments


def read_suffix(table: Table, key: str, default: str) -> str:
    """Return text that is safe as part of a file name."""
    suffix = table.string(key, default)
    if not re.fullmatch(r"[\w.-]+", suffix):
        raise table.error(key, f'the suffix must be like "{default}"')
    return suffix


def read_index_url(table: Table, key: str) -> str:
    """Return an index's URL with its `${VAR}`s unexpanded, or nothing if the key is not set."""
    url = table.string(key).strip()
    if url and not re.fullmatch(r"https?://\S+|\$\{\w+\}\S*", url):
        fix = "a folder of wheels is --find-links in an input"
        raise table.error(key, f"{key} must be an http or https URL", fix)
    return url


def read_name_patterns(table: Table, key: str) -> NamePatterns:
    """Return a list of package names, which may have wildcards."""
    patterns = [text.strip() for text in table.strings(key)]
    for pattern in patterns:
        if not re.fullmatch(r"[A-Za-z0-9_.*?-]+", pattern):
            message = f"{key} takes package names or patterns such as corp-*, not {pattern!r}"
            raise table.error(key, message)
    return NamePatterns(tuple(map(canonicalize_name, patterns)))


def read_alignment(table: Table, key: str) -> Alignment:
    """Return true, false or "all"."""
    value = table.values.get(key, False)
    if value == "all":
        return "all"
    if not isinstance(value, bool):
        raise table.error(key, f'{key} must be true, false or "all"')
    return value


def read_duration(table: Table, key: str) -> timedelta | None:
    """Return a duration such as "7d", or None if it is zero or not set."""
    if key not in table:
        return None
    found = re.fullmatch(r"([0-9]{1,4}) ?(h|d|w|hours?|days?|weeks?)", str(table.values[key]))
    if not found:
        raise table.error(key, f'{key} must be a duration such as "12h", "7d" or "2w"')
    hours = int(found[1]) * _HOURS_PER_UNIT[found[2][0]]
    return timedelta(hours=hours) if hours else None


def read_timestamp(table: Table, key: str) -> datetime | None:
    """Return a time in UTC, or None for false. So that every host agrees, a date means its start in UTC."""
    value = table.values.get(key, False)
    if value is False:
        return None
    not_a_time = f'{key} must be like "2026-01-01" or "2026-01-01T12:00:00Z"'
    if isinstance(value, str):
        try:
            # Python 3.10 does not read the Z.
            value = datetime.fromisoformat(value.replace("Z", "+00:00"))
        except ValueError:
            raise table.error(key, not_a_time) from None
    if not isinstance(value, date):
        raise table.error(key, not_a_time)
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment.tzinfo is None:
        return moment.replace(tzinfo=timezone.utc)
    return moment.astimezone(timezone.utc)


def read_package_cutoffs(table: Table, key: str) -> dict[str, datetime | timedelta | None]:
    """Return a table that gives each package a time, a duration, or false."""
    packages = table.table(key)
    cutoffs: dict[str, datetime | timedelta | None] = {}
    for name, value in packages.values.items():
        is_duration = isinstance(value, str) and "-" not in value
        cutoffs[canonicalize_name(name)] = (read_duration if is_duration else read_timestamp)(packages, name)
    return cutoffs


def read_accepted_risks(table: Table, key: str) -> AcceptedRisks:
    """Return a table that gives each code a list of packages, or true."""
    risks = table.table(key)
    names = {}
    for code, value in risks.values.items():
        if code not in ACCEPTABLE:
            fix = suggest_spelling(code, map(str, ACCEPTABLE))
            if code in map(str, Code):
                fix = "follow the fix that the finding gives"
            raise risks.error(code, f"{code} is not a risk that can be accepted", fix)
        if not isinstance(value, bool | list | str):
            raise risks.error(code, f"{code} must be true, or a list of packages")
        if value:
            names[Code(code)] = NamePatterns(("*",)) if value is True else read_name_patterns(risks, code)
    return AcceptedRisks(names)
