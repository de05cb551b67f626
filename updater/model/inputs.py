"""The requirements and options in the input files of one set."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field

from updater.model.dependency import InputLine
from updater.model.target import Target, TargetScope
from updater.model.values import dataclass

ALL = ":all:"
"""pip's word for every package, in options such as `--only-binary`."""


@dataclass(frozen=True, kw_only=True)
class BaseLock:
    """Another set's lock, named as an input or as constraints. Its pins stand in for its lines."""

    path: str
    set_name: str
    set_input: str
    """The first input of that set."""
    constraint: bool
    scope: TargetScope
    named_in: str
    """The file that names it."""
    line: int | None


@dataclass
class Inputs:
    """Everything that a set's input and constraints files say."""

    lines: list[InputLine] = field(default_factory=list)
    base_locks: list[BaseLock] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    """Every file that was read, including those named by `-r` and `-c`."""
    folders: list[str] = field(default_factory=list)
    """The `--find-links` folders, relative to the workspace root."""
    no_index: bool = False
    prefer_binary: bool = False
    # pip's options of these names. Each contains package names or ALL.
    pre: set[str] = field(default_factory=set)
    only_final: set[str] = field(default_factory=set)
    only_binary: set[str] = field(default_factory=set)
    no_binary: set[str] = field(default_factory=set)

    def source_only(self, name: str) -> bool:
        """Return whether `--no-binary` applies to a package."""
        return _option_applies(name, self.no_binary, self.only_binary)

    def wheels_only(self, name: str) -> bool:
        """Return whether `--only-binary` applies to a package."""
        return _option_applies(name, self.only_binary, self.no_binary)

    def takes_prereleases(self, name: str) -> bool:
        """Return whether `--pre` or `--all-releases` applies to a package."""
        return _option_applies(name, self.pre, self.only_final)

    def refuses_prereleases(self, name: str) -> bool:
        """Return whether `--only-final` applies to a package."""
        return _option_applies(name, self.only_final, self.pre)


def applicable_lines(lines: Iterable[InputLine], target: Target) -> list[InputLine]:
    """Return the lines that count on a target. They are sorted, since their order would change the solver's answer."""
    applicable = [line for line in lines if line.applies_to(target)]
    return sorted(applicable, key=lambda line: (line.dependency.name, str(line.dependency), line.path, line.line))


def _option_applies(name: str, option: set[str], opposite: set[str]) -> bool:
    """As in pip, a package's name in one option wins over `:all:` in the opposite one."""
    return name in option or (ALL in option and name not in opposite)
