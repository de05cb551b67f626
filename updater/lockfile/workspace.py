"""Everything on disk that a command starts from: configuration, inputs and locks."""

from __future__ import annotations

import logging
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from updater.lockfile.format import parse_lock, read_lock
from updater.lockfile.header import BANNER
from updater.lockfile.layers import layer_sets, refuse_overwriting_inputs
from updater.lockfile.verify import verify_lock
from updater.lockfile.verify_pin import local_path
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import Lock
from updater.model.target import Python
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.project.policy import Policy, read_policy
from updater.system.digests import file_sha256
from updater.system.text import decode

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """A configuration with its inputs and locks, as they were when the command started."""

    config: Config
    policies: dict[str, Policy]
    """By the name of the set."""
    locks: dict[LockSpec, Lock]
    """Those of the configuration's locks that exist."""
    leftover_locks: list[Lock]
    """Locks that we wrote and that the configuration no longer asks for."""
    _digests: dict[str, str] = field(default_factory=dict)

    @property
    def warnings(self) -> list[Finding]:
        """The warnings about the configuration and the inputs, which `check` and `lock` both report."""
        warnings = list(self.config.warnings)
        for policy in self.policies.values():
            warnings += policy.warnings
        return merge_findings(warnings)

    def with_locks(self, locks: Mapping[LockSpec, Lock]) -> Workspace:
        """Return the workspace as it would be with these locks saved. The sets that build on them see them too."""
        all_locks = {**self.locks, **locks}
        by_path = {spec.path: lock for spec, lock in all_locks.items()}
        policies = {}
        for name, policy in self.policies.items():
            paths = [base.path for base in policy.inputs.base_locks if base.path in by_path]
            policies[name] = replace(policy, base_locks={path: by_path[path] for path in paths})
        return replace(self, policies=policies, locks=all_locks)

    def digests(self, lock: Lock | None) -> dict[str, str]:
        """Return the sha256 of the local files that a lock pins, by path. Each file is hashed once in a run."""
        if lock is None:
            return self._digests
        paths = [local_path(pin, file) for pin in lock.pins if pin.source.folder for file in pin.files]
        for path in paths:
            if path not in self._digests and (self.config.root / path).is_file():
                self._digests[path] = file_sha256(self.config.root / path)
        return self._digests

    def verify_lock(self, spec: LockSpec, lock: Lock | None) -> list[Finding]:
        """Return the drift of a lock from this workspace. The lock need not have been saved."""
        findings = verify_lock(spec, lock, self.policies[spec.set_name], self.digests(lock))
        log.debug("verified %s: %d findings", spec.path, len(findings))
        return findings

    def verified_locks(self, specs: Collection[LockSpec]) -> dict[LockSpec, Lock]:
        """Return these locks, for a command that builds on them. Raises Refusal if any has drifted."""
        findings = []
        for spec in specs:
            findings += self.verify_lock(spec, self.locks.get(spec))
        errors = [finding for finding in merge_findings(findings) if finding.severity == "error"]
        if errors:
            raise Refusal.from_findings(errors, "The locks must be current first.")
        return {spec: self.locks[spec] for spec in specs}


def load_workspace(config: Config, drafts: Mapping[str, str] | None = None) -> Workspace:
    """Read the inputs and locks of every set. `drafts` are the texts of edited, unsaved inputs, by path."""
    policies = {}
    errors = []
    for name, lock_set in config.sets.items():
        try:
            policies[name] = read_policy(config, lock_set, drafts)
        except UsageError as error:
            errors += error.findings
    if errors:
        raise UsageError.from_findings(merge_findings(errors))

    layer_sets(policies)  # Every command reports a cycle, not only `lock`.

    by_path = {path: read_lock(config.root, path) for path in dict.fromkeys(spec.path for spec in config.locks)}
    locks = {spec: lock for spec in config.locks if (lock := by_path[spec.path])}
    workspace = Workspace(config, policies, locks={}, leftover_locks=list(_leftover_locks(config, policies)))
    workspace = workspace.with_locks(locks)
    for policy in workspace.policies.values():
        refuse_overwriting_inputs(policy)
    return workspace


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


def unconfigured_files(config: Config) -> Iterator[str]:
    """Yield the files that are named like the locks of a configured set, and are not among them."""
    seen = {spec.path for spec in config.locks}
    for lock_set in config.sets.values():
        pattern = re.escape(lock_set.output)
        pattern = pattern.replace(r"\{python\}", r"3_\d+(_?[a-z]+)?").replace(r"\{platform\}", r"\w+")
        escaped_output = re.sub(r"[*?\[]", r"[\g<0>]", lock_set.output)
        glob = re.sub(r"(\{python\}|\{platform\})+", "*", escaped_output)
        for file in sorted(config.root.glob(glob)):
            path = file.relative_to(config.root).as_posix()
            if path not in seen and re.fullmatch(pattern, path) and file.is_file():
                seen.add(path)
                yield path


def _leftover_locks(config: Config, policies: dict[str, Policy]) -> Iterator[Lock]:
    """They are known by their header, so that a renamed output or a removed set leaves nothing behind."""
    paths = set(unconfigured_files(config))
    for folder in {"lockfiles", *(posixpath.dirname(spec.path) for spec in config.locks)}:
        paths.update(file.relative_to(config.root).as_posix() for file in (config.root / folder).glob("*.txt"))
    paths -= {spec.path for spec in config.locks}
    paths -= {line.path for policy in policies.values() for line in policy.inputs.lines}
    for path in sorted(paths):
        if not (config.root / path).is_file() or (config.root / path).is_symlink():
            continue
        with (config.root / path).open("rb") as file:
            start = file.read(200)
            if BANNER.encode() not in start:
                continue
            lock = parse_lock(decode(start + file.read(), path), path)
        if lock.header and lock.header.config == config.name:
            yield lock
