"""The Starlark rules that are copied into a workspace. They load nothing, so they work in every mode."""

from __future__ import annotations

from collections.abc import Collection
from importlib import resources

from updater.bazel.syntax import Load, document

TARGET_RULES_FILE = "updater_targets.bzl"
REPOSITORY_RULES_FILE = "updater_repositories.bzl"
REPOSITORY_RULES_LABEL = f"//bazel:{REPOSITORY_RULES_FILE}"

# Each is in the .bzl file of the same name. They are written in this order.
_REPOSITORY_RULES = (
    "select_python",
    "hub_without_lock",
    "lock_copies",
    "hub_by_abi",
    "updater_files",
)


def render_target_rules() -> str:
    """Return the rules behind the targets that run the tool."""
    return _read(TARGET_RULES_FILE)


def render_repository_rules(loads: Collection[Load]) -> str:
    """Return one file with the repository rules that are among `loads`, or nothing if none is."""
    used = [_rule_text(name) for name in _REPOSITORY_RULES if Load(REPOSITORY_RULES_LABEL, name) in loads]
    if not used:
        return ""
    return document('"""Repository rules that fit the locks to rules_python."""', *used)


def _read(filename: str) -> str:
    return resources.files(__name__).joinpath(filename).read_text(encoding="utf-8")


def _rule_text(name: str) -> str:
    """A rule's file without its docstring."""
    return _read(f"{name}.bzl").partition("\n\n")[2]
