"""Everything on disk that a command starts from: configuration, inputs and locks."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Collection, Mapping
from dataclasses import field, replace

from updater.lockfile.format import read_lock
from updater.lockfile.layers import layer_sets, refuse_overwriting_inputs
from updater.lockfile.links import refuse_linked_locks
from updater.lockfile.local_files import local_path
from updater.lockfile.members import member_requirements
from updater.lockfile.old_locks import OldLocks, find_old_locks
from updater.lockfile.verify import locked_graph, verify_lock
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import Lock
from updater.model.members import Member
from updater.model.target import Python, Target
from updater.model.values import dataclass
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.project.policy import Policy, read_policy
from updater.system.digests import file_sha256
from updater.system.paths import is_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """A configuration with its inputs and locks, as they were when the command started."""

    config: Config
    policies: dict[str, Policy]
    """By the name of the set."""
    locks: dict[LockSpec, Lock]
    """Those of the configuration's locks that exist."""
    old: OldLocks
    _digests: dict[str, str] = field(default_factory=dict)

    @property
    def leftover_locks(self) -> list[Lock]:
        """Locks that we wrote and that the configuration no longer asks for. `lock` deletes them."""
        return self.old.leftover

    @property
    def old_locks(self) -> list[Lock]:
        """The locks of an earlier configuration, whose pins carry over."""
        return [*self.old.leftover, *self.old.kept]

    @property
    def findings(self) -> list[Finding]:
        """The findings about the configuration and the inputs, which `check` and `lock` both report."""
        findings = [*self.config.warnings, *self.old.findings]
        for policy in self.policies.values():
            findings += policy.findings
        return merge_findings(findings)

    def with_locks(self, locks: Mapping[LockSpec, Lock]) -> Workspace:
        """Return the workspace as it would be with these locks saved. The sets that build on them see them too."""
        all_locks = {**self.locks, **locks}
        by_path = {spec.path: lock for spec, lock in all_locks.items()}
        with_git = [lock for lock in by_path.values() if lock.git_pins]
        locks_by_set: dict[str, list[Lock]] = {}
        for spec, lock in all_locks.items():
            locks_by_set.setdefault(spec.set_name, []).append(lock)
        policies = {}
        for name, policy in self.policies.items():
            paths = [base.path for base in policy.inputs.base_locks if base.path in by_path]
            own_locks = locks_by_set.get(name, [])
            policies[name] = replace(
                policy,
                base_locks={path: by_path[path] for path in paths},
                git_pins=tuple(pin for lock in (*own_locks, *with_git) for pin in lock.git_pins),
                foreign_commits={package: url for lock in own_locks for package, url in lock.foreign_commits.items()},
            )
        return replace(self, policies=policies, locks=all_locks)

    def digests(self, lock: Lock | None) -> dict[str, str]:
        """Return the sha256 of the local files that a lock pins, by path. Each file is hashed once in a run."""
        if lock is None:
            return self._digests
        pins = (*lock.pins, *lock.as_source.pins)
        paths = [local_path(pin, file) for pin in pins if pin.source.folder for file in pin.files]
        for path in paths:
            if path not in self._digests and is_file(self.config.root / path):
                self._digests[path] = file_sha256(self.config.root / path)
        return self._digests

    def expect_file(self, path: str, content: bytes) -> None:
        """From now on, verify locks as if this file had been saved."""
        self._digests[path] = hashlib.sha256(content).hexdigest()

    def needed_members(self, set_name: str, target: Target) -> dict[str, Member]:
        """Return the members that a set has on a target, with those of the sets whose locks it includes."""
        policy = self.policies[set_name]
        members: dict[str, Member] = {}
        for base in policy.inputs.base_locks:
            if not base.constraint and base.scope.includes(target):
                members |= self.needed_members(base.set_name, target)
        for spec, lock in self.locks.items():
            if policy.members and spec.set_name == set_name and target in spec.targets:
                needed = member_requirements(policy, locked_graph(lock, target, policy))
                members |= {name: policy.members[name] for name in needed}
        return members

    def verify_lock(self, spec: LockSpec, lock: Lock | None) -> list[Finding]:
        """Return the drift of a lock from this workspace. The lock need not have been saved."""
        findings = verify_lock(spec, lock, self.policies[spec.set_name], self.digests(lock))
        log.debug("verified %s: %d findings", spec.path, len(findings))
        return findings

    def verified_locks(self, specs: Collection[LockSpec]) -> dict[LockSpec, Lock]:
        """Return these locks, for a command that builds on them. Raises Refusal if any has drifted."""
        findings: list[Finding] = []
        for spec in specs:
            findings += self.policies[spec.set_name].findings
            findings += self.verify_lock(spec, self.locks.get(spec))
        errors = [finding for finding in merge_findings(findings) if finding.severity == "error"]
        if errors:
            raise Refusal.from_findings(errors, "The locks must be current first.")
        return {spec: self.locks[spec] for spec in specs}


def load_workspace(config: Config, drafts: Mapping[str, str] | None = None) -> Workspace:
    """Read the inputs and locks of every set. `drafts` are the texts of edited, unsaved inputs, by path."""
    if drafts:
        # The Bazel files are made from the configuration, and read the inputs again.
        config = replace(config, drafts=dict(drafts))
    policies = {}
    errors = []
    for name, lock_set in config.sets.items():
        try:
            policies[name] = read_policy(config, lock_set)
        except UsageError as error:
            errors += error.findings
    if errors:
        raise UsageError.from_findings(merge_findings(errors))

    policies = _sharing_members(policies)
    layer_sets(policies)  # Every command reports a cycle, not only `lock`.

    by_path = {path: read_lock(config.root, path) for path in dict.fromkeys(spec.path for spec in config.locks)}
    locks = {spec: lock for spec in config.locks if (lock := by_path[spec.path])}
    input_paths = {path for policy in policies.values() for path in policy.inputs.paths} - by_path.keys()
    refuse_linked_locks(config, input_paths, locks)
    workspace = Workspace(config, policies, locks={}, old=find_old_locks(config, input_paths, locks))
    workspace = workspace.with_locks(locks)
    for policy in workspace.policies.values():
        refuse_overwriting_inputs(policy)
    return workspace


def _sharing_members(policies: dict[str, Policy]) -> dict[str, Policy]:
    """No set takes another set's member from an index. Its own inputs may still name a file of it."""
    members = {name: member for policy in policies.values() for name, member in policy.members.items()}
    shared = {}
    for set_name, policy in policies.items():
        named = {line.dependency.name for line in policy.inputs.lines if line.dependency.url or line.local_path}
        others = {name: member for name, member in members.items() if name not in named}
        known = {**others, **policy.members}
        shared[set_name] = replace(policy, members=known, overrides=replace(policy.overrides, members=known))
    return shared


def select_locks(config: Config, sets: Collection[str] = (), pythons: Collection[Python] = ()) -> list[LockSpec]:
    """Return the locks that `--set` and `--python` select, or all with neither. 3.12 selects 3.12.8 too."""
    lock_sets = [config.lock_set(name) for name in dict.fromkeys(sets)] or config.sets.values()
    specs = [spec for lock_set in lock_sets for spec in lock_set.locks]
    if not pythons:
        return specs
    configured = {spec.python.sort_key for spec in specs}
    for python in pythons:
        if python.sort_key not in configured:
            fix = f"updater python add {python}"
            raise UsageError(f"Python {python} is not configured", path=config.name, fix=fix)
    selected = {python.sort_key for python in pythons}
    return [spec for spec in specs if spec.python.sort_key in selected]
