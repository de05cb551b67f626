"""Turning a lock into verified wheels on disk, from an index or from a wheelhouse."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from updater.index.downloads import file_to_install
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File
from updater.model.target import Target
from updater.model.wording import abbreviate
from updater.sdist.wheels import Environment, WheelFetcher
from updater.wheeltest.locker import Locker, VenvLock
from updater.wheeltest.wheel import Wheel


class VenvFetcher:
    """Adds the checks of a wheelhouse to `WheelFetcher`, and opens each wheel once in a run."""

    def __init__(self, locker: Locker, scratch: Path) -> None:
        self._locker = locker
        self._opened = {wheel.path: wheel for wheel in locker.wheels}
        self._fetcher = WheelFetcher(locker.client, locker.policy, scratch, lock_tools=self._lock_build_tools)

    def wheels(self, lock: VenvLock, interpreter: Path) -> dict[Wheel, str]:
        """Return a wheel for each pin, with its sha256. Source archives are built. Raises Refusal."""
        self._verify_wheelhouse_files(lock.pins.values(), lock.target)
        verified = self._fetcher.wheels(lock.pins.values(), Environment(lock.target, interpreter, lock.pins))
        return {self._open(wheel.path): wheel.sha256 for wheel in verified}

    def fetch(self, pin: Pin, file: File) -> Wheel:
        """Return one verified wheel."""
        return self._open(self._fetcher.fetch(pin, file))

    def _open(self, path: Path) -> Wheel:
        return self._opened.setdefault(path, Wheel.at(path))

    def _lock_build_tools(
        self, target: Target, lines: Sequence[InputLine], runtime: Mapping[str, Pin]
    ) -> tuple[Pin, ...]:
        pins = self._locker.lock_build_tools(target, lines, runtime)
        self._verify_wheelhouse_files(pins, target)
        return pins

    def _verify_wheelhouse_files(self, pins: Iterable[Pin], target: Target) -> None:
        wheelhouse = self._locker.wheelhouse
        if not wheelhouse:
            return
        unverified = []
        for pin in pins:
            if wheelhouse.contains(pin) and not self._locker.is_under_test(pin):
                file = file_to_install(pin, target)
                wheelhouse.verify(pin, file)
                if not wheelhouse.recorded_hashes(file.name):
                    unverified.append(pin.name)

        accepted = self._locker.policy.lock_set.accept
        names = [name for name in unverified if not accepted.covers(Code.UNVERIFIED, name)]
        if names:
            summary = f"no lock has a hash for the wheelhouse's copy of {abbreviate(names)}"
            fix = f"updater wheelhouse DIR --wheel WHEEL\n{accepted.advice(Code.UNVERIFIED, names)}"
            raise Refusal.from_findings([Finding(code=Code.UNVERIFIED, summary=summary, fix=fix)])
