"""The `Hubs` that pip.parse and pip_parse make."""

from __future__ import annotations

import re
from dataclasses import dataclass

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.hubs import Statements, declare_repository
from updater.bazel.pip_parse import bzlmod, lock_copies, packages
from updater.bazel.pip_parse.arguments import login_comment, parse_arguments
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.pip_parse.platforms import libc_settings
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Expression, Load, call, lines
from updater.bazel.toolchains import for_selected_python
from updater.model.target import Python

_PIP_RULES = "@rules_python//python:pip.bzl"


@dataclass(frozen=True)
class PipHubs:
    """Hands the locks to rules_python, which installs them with pip or with Bazel's downloader."""

    context: Context

    def files(self) -> dict[str, str]:
        """rules_python reads the locks themselves, and needs at most some conditions."""
        return libc_settings(self.context)

    def module_statements(self) -> Statements:
        """Return a pip.parse for each Python of each set."""
        return bzlmod.module_statements(self.context)

    def before_toolchains(self) -> Statements:
        """Return the call that copies the locks, if any needs it."""
        return lock_copies.declare_copies(self.context)

    def declare_hubs(self) -> Statements:
        """Return a pip_parse for each set, with its lock for the selected Python."""
        context = self.context
        hubs = {python: self._hubs_for(python) for python in context.pythons}
        selected = for_selected_python(context, lambda python: lines(*hubs[python].body))
        loads = [*selected.loads, *(load for statements in hubs.values() for load in statements.loads)]
        if packages.annotated_packages(context):
            loads.append(Load(_PIP_RULES, "package_annotation"))
        return Statements(loads, [lines(login_comment(context), *selected.body)])

    def declare_packages(self) -> Statements:
        """Return a call of each hub's `install_deps`."""
        names = self.context.hub_names
        loads = [Load(f"@{name}//:requirements.bzl", "install_deps", alias=_install_function(name)) for name in names]
        return Statements(loads, [lines(*(f"{load.alias}()" for load in loads))])

    def _hubs_for(self, python: Python) -> Statements:
        return sum((self._hub(name, python) for name in self.context.hub_names), Statements())

    def _hub(self, name: str, python: Python) -> Statements:
        context = self.context
        python_locks = context.locks_for(name, python)
        if python_locks is None:
            reason = f"The set {context.sets_of_hub(name)[0].name} has no lock for Python {python}."
            return declare_repository(
                context, Load(REPOSITORY_RULES_LABEL, "hub_without_lock"), name=name, reason=reason
            )
        arguments = parse_arguments(context, python_locks, cycle_groups(context, [python_locks]))
        loads = [Load(_PIP_RULES, "pip_parse")]
        if "python_interpreter" not in arguments and "python_interpreter_target" not in arguments:
            if context.release.since(rules_python.HOST_INTERPRETER):
                arguments["python_interpreter_target"] = f"@{context.settings.toolchain_name}_host//:python"
            else:
                arguments["python_interpreter_target"] = Expression("interpreter")
                loads.append(Load(f"@{context.settings.toolchain_name}//:defs.bzl", "interpreter"))
        if not context.release.since(rules_python.HUB_ALIASES):
            arguments.setdefault("incompatible_generate_aliases", True)
        return Statements(loads, [call("pip_parse", name=name, **arguments)])


def _install_function(hub_name: str) -> str:
    return "install_" + re.sub(r"\W", "_", hub_name)
