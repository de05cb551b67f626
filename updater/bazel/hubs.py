"""The interface between the generated files and the hubs, the repositories that hold the locked packages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from updater.bazel.context import Context
from updater.bazel.syntax import Load, call, use_repo_rule


@dataclass(frozen=True)
class Statements:
    """Part of MODULE.bazel or of the body of a WORKSPACE step, and the symbols that it needs."""

    loads: Sequence[Load] = ()
    body: Sequence[str] = ()

    def __add__(self, other: Statements) -> Statements:
        return Statements([*self.loads, *other.loads], [*self.body, *other.body])


def declare_repository(context: Context, rule: Load, /, **attributes: object) -> Statements:
    """Return a call of one of our repository rules, with what makes the rule callable."""
    if not context.is_bzlmod:
        return Statements([rule], [call(rule.symbol, **attributes)])
    variable = context.variable(rule.symbol)
    return Statements([rule], [use_repo_rule(variable, rule.label, rule.symbol), call(variable, **attributes)])


class Hubs(Protocol):
    """One way to turn the locks into hubs. Toolchains, archives and targets are written for it."""

    def files(self) -> dict[str, str]:
        """Return the text of its own files in bazel/, by name."""

    def module_statements(self) -> Statements:
        """Return the statements for MODULE.bazel that declare every hub and make it visible."""

    def before_toolchains(self) -> Statements:
        """Return its part of the first WORKSPACE step, which cannot load from rules_python yet."""

    def declare_hubs(self) -> Statements:
        """Return the WORKSPACE step that follows the toolchains."""

    def declare_packages(self) -> Statements:
        """Return the last WORKSPACE step, which may load from the hubs."""
