"""All that the input files of one set ask for."""

from __future__ import annotations

from dataclasses import dataclass, field

from updater.model.dependency import InputLine
from updater.model.target import Target

ALL = ":all:"


@dataclass
class Inputs:
    lines: list[InputLine] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    """Every file that was read, includes too."""
    folders: list[str] = field(default_factory=list)
    """`--find-links` folders, relative to the workspace root."""
    no_index: bool = False
    prefer_binary: bool = False
    # Each of these holds package names or ALL.
    pre: set[str] = field(default_factory=set)
    only_final: set[str] = field(default_factory=set)
    only_binary: set[str] = field(default_factory=set)
    no_binary: set[str] = field(default_factory=set)

    def on(self, target: Target) -> list[InputLine]:
        """The lines whose markers hold, sorted: their order would change an engine's answer."""
        lines = [line for line in self.lines if line.dependency.applies(target)]
        return sorted(lines, key=lambda line: (line.dependency.name, str(line.dependency), line.path, line.line))

    def source_only(self, name: str) -> bool:
        return _wins(name, self.no_binary, self.only_binary)

    def wheels_only(self, name: str) -> bool:
        return _wins(name, self.only_binary, self.no_binary)

    def takes_prereleases(self, name: str) -> bool:
        return _wins(name, self.pre, self.only_final)

    def refuses_prereleases(self, name: str) -> bool:
        return _wins(name, self.only_final, self.pre)


def _wins(name: str, option: set[str], opposite: set[str]) -> bool:
    """As in pip, a name outranks the opposite option's `:all:`."""
    return name in option or (ALL in option and name not in opposite)
