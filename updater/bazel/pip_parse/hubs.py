"""The `Hubs` that pip.parse and pip_parse make."""

from __future__ import annotations

from dataclasses import dataclass

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.hubs import Statements
from updater.bazel.pip_parse import bzlmod, lock_copies
from updater.bazel.pip_parse.arguments import login_comment, parse_arguments
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Expression, Load, call, lines
from updater.bazel.toolchains import for_selected_python
from updater.model.target import Python
from updater.project.config.sets import LockSet


@dataclass(frozen=True)
class PipHubs:
    """Hands the locks to rules_python, which installs them with pip or with Bazel's downloader."""

    context: Context

    def files(self) -> dict[str, str]:
        """rules_python reads the locks themselves."""
        return {}

    def module_sections(self, module_name: str) -> list[str]:
        """Return a pip.parse for each Python of each set."""
        return bzlmod.module_sections(self.context, module_name)

    def before_toolchains(self) -> Statements:
        """Return the call that copies the locks, if any needs it."""
        copies = lock_copies.declare_copies(self.context)
        return Statements([Load(REPOSITORY_RULES_LABEL, lock_copies.RULE)], [copies]) if copies else Statements()

    def declare_hubs(self) -> Statements:
        """Return a pip_parse for each set, with its lock for the selected Python."""
        context = self.context
        selected = for_selected_python(context, self._hubs_for)
        loads = list(selected.loads)
        has_lock = [
            bool(context.locks_for(lock_set, python)) for lock_set in context.sets for python in context.pythons
        ]
        if any(has_lock):
            loads.append(Load("@rules_python//python:pip.bzl", "pip_parse"))
            if not context.release.since(rules_python.HOST_INTERPRETER):
                loads.append(Load("@python//:defs.bzl", "interpreter"))
        if not all(has_lock):
            loads.append(Load(REPOSITORY_RULES_LABEL, "hub_without_lock"))
        return Statements(loads, [lines(login_comment(context), *selected.body)])

    def declare_packages(self) -> Statements:
        """Return a call of each hub's `install_deps`."""
        names = [self.context.hub_name(lock_set) for lock_set in self.context.sets]
        loads = [Load(f"@{name}//:requirements.bzl", "install_deps", alias=f"install_{name}") for name in names]
        return Statements(loads, [lines(*(f"{load.alias}()" for load in loads))])

    def _hubs_for(self, python: Python) -> str:
        return lines(*(self._hub(lock_set, python) for lock_set in self.context.sets))

    def _hub(self, lock_set: LockSet, python: Python) -> str:
        context = self.context
        name = context.hub_name(lock_set)
        python_locks = context.locks_for(lock_set, python)
        if python_locks is None:
            reason = f"The set {lock_set.name} has no lock for Python {python}."
            return call("hub_without_lock", name=name, reason=reason)
        arguments = parse_arguments(context, python_locks, cycle_groups([python_locks]))
        if context.release.since(rules_python.HOST_INTERPRETER):
            arguments["python_interpreter_target"] = "@python_host//:python"
        else:
            arguments["python_interpreter_target"] = Expression("interpreter")
        if not context.release.since(rules_python.HUB_ALIASES):
            arguments["incompatible_generate_aliases"] = True
        return call("pip_parse", name=name, **arguments)
