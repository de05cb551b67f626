"""The files that a wheel's dependencies and extras would install, learned without downloading them."""

from __future__ import annotations

import logging
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from updater.index.downloads import file_to_install, find_link
from updater.model.active import NO_OVERRIDES, active_dependencies
from updater.model.errors import Refusal
from updater.model.lock import Pin
from updater.model.release import is_wheel
from updater.model.target import Target
from updater.project.config.wheel import split_extra
from updater.system.threads import parallel_map
from updater.wheeltest.binaries import elf
from updater.wheeltest.locker import Locker, wheel_line
from updater.wheeltest.modules import ModuleTree
from updater.wheeltest.wheel import Wheel, installed_path

_DEVELOPERS_EXTRA = re.compile(
    r"(.+-)?(dev|devel|develop|development|tests?|testing|docs?|documentation|lint|linting|typing|mypy|ci|quality"
    r"|benchmarks?|coverage|release)(-.+)?"
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VenvContents:
    """What a wheel installs with one extra or, if the name is empty, with none."""

    extra: str
    files_by_package: dict[str, list[str]]
    """Installed paths. The wheel itself and source archives are left out."""

    @cached_property
    def modules(self) -> ModuleTree:
        """The modules of all packages."""
        return ModuleTree.from_paths(path for paths in self.files_by_package.values() for path in paths)

    @cached_property
    def library_names(self) -> dict[str, str]:
        """The file name of each shared library, with the package that ships it."""
        return {
            posixpath.basename(path): package
            for package, paths in self.files_by_package.items()
            for path in paths
            if elf.library_stem(path)
        }


def is_for_users(extra: str) -> bool:
    """Return false for an extra such as `dev` or `docs`. Those bring much by chance, and no user installs them."""
    return not _DEVELOPERS_EXTRA.fullmatch(extra)


class ExtraContents:
    """Looks into the extras of one wheel on one target, each only when it is needed."""

    def __init__(self, locker: Locker, wheel: Wheel, target: Target, tested: Sequence[str] = ()) -> None:
        """`tested` are the extras of this run. They are searched first, since their metadata is fetched anyway."""
        self.unresolved: list[str] = []
        """The extras that were looked into and cannot be installed."""
        self._locker = locker
        self._wheel = wheel
        self._target = target
        self._tested = tested
        self._contents: dict[str, VenvContents] = {}
        self._names: dict[str, set[str]] = {}

    def of(self, extra: str) -> VenvContents:
        """Return what the wheel installs with an extra. If that cannot be resolved, it is nothing."""
        if extra not in self._contents:
            try:
                files = self._list_files(extra)
            except Refusal as refusal:
                log.debug("cannot look into %s[%s]: %s", self._wheel.name, extra, refusal)
                self.unresolved.append(extra)
                files = {}
            self._contents[extra] = VenvContents(extra, files)
        return self._contents[extra]

    def search(self, besides: Collection[str] = ()) -> Iterator[VenvContents]:
        """Yield the contents of each extra for users, other than those in `besides`."""
        declared = self._wheel.extras
        smallest_first = sorted(filter(is_for_users, declared), key=lambda extra: (len(self._named_by(extra)), extra))
        for extra in dict.fromkeys([*self._tested, *smallest_first]):
            parts = split_extra(extra)
            if parts <= declared and not parts.issubset(besides):
                yield self.of(extra)

    def requiring(self, module: str, besides: Collection[str]) -> str:
        """Return the smallest extra that requires a package named like a module, by the wheel's metadata alone."""
        package = canonicalize_name(module)
        extras = [extra for extra in self._wheel.extras.difference(besides) if package in self._named_by(extra)]
        return min(extras, key=lambda extra: (not is_for_users(extra), len(self._named_by(extra)), extra), default="")

    def _named_by(self, extra: str) -> set[str]:
        if extra not in self._names:
            dependencies = active_dependencies(self._wheel.metadata.requires, self._target, [extra], NO_OVERRIDES)
            self._names[extra] = {dependency.name for dependency in dependencies if extra in dependency.marker_extras}
        return self._names[extra]

    def _list_files(self, extra: str) -> dict[str, list[str]]:
        lock = self._locker.lock(self._target, [wheel_line(self._wheel, extra)])
        pins = [pin for pin in lock.pins.values() if pin.name != self._wheel.name]
        return dict(zip([pin.name for pin in pins], parallel_map(self._files_of, pins), strict=True))

    def _files_of(self, pin: Pin) -> list[str]:
        file = file_to_install(pin, self._target)
        if not is_wheel(file.name):
            return []
        client = self._locker.client
        members = client.wheel_members(find_link(client, self._locker.policy.lock_set, pin, file))
        return [installed_path(pin.name, member) for member in members if not member.endswith("/")]
