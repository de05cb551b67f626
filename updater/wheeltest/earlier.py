"""Finding the earlier release that `--against` names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from updater.index.pages import Link
from updater.model.errors import Refusal, UsageError
from updater.model.filenames import name_and_version
from updater.model.lock import Pin
from updater.model.release import File, Source, is_wheel, wheel_tags, wheels_for
from updater.model.target import OLDEST_MINOR, Platform, Python, Target
from updater.system.digests import file_sha256
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.locker import Locker
from updater.wheeltest.selection import any_target_for, find_wheels
from updater.wheeltest.wheel import Wheel


class EarlierReleases:
    """The earlier release of each package under test. A wheel is downloaded when it is first asked for."""

    def __init__(self, arguments: Sequence[str], locker: Locker, fetcher: VenvFetcher) -> None:
        """Each argument is a version, or names wheels. Raises UsageError."""
        self._locker = locker
        self._fetcher = fetcher
        self._versions = [version for version in map(_as_version, arguments) if version]
        self._given = find_wheels([argument for argument in arguments if not _as_version(argument)])
        self._found: dict[Wheel, Wheel | None] = {}
        under_test = {wheel.name for wheel in locker.wheels}
        if self._given and under_test.isdisjoint(wheel.name for wheel in self._given):
            raise UsageError(f"--against names a wheel of {self._given[0].name}, which is not under test")

    def require_versions(self, platform: Platform) -> None:
        """Raise UsageError for a version of which no package under test has a wheel."""
        names = sorted({wheel.name for wheel in self._locker.wheels})
        for version in self._versions:
            if not any(self._published(name, version, platform).files for name in names):
                where = "the index" if self._local_wheels(names[0]) is None else "--find-links"
                if self._locker.wheelhouse:
                    where = "the wheelhouse"
                message = f"--against {version}: {where} has no wheel of {' or '.join(names)} {version}"
                raise UsageError(message, fix="name a released version, or the path of its wheel")

    def wheel_for(self, wheel: Wheel, pythons: Sequence[Python], platform: Platform) -> Wheel | None:
        """Return the earlier wheel that is most like one under test, or None if there is none for its platform."""
        if wheel not in self._found:
            try:
                target = any_target_for(wheel, pythons, platform)
            except Refusal:
                target = None
            self._found[wheel] = self._find(wheel, target) if target else None
        return self._found[wheel]

    def _find(self, wheel: Wheel, target: Target) -> Wheel | None:
        given = {other.path.name: other for other in self._given if other.name == wheel.name}
        filename = _most_alike(wheel, list(given), target)
        if filename:
            return given[filename]
        for version in self._versions:
            pin = self._published(wheel.name, version, target.platform)
            files = {file.name: file for file in pin.files}
            filename = _most_alike(wheel, list(files), target)
            if filename:
                return self._fetch(pin, files[filename], target.platform)
        return None

    def _published(self, name: str, version: Version, platform: Platform) -> Pin:
        """A release with all its wheels. A yanked one counts: users had it."""
        local = self._local_wheels(name)
        if local is not None:
            paths = [path for path in local if name_and_version(path.name) == (name, version)]
            folder = paths[0].parent if paths else Path()
            files = tuple(File(path.name, file_sha256(path)) for path in paths if path.parent == folder)
            return Pin(name, version, files=files, source=Source(folder=folder.as_posix()))
        files = tuple(File(link.name, link.sha256) for link in self._links(name, version, platform))
        index = self._locker.policy.lock_set.index_for(name, platform)
        return Pin(name, version, files=files, source=Source(index=index.name))

    def _local_wheels(self, name: str) -> list[Path] | None:
        """The wheels to choose from if the configuration rules out the package's index, or else None."""
        policy = self._locker.policy
        if self._locker.wheelhouse:
            paths = self._locker.wheelhouse.paths
        elif name in policy.local_files or policy.inputs.no_index:
            paths = [self._locker.client.root / path for path in policy.local_files.get(name, ())]
        else:
            return None
        return [path for path in paths if is_wheel(path.name)]

    def _links(self, name: str, version: Version, platform: Platform) -> list[Link]:
        lock_set = self._locker.policy.lock_set
        page = self._locker.client.project_page(name, lock_set.index_for(name, platform), lock_set)
        return [link for link in page.versions.get(version, ()) if is_wheel(link.name)]

    def _fetch(self, pin: Pin, file: File, platform: Platform) -> Wheel:
        if not file.sha256:
            link = next(link for link in self._links(pin.name, pin.version, platform) if link.name == file.name)
            file = File(file.name, self._locker.client.sha256(link))
        return self._fetcher.fetch(pin, file)


def _as_version(argument: str) -> Version | None:
    if Path(argument).is_file():
        return None
    try:
        return Version(argument)
    except InvalidVersion:
        return None


def _most_alike(wheel: Wheel, filenames: Sequence[str], target: Target) -> str:
    """The file with the same tags, else the best for the target, else one for the nearest older Python."""
    for filename in filenames:
        if wheel_tags(filename) == wheel_tags(wheel.path.name):
            return filename
    paths = [Path(filename) for filename in filenames]
    older = [Python(minor) for minor in range(target.python.minor, OLDEST_MINOR - 1, -1)]
    for python in target.python, *older:
        candidate = Target(python, target.platform)
        newer_system = candidate.min_version_needed(map(wheel_tags, filenames))
        fitting = wheels_for(candidate, paths)
        if not fitting and newer_system:
            fitting = wheels_for(Target(python, Platform(target.platform.name, newer_system)), paths)
        if fitting:
            return fitting[0].name
    return ""
