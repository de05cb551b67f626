"""The flags of one run of `init`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from updater.model.target import Python


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    """What the user says outright. It wins over everything that the project's files say."""

    inputs: Sequence[str] = ()
    output: str | None = None
    pythons: Sequence[Python] = ()
    platforms: Sequence[str] = ()
    offline: bool = False
    prune: bool = False
    apply: bool = False
