"""A wheelhouse as `wheel test --wheelhouse` reads it: its files, and the hashes that they must have."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from updater.index.downloads import hash_mismatch, stored_name
from updater.lockfile.format import read_lock
from updater.model.dependency import InputLine
from updater.model.errors import Refusal, UsageError
from updater.model.filenames import name_and_version
from updater.model.lock import Lock, Pin
from updater.model.release import File, Source, files_for, is_wheel
from updater.model.target import Target
from updater.project.policy import Policy

RECORDS = "locks"
"""The folder, in a wheelhouse, of the locks of what it contains beyond the project's own locks."""
LOWEST_RECORD = "lowest"
"""Is in the name of each record that `wheelhouse --lowest` writes."""


@dataclass(frozen=True, kw_only=True)
class Wheelhouse:
    """A folder of wheels and source archives that takes the place of every index."""

    folder: Path
    set_name: str
    records: tuple[Lock, ...]
    project_locks: tuple[Lock, ...]
    """Those of the set."""

    @classmethod
    def load(cls, folder: Path, set_name: str, project_locks: Sequence[Lock]) -> Wheelhouse:
        """Read a wheelhouse's records, for the tests of one set. Raises UsageError if there is no such folder."""
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder}", fix=f"updater wheelhouse {folder}")
        folder = folder.resolve()
        records = [read_lock(folder, f"{RECORDS}/{file.name}") for file in sorted((folder / RECORDS).glob("*.txt"))]
        return cls(
            folder=folder, set_name=set_name, records=tuple(filter(None, records)), project_locks=tuple(project_locks)
        )

    def as_only_source(self, policy: Policy) -> Policy:
        """Return a policy under which every package comes from the folder, even one that has a URL or a path."""
        inputs = replace(policy.inputs, no_index=True, lines=list(map(_without_source, policy.inputs.lines)))
        replacements = {
            name: list(map(_without_source, lines)) for name, lines in policy.overrides.replacements.items()
        }
        base_locks = {
            path: replace(lock, pins=tuple(replace(pin, source=Source(), built_from=None) for pin in lock.pins))
            for path, lock in policy.base_locks.items()
        }
        overrides = replace(policy.overrides, replacements=replacements)
        recorded = [path for path in self.paths if self.recorded_hashes(path.name)]
        local_files = files_by_package(self.paths) | files_by_package(recorded)
        return replace(policy, inputs=inputs, local_files=local_files, overrides=overrides, base_locks=base_locks)

    @property
    def has_lowest_versions(self) -> bool:
        """Whether it was filled with `--lowest`."""
        return any(f"_{LOWEST_RECORD}_" in record.path for record in self.records)

    def contains(self, pin: Pin) -> bool:
        """Return whether a pin's files are in the folder."""
        return Path(pin.source.folder) == self.folder

    def recorded_hashes(self, filename: str) -> set[str]:
        """Return what a file must hash to. The project's locks outrank the wheelhouse's own records."""
        by_release = self._project_hashes.get(name_and_version(filename), set())
        return self._project_hashes.get(filename) or self._own_hashes.get(filename) or by_release

    def verify(self, pin: Pin, file: File) -> None:
        """Raise Refusal if a lock records another hash for a file of the folder."""
        recorded = self.recorded_hashes(file.name)
        if recorded and file.sha256 not in recorded:
            fix = "run updater wheelhouse again, which replaces it"
            raise Refusal.from_findings([hash_mismatch(pin, file.name, min(recorded), file.sha256, fix)])

    def source_pins(self, target: Target) -> dict[str, Pin]:
        """Return the recorded pins of source archives, which spare a build that would only tell their dependencies."""
        pins = {}
        for lock in (*self.records, *self.project_locks):
            for name, pin in pins_for_host([lock], target).items():
                if pin.sealed and not any(is_wheel(file.name) for file in files_for(target, pin.files)):
                    files = tuple(File(stored_name(pin, file), file.sha256) for file in pin.files)
                    pins[name] = replace(pin, marker="", files=files)
        return pins

    def locked_files(self, host: Target) -> dict[str, list[str]]:
        """Return the paths of the files of each package that the set has locked for this kind of host.

        They outrank its other files. Another set or platform may take it from another index, as with +cpu and +cu128.
        """
        own_records = [record for record in self.records if record.header and record.header.set_name == self.set_name]
        pins = [pin for lock in (*self.project_locks, *own_records) for pin in pins_for_host([lock], host).values()]
        hashes = _hashes(pins)
        return files_by_package(
            path for path in self.paths if path.name in hashes or name_and_version(path.name) in hashes
        )

    @cached_property
    def paths(self) -> list[Path]:
        """All that is in the folder."""
        return sorted(self.folder.iterdir())

    @cached_property
    def _project_hashes(self) -> dict[object, set[str]]:
        return _hashes(pin for lock in self.project_locks for pin in lock.pins)

    @cached_property
    def _own_hashes(self) -> dict[object, set[str]]:
        return _hashes(pin for lock in self.records for pin in lock.pins)


def files_by_package(paths: Iterable[Path]) -> dict[str, list[str]]:
    """Group the wheels and source archives among some files, as `Policy.local_files` has them."""
    files: dict[str, list[str]] = {}
    for path in paths:
        release = name_and_version(path.name)
        if release:
            files.setdefault(release[0], []).append(path.as_posix())
    return files


def pins_for_host(locks: Iterable[Lock], host: Target) -> dict[str, Pin]:
    """Return the pins of the first lock for this kind of host, which has its own patch release and glibc."""
    for lock in locks:
        targets = lock.header.targets if lock.header else ()
        for target in targets:
            if _kind(target) == _kind(host):
                return lock.pins_for(target)
    return {}


def _without_source(line: InputLine) -> InputLine:
    return replace(line, dependency=replace(line.dependency, url=""), local_path="")


def _kind(target: Target) -> object:
    return target.python.sort_key, target.platform.name


def _hashes(pins: Iterable[Pin]) -> dict[object, set[str]]:
    """By file name or, for another tool's lock, which names no files, by release."""
    hashes: dict[object, set[str]] = {}
    for pin in pins:
        for file in pin.files:
            key = stored_name(pin, file) if file.name else (pin.name, pin.version)
            hashes.setdefault(key, set()).add(file.sha256)
    return hashes
