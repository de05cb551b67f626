"""The flags of one run of `lock`."""

from __future__ import annotations

from dataclasses import dataclass

from updater.model.dependency import Dependency
from updater.model.target import Python


@dataclass(frozen=True)
class LockOptions:
    """The flags of one run of `lock`. Each field is named after its flag."""

    upgrade: bool = False
    packages: tuple[Dependency, ...] = ()
    """The arguments of `-P`. A specifier bounds the package for this run."""
    refresh: bool = False
    align: bool = False
    pre: bool = False
    pythons: tuple[Python, ...] = ()
    sets: tuple[str, ...] = ()
    engine: str | None = None
    offline: bool = False
    accept_changed: tuple[str, ...] = ()

    def upgrades(self, name: str) -> bool:
        """Return whether `--upgrade` or `-P` asks for the newest version of a package."""
        return self.upgrade or any(package.name == name for package in self.packages)

    def refreshes(self, name: str) -> bool:
        """Return whether a package must be read from its index, even if the lock has a record of it."""
        return self.refresh or name in self.accept_changed or self.upgrades(name)

    @property
    def resolves_current_locks(self) -> bool:
        """Whether to resolve even the locks that `check` accepts."""
        return bool(self.upgrade or self.packages or self.refresh or self.align or self.accept_changed)
