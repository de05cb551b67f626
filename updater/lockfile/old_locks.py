"""Locks that we wrote at paths that the configuration does not name.

Such a file is left over from an earlier configuration, or is a copy that someone saved. A lock does not record
its own path, so the two are told apart by name and by what else exists. A file that may be a copy is never deleted.
"""

from __future__ import annotations

import logging
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import field
from itertools import islice
from pathlib import Path, PurePosixPath

from updater.lockfile.format import read_lock
from updater.lockfile.header import BANNER
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.lock import Lock, LockHeader
from updater.model.values import dataclass
from updater.project.config.loader import MAX_CONFIG_SIZE, Config
from updater.project.config.sets import LockSpec
from updater.project.config.values import MAX_HEADER_LENGTH
from updater.system.paths import file_identity, is_file

MAX_SEARCHED_FOLDERS = 50_000

# Enough for the longest `header` in UTF-8, with its line endings, and the banner below it.
_START_SIZE = 6 * MAX_HEADER_LENGTH + 200
_MAY_BE_A_LOCK = re.compile(r"\.(txt|in|pip)$|lock|req|pin|frozen|deps|3_[0-9]", re.IGNORECASE)
_USUAL_LOCK_NAME = re.compile(r"(lock|locked|requirements|constraints)\.\w+$|\.lock$")

_TargetKey = tuple[str, tuple[int, bool], str]
"""A set, a Python and a platform. A target stays the same one when its patch release or glibc changes."""

log = logging.getLogger(__name__)


@dataclass
class OldLocks:
    """The locks of an earlier configuration. Their pins carry over to the locks that replace them."""

    leftover: list[Lock] = field(default_factory=list)
    """Those to delete."""
    kept: list[Lock] = field(default_factory=list)
    """Those that stay, since they may be copies."""
    findings: list[Finding] = field(default_factory=list)


def find_old_locks(config: Config, input_paths: Collection[str], locks: Mapping[LockSpec, Lock]) -> OldLocks:
    """Return the old locks of a workspace. All its folders are searched only if some set has no lock."""
    paths_in_use = [*input_paths, *(spec.path for spec in config.locks)]
    finder = _Finder(config, paths_in_use)
    locked = {key for spec, lock in locks.items() for key in _target_keys(lock.header or spec.header)}
    missing = {key for spec in config.locks for key in _target_keys(spec.header)} - locked
    sets_with_no_lock = config.sets.keys() - {spec.set_name for spec in locks}
    lock_folders = {"lockfiles", *(posixpath.dirname(spec.path) for spec in config.locks)}

    old = OldLocks()
    moved: list[tuple[LockHeader, Lock]] = []
    for header, lock in finder.read([*unconfigured_files(config), *_text_files(config.root, lock_folders)]):
        fills_a_gap = _target_keys(header) <= missing and _is_named_like_a_lock(header, lock.path)
        if _has_its_own_name(config, header, lock.path):
            old.leftover.append(lock)
        elif fills_a_gap or header.set_name in sets_with_no_lock:
            moved.append((header, lock))
    if sets_with_no_lock:
        elsewhere = finder.read(_search_workspace(config))
        moved += [(header, lock) for header, lock in elsewhere if header.set_name in sets_with_no_lock]

    taken = locked | {key for lock in old.leftover if lock.header for key in _target_keys(lock.header)}
    _add_moved_locks(old, config, moved, taken, near_folders=lock_folders | {""})
    return old


def unconfigured_files(config: Config) -> Iterator[str]:
    """Yield the files that are named like the locks of a configured set, and are not among them."""
    seen = {spec.path for spec in config.locks}
    for lock_set in config.sets.values():
        pattern = re.escape(lock_set.output)
        pattern = pattern.replace(r"\{python\}", r"3_\d+(_?[a-z]+)?").replace(r"\{platform\}", r"\w+")
        escaped_output = re.sub(r"[*?\[]", r"[\g<0>]", lock_set.output)
        glob = re.sub(r"(\{python\}|\{platform\})+", "*", escaped_output)
        for file in sorted(config.root.glob(glob)):
            path = file.relative_to(config.root).as_posix()
            if path not in seen and re.fullmatch(pattern, path) and file.is_file():
                seen.add(path)
                yield path


class _Finder:
    """Reads each file once, and none that is an input or a configured lock under another name."""

    def __init__(self, config: Config, paths_in_use: Iterable[str]) -> None:
        self._config = config
        self._seen = {file_identity(config.root / path) for path in paths_in_use}

    def read(self, paths: Iterable[str]) -> Iterator[tuple[LockHeader, Lock]]:
        """Yield those of some files that are locks of this configuration."""
        for path in paths:
            file = self._config.root / path
            if not is_file(file) or file.is_symlink() or file_identity(file) in self._seen:
                continue
            self._seen.add(file_identity(file))
            if BANNER.encode() not in _read_start(file, _START_SIZE):
                continue
            try:
                lock = read_lock(self._config.root, path)
            except UsageError as error:
                log.debug("passing over %s", error)
                continue
            if lock and lock.header and lock.header.config == self._config.name:
                yield lock.header, lock


