"""A target's solution."""

from __future__ import annotations

from functools import cached_property

from updater.model.graph import Graph
from updater.model.lock import Pin
from updater.model.values import dataclass
from updater.resolver.merge import merge_pins
from updater.resolver.problem import ResolutionProblem


@dataclass(frozen=True)
class Solution:
    """The releases chosen for one target. Every file in it has its sha256, unless it is only a peer."""

    graph: Graph
    problem: ResolutionProblem
    """What it solves, for asking why a package does not have another version."""

    @cached_property
    def pins(self) -> dict[str, Pin]:
        """The pins, by name, as a lock for this target alone would have them."""
        pins = merge_pins([self.graph])
        return {pin.name: pin for pin in sorted(pins, key=lambda pin: pin.name)}
