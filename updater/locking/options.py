"""The flags of one run of `lock`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from updater.model.lock import Pin
from updater.model.target import Python, TargetId
from updater.model.values import dataclass
from updater.resolver.options import ResolveOptions


@dataclass(frozen=True, kw_only=True)
class LockOptions(ResolveOptions):
    """The flags that the resolver obeys, and those that say which locks to resolve."""

    align: bool = False
    with_deps: bool = False
    pythons: tuple[Python, ...] = ()
    sets: tuple[str, ...] = ()
    new_builds: Mapping[tuple[TargetId, str], Pin | None] = field(default_factory=dict)
    """From `updater build`, by target and package: the pin of a wheel, or None to go back to the source archive."""

    @property
    def moves_pins(self) -> bool:
        """Whether pins may move in locks that `check` accepts."""
        return bool(self.upgrade or self.packages or self.align)

    @property
    def resolves_current_locks(self) -> bool:
        """Whether to resolve even the locks that `check` accepts."""
        return self.moves_pins or self.refresh or bool(self.accept_changed or self.new_builds)