def _add_moved_locks(
    old: OldLocks,
    config: Config,
    candidates: list[tuple[LockHeader, Lock]],
    taken: set[_TargetKey],
    near_folders: Collection[str],
) -> None:
    """Add the likeliest candidate for each target that is not `taken`. The others are copies."""

    def doubts(header: LockHeader, lock: Lock) -> tuple[bool, bool]:
        return not _is_named_like_a_lock(header, lock.path), posixpath.dirname(lock.path) not in near_folders

    candidates = sorted(candidates, key=lambda candidate: (doubts(*candidate), candidate[1].path))
    for header, lock in candidates:
        keys = _target_keys(header)
        if keys <= taken:
            continue
        taken = taken | keys
        rivals = [
            other
            for other_header, other in candidates
            if other is not lock and _target_keys(other_header) == keys
            if doubts(other_header, other) == doubts(header, lock)
        ]
        new_path = config.sets[header.set_name].path_for(header)
        if any(_versions(rival) != _versions(lock) for rival in rivals):
            old.findings.append(_ambiguity([lock, *rivals], new_path))
        elif rivals or any(doubts(header, lock)):
            old.kept.append(lock)
            old.findings.append(_kept_warning(lock))
        else:
            old.leftover.append(lock)


def _kept_warning(lock: Lock) -> Finding:
    return Finding(
        code=Code.LEFTOVER_LOCK,
        summary="the new lock takes its pins from this file, which is not deleted since it may be a saved copy",
        fix=f"delete it once the new lock exists; for the newest releases instead, {RELOCK} --upgrade",
        path=lock.path,
        severity="warning",
    )


def _ambiguity(locks: list[Lock], new_path: str) -> Finding:
    return Finding(
        code=Code.LEFTOVER_LOCK,
        summary=f"the pins to keep could be those of {' or '.join(lock.path for lock in locks)}",
        fix=f"move the right one to {new_path}, or create that file empty to keep no pin",
        path=locks[0].path,
    )


def _target_keys(header: LockHeader) -> set[_TargetKey]:
    return {(header.set_name, target.python.sort_key, target.platform.name) for target in header.targets}


def _versions(lock: Lock) -> set[str]:
    return set(map(str, lock.pins))


def _has_its_own_name(config: Config, header: LockHeader, path: str) -> bool:
    """Return whether a file is where we would have written it, for a Python, a platform or a set that is gone."""
    if header.set_name in config.sets:
        return path == config.sets[header.set_name].path_for(header)
    return header.set_name in path and _is_named_like_a_lock(header, path)


def _is_named_like_a_lock(header: LockHeader, path: str) -> bool:
    """People name a copy by adding a word or a date, as in `requirements_lock_3_12_old.txt`."""
    python = header.pythons[0]
    endings = [python.slug(), header.platforms[0].slug, header.set_name]
    if python.free_threaded:
        endings += [f"{python.slug('')}{suffix}" for suffix in ("t", "ft", "_t", "_nogil", "_freethreaded")]
    return PurePosixPath(path).stem.endswith(tuple(endings)) or bool(_USUAL_LOCK_NAME.search(path))


def _text_files(root: Path, folders: Iterable[str]) -> Iterator[str]:
    for folder in sorted(folders):
        for file in sorted((root / folder).glob("*.txt")):
            yield file.relative_to(root).as_posix()


def _search_workspace(config: Config) -> Iterator[str]:
    """Yield the files that may be locks, outside hidden folders, virtual environments and other workspaces."""
    for folder, subfolders, filenames in islice(os.walk(config.root), MAX_SEARCHED_FOLDERS):
        relative = Path(folder).relative_to(config.root)
        if relative.parts and _is_foreign(Path(folder), filenames, config.name):
            subfolders.clear()
            continue
        skipped = {"node_modules"}
        if relative.parts and any(name.endswith(".whl") for name in filenames):
            # A wheelhouse keeps its records there, in the format of a lock.
            skipped.add("locks")
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in skipped)
        for name in sorted(filter(_MAY_BE_A_LOCK.search, filenames)):
            yield (relative / name).as_posix()


def _is_foreign(folder: Path, filenames: Collection[str], config_name: str) -> bool:
    if "pyvenv.cfg" in filenames:
        return True
    config_file = folder / config_name
    return is_file(config_file) and b"tool.updater" in _read_start(config_file, MAX_CONFIG_SIZE)


def _read_start(file: Path, size: int) -> bytes:
    """A file that we may not read is not one that we wrote."""
    try:
        with file.open("rb") as stream:
            return stream.read(size)
    except OSError:
        return b""
