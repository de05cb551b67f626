"""What a set's configuration and inputs together allow. Choosing and proving both ask here, so they agree."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from updater.model.active import NO_OVERRIDES, Overrides
from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.model.filenames import name_and_version
from updater.model.inputs import Inputs
from updater.model.release import Source
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.inputs.pyproject import read_pyproject
from updater.project.inputs.requirements_file import RequirementsReader


@dataclass(frozen=True)
class Policy:
    lock_set: LockSet
    inputs: Inputs
    local_files: dict[str, list[str]]
    """The paths in the `--find-links` folders, by package."""

    overrides: Overrides = NO_OVERRIDES

    def allows_sdist(self, name: str) -> bool:
        return name in self.lock_set.allow_sdist and not self.inputs.wheels_only(name)

    def direct_files(self, name: str, lines: Iterable[InputLine]) -> list[str]:
        """The URLs or paths that a package must come from, given its lines. Empty means its index."""
        named = {line.dependency.url or line.local_path for line in lines} - {""}
        return sorted(named) or self.local_files.get(name, [])

    def sources(self, name: str, lines: Iterable[InputLine]) -> list[Source]:
        if files := self.direct_files(name, lines):
            return [source_of(file) for file in files]
        return [] if self.inputs.no_index else [Source(index=self.lock_set.index_for(name).name)]


def source_of(file: str) -> Source:
    return Source(url=file) if "://" in file else Source(folder=posixpath.dirname(file) or ".")


def read_policy(config: Config, lock_set: LockSet, drafts: Mapping[str, str] | None = None) -> Policy:
    """Read a set's inputs, and report all their problems at once."""
    reader = RequirementsReader(config.root, lock_set, {config.name: config.text, **(drafts or {})})
    table = config.table_of(lock_set.name)
    for key, paths in ("input", lock_set.inputs), ("constraints", lock_set.constraints):
        for path in sorted(paths):
            try:
                if path.endswith(".toml") and (text := reader.text(path)) is not None:
                    lines = read_pyproject(config.root, path, text, lock_set.extras, lock_set.groups)
                    reader.inputs.lines += [replace(line, constraint=key == "constraints") for line in lines]
                else:
                    reader.read(path, constraint=key == "constraints")
            except UsageError as error:
                place = (table if key in table else config.table).line(key)
                fix = f"create it, or change {key}"
                reader.problems += [
                    each if each.path else replace(each, path=config.name, line=place, fix=fix)
                    for each in error.findings
                ]
    if reader.problems:
        raise UsageError.from_findings(reader.problems)
    return Policy(lock_set, reader.inputs, _shelf(config.root, reader.inputs.folders))


def _shelf(root: Path, folders: list[str]) -> dict[str, list[str]]:
    local_files: dict[str, list[str]] = {}
    for folder in sorted(set(folders)):
        for file in sorted((root / folder).iterdir()):
            if parsed := name_and_version(file.name):
                local_files.setdefault(parsed[0], []).append(posixpath.normpath(f"{folder}/{file.name}"))
    return local_files
