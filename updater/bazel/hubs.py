"""The interface between the generated files and the hubs, the repositories that hold the locked packages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from updater.bazel.context import Context
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Load, use_repo_rule


@dataclass(frozen=True)
class Statements:
    """Part of MODULE.bazel or of the body of a WORKSPACE step, and the symbols that it needs."""

    loads: Sequence[Load] = ()
    body: Sequence[str] = ()

    def __add__(self, other: Statements) -> Statements:
        return Statements([*self.loads, *other.loads], [*self.body, *other.body])


def with_repository_rule(context: Context, rule: str, statement: str) -> Statements:
    """Return a call of one of our repository rules, with what makes the rule callable."""
    body = [use_repo_rule(REPOSITORY_RULES_LABEL, rule), statement] if context.is_bzlmod else [statement]
    return Statements([Load(REPOSITORY_RULES_LABEL, rule)], body)


class Hubs(Protocol):
    """One way to turn the locks into hubs. Toolchains, archives and targets are written for it."""

    def files(self) -> dict[str, str]:
        """Return the text of its own files in bazel/, by name."""

    def module_statements(self, module_name: str) -> Statements:
        """Return the statements for MODULE.bazel that declare every hub and make it visible."""

    def before_toolchains(self) -> Statements:
        """Return its part of the first WORKSPACE step, which cannot load from rules_python yet."""

    def declare_hubs(self) -> Statements:
        """Return the WORKSPACE step that follows the toolchains."""

    def declare_packages(self) -> Statements:
        """Return the last WORKSPACE step, which may load from the hubs."""
