"""The `Hubs` that pip.parse and pip_parse make."""

from __future__ import annotations

import re
from dataclasses import dataclass

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.hubs import Statements
from updater.bazel.pip_parse import bzlmod, lock_copies, packages
from updater.bazel.pip_parse.arguments import login_comment, parse_arguments
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.pip_parse.platforms import libc_settings
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Expression, Load, call, lines
from updater.bazel.toolchains import for_selected_python
from updater.model.target import Python


@dataclass(frozen=True)
class PipHubs:
    """Hands the locks to rules_python, which installs them with pip or with Bazel's downloader."""

    context: Context

    def files(self) -> dict[str, str]:
        """rules_python reads the locks themselves, and needs at most some conditions."""
        return libc_settings(self.context)

    def module_sections(self, module_name: str) -> list[str]:
        """Return a pip.parse for each Python of each set."""
        return bzlmod.module_sections(self.context, module_name)

    def before_toolchains(self) -> Statements:
        """Return the call that copies the locks, if any needs it."""
        copies = lock_copies.declare_copies(self.context)
        if not copies:
            return Statements()
        return Statements([Load(REPOSITORY_RULES_LABEL, lock_copies.RULE)], [copies])

    def declare_hubs(self) -> Statements:
        """Return a pip_parse for each set, with its lock for the selected Python."""
        context = self.context
        selected = for_selected_python(context, self._hubs_for)
        loads = list(selected.loads)
        has_lock = [bool(context.locks_for(name, python)) for name in context.hub_names for python in context.pythons]
        if any(has_lock):
            loads.append(Load("@rules_python//python:pip.bzl", "pip_parse"))
        if packages.annotated_packages(context):
            loads.append(Load("@rules_python//python:pip.bzl", "package_annotation"))
        if "python_interpreter_target = interpreter," in selected.body[0]:
            loads.append(Load("@python//:defs.bzl", "interpreter"))
        if not all(has_lock):
            loads.append(Load(REPOSITORY_RULES_LABEL, "hub_without_lock"))
        return Statements(loads, [lines(login_comment(context), *selected.body)])

    def declare_packages(self) -> Statements:
        """Return a call of each hub's `install_deps`."""
        names = self.context.hub_names
        loads = [Load(f"@{name}//:requirements.bzl", "install_deps", alias=_install_function(name)) for name in names]
        return Statements(loads, [lines(*(f"{load.alias}()" for load in loads))])

    def _hubs_for(self, python: Python) -> str:
        return lines(*(self._hub(name, python) for name in self.context.hub_names))

    def _hub(self, name: str, python: Python) -> str:
        context = self.context
        python_locks = context.locks_for(name, python)
        if python_locks is None:
            reason = f"The set {context.sets_of_hub(name)[0].name} has no lock for Python {python}."
            return call("hub_without_lock", name=name, reason=reason)
        arguments = parse_arguments(context, python_locks, cycle_groups(context, [python_locks]))
        if "python_interpreter" not in arguments:
            has_host_repository = context.release.since(rules_python.HOST_INTERPRETER)
            interpreter = "@python_host//:python" if has_host_repository else Expression("interpreter")
            arguments.setdefault("python_interpreter_target", interpreter)
        if not context.release.since(rules_python.HUB_ALIASES):
            arguments.setdefault("incompatible_generate_aliases", True)
        return call("pip_parse", name=name, **arguments)


def _install_function(hub_name: str) -> str:
    return "install_" + re.sub(r"\W", "_", hub_name)
