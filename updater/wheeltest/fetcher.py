"""Turning a lock into verified wheels on disk, from the cache, an index, a wheelhouse or a build."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from updater.index.cache import cache_root
from updater.index.client import IndexClient
from updater.index.downloads import download_locked_file, file_to_install, hash_mismatch
from updater.lockfile.verify_pin import local_path
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, is_wheel
from updater.model.target import Target
from updater.system.digests import file_sha256
from updater.system.threads import ComputeOnce, parallel_map
from updater.wheeltest.building import build_requirements, build_wheel
from updater.wheeltest.locker import Closure, Locker, lines_of, stored_name
from updater.wheeltest.steps import some
from updater.wheeltest.wheel import Wheel


def build_lines(source: Path, more: Sequence[Dependency]) -> list[InputLine]:
    return lines_of(f"building {source.name}", [*build_requirements(source), *more])


class Supply:
    """Each file is fetched, verified and built once in a run."""

    def __init__(
        self, locker: Locker, client: IndexClient, build_requires: Sequence[Dependency], scratch: Path
    ) -> None:
        self.locker = locker
        self._client, self._build_requires, self._scratch = client, build_requires, scratch
        self._files: ComputeOnce[Path] = ComputeOnce()
        self._built: dict[tuple[str, Target], Wheel | None] = {}
        self._opened = {wheel.path: wheel for wheel in locker.wheels}

    def wheels(self, closure: Closure, interpreter: Path) -> dict[Wheel, str]:
        """Each with its sha256."""
        files = [(pin, file_to_install(pin, closure.target)) for pin in closure.pins.values()]
        paths = parallel_map(lambda each: self._files.get(each[1], lambda: self._fetch(*each)), files)
        wheels = {}
        for (_, file), path in zip(files, paths, strict=True):
            if is_wheel(file.name):
                wheels[self._opened.setdefault(path, Wheel.at(path))] = file.sha256
            else:
                built = self._build(path, file, closure.target, interpreter)
                wheels[built] = file_sha256(built.path)
        return wheels

    def unverified(self, closure: Closure) -> list[Finding]:
        """A wheelhouse that another tool filled has files that nothing vouches for."""
        files = [file_to_install(pin, closure.target).name for pin in closure.pins.values() if self._is_stocked(pin)]
        if not (names := [name for name in files if not self.locker.recorded_hashes(name)]):
            return []
        summary = f"no lock has the hash of {some(names)}, so the wheelhouse's copy is taken unverified"
        return [
            Finding(
                code=Code.UNVERIFIED, summary=summary, fix="updater wheelhouse DIR --wheel WHEEL", severity="warning"
            )
        ]

    def _is_stocked(self, pin: Pin) -> bool:
        return Path(pin.source.folder) == self.locker.wheelhouse and not self.locker.is_under_test(pin)

    def _fetch(self, pin: Pin, file: File) -> Path:
        if self._is_stocked(pin) and (known := self.locker.recorded_hashes(file.name)) and file.sha256 not in known:
            fix = "run updater wheelhouse again, which replaces it"
            raise Refusal.from_findings([hash_mismatch(pin, file.name, min(known), file.sha256, fix)])
        if pin.source.folder:
            return self.locker.config.root / local_path(pin, file)
        path = self._store(file) / stored_name(pin, file)
        download_locked_file(self._client, self.locker.policy.lock_set, pin, file, path)
        return path

    def _store(self, file: File) -> Path:
        """The cache only ever saves time, so where it cannot be written the run keeps the file itself."""
        folder = cache_root() / "files-v1" / file.sha256
        try:
            # Packages of private indexes are kept here.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
        except OSError:
            pass
        (folder := self._scratch / "files" / file.sha256).mkdir(parents=True, exist_ok=True)
        return folder

    def _build(self, source: Path, file: File, target: Target, interpreter: Path) -> Wheel:
        key = file.sha256, target
        if key in self._built:
            if built := self._built[key]:
                return built
            raise Refusal.from_findings(
                [Finding(code=Code.BUILD_FAILED, summary=f"{source.name} needs itself in order to build")]
            )
        self._built[key] = None
        try:
            lines = build_lines(source, self._build_requires)
            tools = self.wheels(self.locker.lock(target, lines), interpreter) if lines else {}
            built = build_wheel(source, tools, interpreter, self._scratch)
        finally:
            del self._built[key]
        self._built[key] = built
        return built
