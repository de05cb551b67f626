"""Keeping the Bazel files and the archive lock in step with the configuration and the locks."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from updater.formats.config import Config, LockSpec
from updater.model.finding import Finding
from updater.model.lock import Lock


def blockers(config: Config) -> list[Finding]:
    return []


def drift(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    return []


def plan(
    config: Config, locks: Mapping[LockSpec, Lock], *, offline: bool, refresh: bool, accept_changed: Collection[str]
) -> tuple[dict[str, bytes | None], list[Finding]]:
    return {}, []
