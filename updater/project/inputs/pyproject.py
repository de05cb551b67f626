"""A pyproject.toml as an input: its dependencies, extras and dependency groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.dependency import InputLine, parse_dependency
from updater.project.config.table import Table, parse_toml, suggest_spelling
from updater.project.inputs.requirement import read_requirement

MAX_DEPTH = 20


def read_pyproject(
    root: Path, path: str, text: str, extras: tuple[str, ...], groups: tuple[str, ...]
) -> list[InputLine]:
    document = _Document(root, parse_toml(text, path))
    lines = [*document.dependencies()]
    lines += [line for extra in extras for line in document.extra(extra, "", ())]
    lines += [line for group in groups for line in document.group(group, ())]
    return list(dict.fromkeys(lines))


class _Document:
    def __init__(self, root: Path, top: Table) -> None:
        self.root, self.top, self.project = root, top, top.table("project")
        self.name = canonicalize_name(self.project.string("name"))
        self._seen: set[tuple[str, ...]] = set()

    def dependencies(self) -> Iterator[InputLine]:
        if "project" not in self.top and "dependency-groups" not in self.top:
            raise self.top.error("", "this has no [project] or [dependency-groups] table to lock")
        self._require_static("dependencies")
        yield from self._lines(self.project, "dependencies", self.project.strings("dependencies"), "", ())

    def extra(self, name: str, marker: str, trail: tuple[str, ...]) -> Iterator[InputLine]:
        self._require_static("optional-dependencies")
        table = self.project.table("optional-dependencies")
        key = _key(table, name, "extra", trail)
        if key not in trail and self._is_new("extra", key, marker):
            yield from self._lines(table, key, table.strings(key), marker, (*trail, key))

    def group(self, name: str, trail: tuple[str, ...]) -> Iterator[InputLine]:
        table = self.top.table("dependency-groups")
        key = _key(table, name, "dependency group", trail)
        if key in trail:
            raise table.error(key, f"the group {key} includes itself")
        entries = table.values[key] if self._is_new("group", key, "") else []
        for entry in entries if isinstance(entries, list) else [None]:
            if isinstance(entry, str):
                yield from self._lines(table, key, (entry,), "", ())
            elif isinstance(entry, dict) and isinstance(entry.get("include-group"), str):
                yield from self.group(entry["include-group"], (*trail, key))
            else:
                raise table.error(key, f'{key} must list requirements and {{include-group = "NAME"}} tables')

    def _lines(
        self, table: Table, key: str, texts: tuple[str, ...], marker: str, trail: tuple[str, ...]
    ) -> Iterator[InputLine]:
        start = table.line(key) or 1
        below = table.text.split("\n", start - 1)[-1]
        for text in texts:
            # A marker's quotes may be escaped in the file, so fall back on what comes before it.
            spellings = f'"{text}"', f"'{text}'", '"' + text.partition(";")[0]
            offset = next((found for each in spellings if (found := below.find(each)) >= 0), 0)
            line = read_requirement(self.root, text, table.path, start + below.count("\n", 0, offset))
            both = " and ".join(f"({each})" for each in (marker, line.dependency.marker) if each)
            if marker:
                line = replace(line, dependency=replace(line.dependency, marker=parse_dependency(f"x; {both}").marker))
            if line.dependency.name != self.name:
                yield line
                continue
            for extra in sorted(line.dependency.extras):
                yield from self.extra(extra, line.dependency.marker, trail)

    def _is_new(self, *key: str) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _require_static(self, key: str) -> None:
        if key in self.project.strings("dynamic"):
            fix = "use the requirements file that they come from as the input"
            raise self.project.error("dynamic", f"{key} are dynamic, so they cannot be checked offline", fix)


def _key(table: Table, name: str, kind: str, trail: tuple[str, ...]) -> str:
    if len(trail) > MAX_DEPTH:
        raise table.error(trail[-1], f"includes are nested past the limit of {MAX_DEPTH}")
    for key in table.values:
        if canonicalize_name(key) == canonicalize_name(name):
            return key
    raise table.error("", f"there is no {kind} {name!r}", suggest_spelling(name, table.values))
