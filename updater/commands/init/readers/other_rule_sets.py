"""The locks that a rule set other than rules_python parses. It may need lines that `lock` does not write."""

from __future__ import annotations

from updater.commands.init.readers.bazel_calls import HUB_CALLS, BazelCalls, possible_locks
from updater.commands.init.readers.requirement_locks import looks_like_a_lock
from updater.commands.init.readers.tree import Tree
from updater.starlark.calls import Call

# These read only the pins of a lock, or hand it to rules_python.
_READING_ONLY_PINS = "rules_python", "rules_mypy", "rules_ml_toolchain", "org_tensorflow", "tsl", "xla"


def read_foreign_locks(tree: Tree, bazel: BazelCalls) -> dict[str, Call]:
    """Return each such lock by its path, with the first call that reads it."""
    readers: dict[str, Call] = {}
    for call in *bazel.calls, *bazel.unused_calls:
        if not rule_set_of(call) or rule_set_of(call) in _READING_ONLY_PINS or call.name in HUB_CALLS:
            continue
        for label in possible_locks(call):
            path = bazel.path_of(label, call)
            if path and (path in tree.project_locks or looks_like_a_lock(tree, path)):
                readers.setdefault(path, call)
    return readers


def rule_set_of(call: Call) -> str:
    """Return the repository that defines a call's function, or nothing for the project's own and for Bazel's."""
    return call.origin.lstrip("@").partition("//")[0]
