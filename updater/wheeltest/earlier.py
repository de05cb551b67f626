"""Finding the earlier release that `--against`, or the key `against`, names. None is ever chosen unasked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from updater.index.pages import Link
from updater.model.errors import Refusal, UsageError
from updater.model.filenames import name_and_version
from updater.model.lock import Pin
from updater.model.release import File, Source, is_wheel, public_version, wheel_tags, wheels_for
from updater.model.target import OLDEST_MINOR, Platform, Python, Target
from updater.project.config.wheel import WheelSettings
from updater.system.digests import file_sha256
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.locker import Locker
from updater.wheeltest.selection import any_target_for, find_wheels
from updater.wheeltest.wheel import Wheel

LATEST = "latest"


@dataclass(frozen=True, kw_only=True)
class _Request:
    """What to compare one package with. The wheels come first, then the versions, then the latest release."""

    wheels: Sequence[Wheel]
    versions: Sequence[Version]
    latest: bool

    @classmethod
    def parse(cls, arguments: Sequence[str], folder: Path) -> _Request:
        named = [argument for argument in arguments if argument != LATEST]
        versions = {argument: _as_version(argument, folder) for argument in named}
        return cls(
            wheels=find_wheels([str(folder / argument) for argument in named if not versions[argument]]),
            versions=[version for version in versions.values() if version],
            latest=LATEST in arguments,
        )


class EarlierReleases:
    """The earlier release of each package under test. A wheel is downloaded when it is first asked for."""

    def __init__(self, arguments: Sequence[str], settings: WheelSettings, locker: Locker, fetcher: VenvFetcher) -> None:
        """`arguments` are the values of `--against`, which take the place of the settings. Raises UsageError."""
        self._locker = locker
        self._fetcher = fetcher
        self.pins: dict[Wheel, Pin] = {}
        """For each earlier wheel that was not given by its path, where it came from."""
        self._found: dict[Wheel, Wheel | None] = {}
        self._requests: dict[str, _Request] = {}
        parsed = {"": _Request.parse(arguments, Path())}
        for name in sorted({wheel.name for wheel in locker.wheels}):
            configured = "" if arguments else settings.for_package(name).against
            if configured not in parsed:
                parsed[configured] = _Request.parse([configured], locker.client.root)
            if arguments or configured:
                self._requests[name] = parsed[configured]

    def is_asked_for(self, wheel: Wheel) -> bool:
        """Return whether the user named a baseline for a wheel's package."""
        return wheel.name in self._requests

    def validate(self, platform: Platform) -> None:
        """Raise UsageError for a version or a wheel that is of no package under test."""
        for request in self._requests.values():
            names = [name for name, other in self._requests.items() if other is request]
            if request.wheels and not any(wheel.name in names for wheel in request.wheels):
                raise UsageError(f"--against names a wheel of {request.wheels[0].name}, which is not under test")
            for version in request.versions:
                if not any(self._published(name, version, platform).files for name in names):
                    where = self._source_name(names[0])
                    message = f"--against {version}: {where} has no wheel of {' or '.join(names)} {version}"
                    raise UsageError(message, fix="name a released version, or the path of its wheel")

    def absence(self, wheel: Wheel) -> str:
        """Return why there is nothing to compare a wheel with."""
        if not self.is_asked_for(wheel):
            return "no earlier release was named"
        if self._requests[wheel.name].latest:
            return f"{self._source_name(wheel.name)} has no release before {wheel} with a wheel for this platform"
        return f"--against has no wheel of {wheel.name} for this platform"

    def wheel_for(self, wheel: Wheel, pythons: Sequence[Python], platform: Platform) -> Wheel | None:
        """Return the earlier wheel that is most like one under test, or None if there is none for its platform."""
        if not self.is_asked_for(wheel):
            return None
        if wheel not in self._found:
            try:
                target = any_target_for(wheel, pythons, platform)
            except Refusal:
                target = None
            self._found[wheel] = self._find(wheel, target, target.platform if target else platform)
        return self._found[wheel]

    def _find(self, wheel: Wheel, target: Target | None, platform: Platform) -> Wheel | None:
        request = self._requests[wheel.name]
        given = {other.path.name: other for other in request.wheels if other.name == wheel.name}
        filename = _most_alike(wheel, list(given), target)
        if filename:
            return given[filename]
        for version in [*request.versions, *(self._versions_before(wheel, platform) if request.latest else ())]:
            pin = self._published(wheel.name, version, platform)
            files = {file.name: file for file in pin.files}
            filename = _most_alike(wheel, list(files), target)
            if filename:
                return self._fetch(pin, files[filename], platform)
        return None

    def _versions_before(self, wheel: Wheel, platform: Platform) -> list[Version]:
        """In the order in which an installer prefers them. It takes no yanked release."""
        local = self._local_wheels(wheel.name)
        if local is None:
            listed = self._links(wheel.name, platform)
            versions = {version for version, links in listed.items() if not all(link.yanked for link in links)}
        else:
            releases = filter(None, (name_and_version(path.name) for path in local))
            versions = {version for name, version in releases if name == wheel.name}
        earlier = [version for version in versions if version < public_version(wheel.version)]
        return sorted(earlier, key=lambda version: (not version.is_prerelease, version), reverse=True)

    def _published(self, name: str, version: Version, platform: Platform) -> Pin:
        """A release with all its wheels. A yanked one counts: users had it."""
        local = self._local_wheels(name)
        if local is not None:
            paths = [path for path in local if name_and_version(path.name) == (name, version)]
            folder = paths[0].parent if paths else Path()
            files = tuple(File(path.name, file_sha256(path)) for path in paths if path.parent == folder)
            return Pin(name, version, files=files, source=Source(folder=folder.as_posix()))
        links = self._links(name, platform).get(version, ())
        files = tuple(File(link.name, link.sha256) for link in links if is_wheel(link.name))
        index = self._locker.policy.lock_set.index_for(name, platform)
        return Pin(name, version, files=files, source=Source(index=index.name))

    def _source_name(self, name: str) -> str:
        if self._locker.wheelhouse:
            return "the wheelhouse"
        return "the index" if self._local_wheels(name) is None else "--find-links"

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

    def _links(self, name: str, platform: Platform) -> Mapping[Version, Sequence[Link]]:
        lock_set = self._locker.policy.lock_set
        return self._locker.client.project_page(name, lock_set.index_for(name, platform), lock_set).versions

    def _fetch(self, pin: Pin, file: File, platform: Platform) -> Wheel:
        if not file.sha256:
            link = next(link for link in self._links(pin.name, platform)[pin.version] if link.name == file.name)
            file = File(file.name, self._locker.client.sha256(link))
        wheel = self._fetcher.fetch(pin, file)
        self.pins[wheel] = replace(pin, files=(file,))
        return wheel


def _as_version(argument: str, folder: Path) -> Version | None:
    if (folder / argument).is_file():
        return None
    try:
        return Version(argument)
    except InvalidVersion:
        return None


def _most_alike(wheel: Wheel, filenames: Sequence[str], target: Target | None) -> str:
    """The file with the same tags, else the best for the target, else one for the nearest older Python."""
    for filename in filenames:
        if wheel_tags(filename) == wheel_tags(wheel.path.name):
            return filename
    if target is None:
        return ""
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
