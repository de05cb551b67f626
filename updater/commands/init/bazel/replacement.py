"""What the generated Bazel files take the place of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from updater.commands.init.draft import Settings
from updater.commands.init.evidence import Evidence, Origin
from updater.starlark.calls import Call


class CannotReplace(Exception):
    """The generated files would not do all that a call does, so the call must stay."""

    def __init__(self, origin: Origin, reason: str) -> None:
        super().__init__(reason)
        self.origin = origin
        self.reason = reason


class LostLabels(NamedTuple):
    """Labels that stop working once some calls are replaced. The calls must stay if a file still has one."""

    pattern: str
    reason: str
    """The rest of a sentence that starts with the label."""


@dataclass
class Replacement:
    """Some settings, and the calls that must be deleted once the files that they generate are in use."""

    bazel: Settings = field(default_factory=dict)
    """[tool.updater.bazel]"""
    archive: Settings = field(default_factory=dict)
    """[tool.updater.archives.rules_python]"""
    set_keys: dict[str, Settings] = field(default_factory=dict)
    """`hub`, `pip-parse` and `dev-dependency`, by the name of the set."""
    calls: list[Call] = field(default_factory=list)
    repositories: set[str] = field(default_factory=set)
    """Those of the pip extension that `use_repo` must no longer name."""
    kept_hubs: dict[str, CannotReplace] = field(default_factory=dict)
    """Why each hub that is not generated stays, by its name."""
    lost_labels: list[LostLabels] = field(default_factory=list)
    module_lines: str = ""
    """What MODULE.bazel needs so that Bazel builds the tool."""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def has_hubs(self) -> bool:
        """Whether any hub is generated. If none is, only the targets that run the tool are."""
        return any(keys["hub"] for keys in self.set_keys.values()) or not self.set_keys
