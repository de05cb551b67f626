"""The flags that the resolver obeys."""

from __future__ import annotations

from updater.model.dependency import Dependency
from updater.model.values import dataclass


@dataclass(frozen=True, kw_only=True)
class ResolveOptions:
    """Each field is named after its flag of `lock`."""

    upgrade: bool = False
    packages: tuple[Dependency, ...] = ()
    """The arguments of `-P`. A specifier bounds the package for this run."""
    refresh: bool = False
    pre: bool = False
    engine: str | None = None
    offline: bool = False
    accept_changed: tuple[str, ...] = ()

    @property
    def package_names(self) -> list[str]:
        """The packages of `-P`."""
        return [package.name for package in self.packages]

    def upgrades(self, name: str) -> bool:
        """Return whether `--upgrade` or `-P` asks for the newest version of a package."""
        return self.upgrade or any(package.name == name for package in self.packages)

    def refreshes(self, name: str) -> bool:
        """Return whether a package must be read from its index, even if the lock has a record of it."""
        return self.refresh or name in self.accept_changed or self.upgrades(name)
