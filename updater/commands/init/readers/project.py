"""Everything that a project's Bazel files state, in one place."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.commands.init.evidence import Evidence
from updater.commands.init.readers.bazel_calls import BazelCalls, read_bazel_calls
from updater.commands.init.readers.bazel_hubs import Hub, LockUse, read_hubs
from updater.commands.init.readers.bazel_python import (
    DefaultPython,
    RulesPython,
    Toolchain,
    read_default_python,
    read_rules_python,
    read_toolchains,
)
from updater.commands.init.readers.bazel_rules import CompileRule, LockWriter, compile_rules, read_lock_writers
from updater.commands.init.readers.other_rule_sets import read_foreign_locks
from updater.commands.init.readers.tree import Tree
from updater.starlark.calls import Call


@dataclass(frozen=True, kw_only=True)
class Project:
    """A project's files, and what its Bazel files say about Python. `bazel` is None if it has none."""

    tree: Tree
    evidence: Evidence
    bazel: BazelCalls | None = None
    rules_python: RulesPython | None = None
    toolchains: list[Toolchain] = field(default_factory=list)
    default_python: DefaultPython | None = None
    hubs: list[Hub] = field(default_factory=list)
    lock_writers: list[LockWriter] = field(default_factory=list)
    compile_rules: list[CompileRule] = field(default_factory=list)
    foreign_locks: dict[str, Call] = field(default_factory=dict)
    """The locks that another rule set parses, by path, each with the call that reads it."""
    other_mode_uses: list[LockUse] = field(default_factory=list)
    """In a project with both MODULE.bazel and a WORKSPACE, the uses of locks in the mode that is not followed."""

    @property
    def lock_uses(self) -> list[LockUse]:
        """Every use of a lock by a hub."""
        return [use for hub in self.hubs for use in hub.uses]


def read_project(root: Path, evidence: Evidence) -> Project:
    """List a project's files and run its Bazel files. What cannot be read goes into `evidence`."""
    tree = Tree(root, evidence)
    bazel = read_bazel_calls(tree, evidence)
    if bazel is None:
        return Project(tree=tree, evidence=evidence)
    toolchains = read_toolchains(bazel, evidence)
    other_mode = replace(bazel, calls=bazel.unused_calls)
    other_hubs = read_hubs(other_mode, read_toolchains(other_mode, Evidence()), Evidence())
    lock_writers = read_lock_writers(tree, bazel, evidence)
    return Project(
        tree=tree,
        evidence=evidence,
        other_mode_uses=[use for hub in other_hubs for use in hub.uses],
        bazel=bazel,
        rules_python=read_rules_python(bazel),
        toolchains=toolchains,
        default_python=read_default_python(bazel, toolchains),
        hubs=read_hubs(bazel, toolchains, evidence),
        lock_writers=lock_writers,
        compile_rules=compile_rules(tree, bazel, lock_writers),
        foreign_locks=read_foreign_locks(tree, bazel),
    )
