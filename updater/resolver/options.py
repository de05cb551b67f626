"""What a user asks of one run of `lock`."""

from __future__ import annotations

from dataclasses import dataclass

from updater.model.dependency import Dependency
from updater.model.target import Python


@dataclass(frozen=True)
class LockOptions:
    upgrade: bool = False
    packages: tuple[Dependency, ...] = ()
    """-P. A specifier bounds the package for this run."""
    refresh: bool = False
    align: bool = False
    pre: bool = False
    pythons: tuple[Python, ...] = ()
    sets: tuple[str, ...] = ()
    engine: str | None = None
    offline: bool = False
    accept_changed: tuple[str, ...] = ()

    def upgrades(self, name: str) -> bool:
        return self.upgrade or any(package.name == name for package in self.packages)

    def rereads(self, name: str) -> bool:
        return self.refresh or name in self.accept_changed or self.upgrades(name)

    @property
    def reopens(self) -> bool:
        """Whether locks that pass the proof must be solved all the same."""
        return bool(self.upgrade or self.packages or self.refresh or self.align or self.accept_changed)
