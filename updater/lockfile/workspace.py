"""Everything on disk that a command starts from: configuration, inputs and locks."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from updater.lockfile.format import BANNER, parse_lock, read_lock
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


@dataclass(frozen=True)
class Workspace:
    config: Config
    policies: dict[str, Policy]
    """By set."""
    locks: dict[LockSpec, Lock]
    """Those of the configuration's locks that exist."""
    leftover_locks: list[Lock]
    """Locks that we wrote and that the configuration no longer asks for."""
    _digests: dict[str, str] = field(default_factory=dict)

    def digests(self, lock: Lock | None) -> dict[str, str]:
        """The sha256 of each workspace file that the lock pins, among others."""
        for pin in lock.pins if lock else ():
            for file in pin.files if pin.source.folder else ():
                if (path := local_path(pin, file)) not in self._digests and (self.config.root / path).is_file():
                    self._digests[path] = file_sha256(self.config.root / path)
        return self._digests

    def verify_lock(self, spec: LockSpec, lock: Lock | None) -> list[Finding]:
        return verify_lock(spec, lock, self.policies[spec.set_name], self.digests(lock))

    def verified_locks(self, specs: Collection[LockSpec]) -> dict[LockSpec, Lock]:
        """These locks, for a command that builds on them. Drift is refused."""
        findings = merge_findings(each for spec in specs for each in self.verify_lock(spec, self.locks.get(spec)))
        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise Refusal.from_findings(errors, "The locks must be current first.")
        return {spec: self.locks[spec] for spec in specs}


def load_workspace(config: Config, drafts: Mapping[str, str] | None = None) -> Workspace:
    """`drafts` are edits to inputs that have not been saved, by path."""
    rules, problems = {}, []
    for name, lock_set in config.sets.items():
        try:
            rules[name] = read_policy(config, lock_set, drafts)
        except UsageError as error:
            problems += error.findings
    if problems:
        raise UsageError.from_findings(merge_findings(problems))
    locks = {spec: lock for spec in config.locks if (lock := read_lock(config.root, spec.path))}
    return Workspace(config, rules, locks, list(_leftovers(config, rules)))


def select_locks(config: Config, sets: Collection[str] = (), pythons: Collection[Python] = ()) -> list[LockSpec]:
    """The locks that --set and --python pick. 3.12 picks 3.12.8 too."""
    chosen = [config.lock_set(name) for name in sets] or config.sets.values()
    specs = [spec for lock_set in chosen for spec in lock_set.locks]
    for python in pythons:
        if not any(python.sort_key == spec.python.sort_key for spec in specs):
            raise UsageError(f"Python {python} is not configured", path=config.name, fix=f"updater python add {python}")
    orders = {python.sort_key for python in pythons}
    return [spec for spec in dict.fromkeys(specs) if not orders or spec.python.sort_key in orders]


def unconfigured_files(config: Config) -> Iterator[str]:
    """Files that are named like a configured set's locks, and are not among them."""
    wanted = {spec.path for spec in config.locks}
    for lock_set in config.sets.values():
        pattern = (
            re.escape(lock_set.output).replace(r"\{python\}", r"3_\d+(_?[a-z]+)?").replace(r"\{platform\}", r"\w+")
        )
        glob = re.sub(r"\{python\}|\{platform\}", "*", re.sub(r"[*?\[]", r"[\g<0>]", lock_set.output))
        for file in sorted(config.root.glob(re.sub(r"\*+", "*", glob))):
            path = file.relative_to(config.root).as_posix()
            if path not in wanted and re.fullmatch(pattern, path) and file.is_file():
                wanted.add(path)
                yield path


def _leftovers(config: Config, rules: dict[str, Policy]) -> Iterator[Lock]:
    """Known by their header, so that a renamed output or a removed set leaves nothing behind."""
    folders = {"lockfiles", *(posixpath.dirname(spec.path) for spec in config.locks)}
    paths = {
        file.relative_to(config.root).as_posix() for folder in folders for file in (config.root / folder).glob("*.txt")
    }
    paths |= set(unconfigured_files(config))
    paths -= {spec.path for spec in config.locks} | {line.path for each in rules.values() for line in each.inputs.lines}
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
