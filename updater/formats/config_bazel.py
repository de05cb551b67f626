"""[tool.updater.bazel] and [tool.updater.archives]."""

from __future__ import annotations

from dataclasses import dataclass

from updater.formats.table import Table


@dataclass(frozen=True)
class BazelSettings:
    mode: str


def read_bazel(tool: Table) -> BazelSettings | None:
    if "bazel" not in tool:
        return None
    return BazelSettings(tool.table("bazel").choice("mode", ("bzlmod", "workspace"), "bzlmod"))
