"""Bringing a venv in line with a lock."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from updater.commands.venv.folder import Origin, VenvFolder
from updater.commands.venv.overlap import overlap_findings, shared_files
from updater.commands.venv.removal import SAVED_FOLDER, Remover
from updater.commands.venv.selection import choose_python, choose_target, is_match, not_installed
from updater.commands.venv.wheel_files import PlannedWheel, plan_wheel
from updater.index.downloads import file_to_install
from updater.lockfile.workspace import Workspace
from updater.model.builds import violated_constraint
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.model.finding import Finding, has_errors
from updater.model.lock import Pin, moved_tool
from updater.model.members import PROJECT_FILES, Member
from updater.model.release import is_wheel, wheels_for
from updater.model.target import Platform, Python, Target, TargetId
from updater.model.wording import abbreviate
from updater.project.policy import Policy
from updater.system.digests import file_sha256
from updater.system.installer import create_venv
from updater.system.interpreters import current_platform, find_interpreter
from updater.system.threads import parallel_map

if TYPE_CHECKING:
    from updater.sdist.wheels import VerifiedWheel

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class VenvOptions:
    """What a user asks of `updater venv`."""

    folder: Path
    set_name: str
    python: Python | None = None
    offline: bool = False


@dataclass(frozen=True, kw_only=True)
class VenvResult:
    """What the venv is now, and what was done to it."""

    interpreter: Path
    target_id: TargetId
    lock_path: str
    packages: dict[str, str]
    members: dict[str, str]
    """The folder of each of `packages` that is installed as editable."""
    created: bool
    installed: dict[str, str]
    removed: dict[str, str]
    """The version that each had. A package that was replaced is in `installed` too."""
    findings: list[Finding]


def sync_venv(workspace: Workspace, options: VenvOptions) -> VenvResult:
    """Make or update a venv, so that it has the packages of one lock and no others.

    Every file is fetched and verified before the venv is touched. A venv that is current needs no network.
    """
    config = workspace.config
    venv = VenvFolder(options.folder)
    if config.root.is_relative_to(venv.path):
        raise UsageError(f"{options.folder} contains the project", fix="name a folder of its own, such as .venv")
    host = current_platform()
    if host is None:
        raise EnvironmentFailure("this host is none of the platforms that can be locked")

    existing_python = venv.python()
    python = choose_python(config, options.set_name, options.python, existing_python)
    spec, target = choose_target(config, options.set_name, python, host)
    pins = workspace.verified_locks([spec])[spec].pins_for(target)
    policy = workspace.policies[spec.set_name]
    members = {
        name: member for name, member in workspace.needed_members(spec.set_name, target).items() if member.is_package
    }
    update = _Update(config.root, venv, policy, pins, members, _install_target(target, host, pins, policy))

    versions_before = {package.name: package.version for package in venv.packages()}
    reason = venv.reason_to_recreate() if is_match(existing_python, python) else f"it has no Python {python}"
    needs_new_venv = reason is not None
    if needs_new_venv:
        log.debug("%s will be made anew: %s", venv.path, reason)
    intact = set() if needs_new_venv else update.intact_packages()
    findings: list[Finding] = []
    if needs_new_venv or intact != pins.keys() | members.keys() or intact != versions_before.keys():
        if Path(sys.prefix).resolve() == venv.path:
            raise UsageError(f"updater itself runs from {options.folder}", fix="name another folder")
        interpreter = find_interpreter(python) if needs_new_venv else venv.interpreter
        if interpreter is None:
            raise not_installed(python)
        intact, findings = update.run(interpreter, intact, create=needs_new_venv, offline=options.offline)

    versions = {name: str(pin.version) for name, pin in pins.items()}
    versions |= {package.name: package.version for package in venv.packages() if package.name in members}
    return VenvResult(
        interpreter=venv.interpreter,
        target_id=spec.header.target_id(target),
        lock_path=spec.path,
        packages=versions,
        members={name: member.folder for name, member in members.items()},
        created=needs_new_venv,
        installed={name: version for name, version in versions.items() if name not in intact},
        removed={name: version for name, version in versions_before.items() if name not in intact},
        findings=findings,
    )


def _install_target(target: Target, host: Platform, pins: Mapping[str, Pin], policy: Policy) -> Target:
    """The target by which files are chosen: the lock's own, unless the host is older than the lock assumes."""
    if host.min_version >= target.platform.min_version:
        return target
    older = Target(target.python, Platform(target.platform.name, host.min_version))
    unfit = [str(pin) for pin in pins.values() if wheels_for(target, pin.files) and not wheels_for(older, pin.files)]
    if unfit:
        major, minor = host.min_version
        raise Refusal(
            f"this host is {host.description}, which is too old for the locked wheels of {', '.join(unfit)}",
            path=policy.lock_set.config_name,
            fix=f'set {host.runtime} = "{major}.{minor}", then: updater lock',
        )
    return older


class _Update:
    """The steps that change a venv."""

    def __init__(
        self,
        root: Path,
        venv: VenvFolder,
        policy: Policy,
        pins: Mapping[str, Pin],
        members: Mapping[str, Member],
        target: Target,
    ) -> None:
        self._root = root
        self._venv = venv
        self._policy = policy
        self._pins = pins
        self._members = members
        self._target = target
        self._sources = {name: self._source_of(name) for name in (*pins, *members)}
        self._installed = venv.packages()
        self._unchanged = venv.unchanged_packages()

    def _source_of(self, name: str) -> str:
        """An editable install follows a member's code, but not its metadata, its scripts or its place."""
        settings = self._policy.lock_set.build_settings(name).checksum
        if name in self._members:
            folder = self._root / self._members[name].folder
            files = [file_sha256(folder / file) for file in PROJECT_FILES if (folder / file).is_file()]
            return " ".join([str(folder), *files, settings])
        file = file_to_install(self._pins[name], self._target)
        return file.sha256 if is_wheel(file.name) else f"{file.sha256} {settings}"

    def _is_current(self, name: str, origin: Origin) -> bool:
        if self._sources.get(name) != origin.source or moved_tool(origin.tools, self._pins, self._target):
            return False
        constraints = self._policy.lock_set.build_constraint_dependencies
        return not violated_constraint(origin.tools, [line for line in constraints if line.applies_to(self._target)])

    def intact_packages(self) -> set[str]:
        """Return the packages that we installed from what is locked, and that are unchanged since."""
        intact = {package for package, origin in self._unchanged.items() if self._is_current(package.name, origin)}
        damaged = {package.name for package in self._installed if package not in intact}
        return {package.name for package in intact} - damaged

    def run(
        self, interpreter: Path, intact: set[str], *, create: bool, offline: bool
    ) -> tuple[set[str], list[Finding]]:
        """Replace all but the `intact` packages. Return those that stayed, and the warnings."""
        # A venv that is current should not pay for the resolver, which builds need.
        from updater.sdist.client import open_client
        from updater.sdist.wheels import Environment, WheelFetcher

        venv = self._venv
        self._require_records()
        origins = {package.name: origin for package, origin in self._unchanged.items() if package.name in intact}
        with (
            tempfile.TemporaryDirectory(prefix="updater-venv-", ignore_cleanup_errors=True) as scratch_name,
            open_client(self._root, offline=offline) as client,
        ):
            scratch = Path(scratch_name)
            fetcher = WheelFetcher(client, self._policy, scratch)
            environment = Environment(self._target, interpreter, self._pins)

            def fetch(names: list[str]) -> list[VerifiedWheel]:
                wheels = fetcher.wheels([self._pins[name] for name in names if name in self._pins], environment)
                members = [self._members[name] for name in names if name in self._members]
                wheels += [fetcher.member_wheel(member, environment, "editable") for member in members]
                origins.update((wheel.pin.name, Origin(self._sources[wheel.pin.name], wheel.tools)) for wheel in wheels)
                return wheels

            wheels = self._plan(intact, fetch)
            intact = self._sources.keys() - {wheel.name for wheel in wheels}
            leaving = [package for package in self._installed if package.name not in intact]

            remover = Remover(venv)
            findings = list(overlap_findings(wheels, self._policy.lock_set.accept))
            if has_errors(findings):
                raise Refusal.from_findings(findings, "Nothing was changed.")
            self._refuse_files_in_the_way(remover.files_in_the_way(wheels, leaving))

            for package in leaving:
                log.info("removing %s", package.name)
                remover.uninstall(package, is_unchanged=package in self._unchanged)
            if create:
                venv.mark_as_venv(interpreter)
                remover.remove_interpreter()
                create_venv(scratch, interpreter, venv.path)
                venv.write_receipt({}, is_new=True)
            _install(wheels)

        venv.write_receipt(origins)
        if remover.saved:
            summary = f"{abbreviate(remover.saved)} may have been edited, and moved to {venv.path / SAVED_FOLDER}"
            findings.append(Finding(code=Code.SAVED_FILE, summary=summary, severity="note"))
        return intact, findings

    def _plan(self, intact: Collection[str], fetch: Callable[[list[str]], list[VerifiedWheel]]) -> list[PlannedWheel]:
        """The wheels to install, by name. A package that shares a file with one that changes is installed again."""
        staying = {package.name: set(package.files()) for package in self._installed if package.name in intact}
        changing = {file for package in self._installed if package.name not in staying for file in package.files()}
        wheels: dict[str, PlannedWheel] = {}
        while True:
            staying = {name: files for name, files in staying.items() if changing.isdisjoint(files)}
            names = [name for name in self._sources if name not in staying and name not in wheels]
            if not names:
                return [wheels[name] for name in sorted(wheels)]
            for verified in fetch(names):
                name = verified.pin.name
                wheels[name] = plan_wheel(name, verified.path, self._venv.path, self._target.python)
                changing.update(wheels[name].files)

    def _require_records(self) -> None:
        """Without a RECORD, a package's files cannot be told from the user's. Its own wheel tells them too."""
        for package in self._installed:
            pin = self._pins.get(package.name)
            is_locked = pin and package.info.suffix == ".dist-info" and package.version == str(pin.version)
            if not package.hashes() and not is_locked:
                message = f"{package.info} has no RECORD, so the files of {package.name} are not known"
                raise UsageError(message, fix="delete that package by hand, or name a new folder")

    def _refuse_files_in_the_way(self, files: Iterable[Path]) -> None:
        paths = sorted({os.path.relpath(file, self._venv.path) for file in files})
        if paths:
            finding = Finding(
                code=Code.FOREIGN_FILE,
                summary=f"a package would overwrite {abbreviate(paths)} in {self._venv.path}, which no package wrote",
                fix="move that out of the way, or name another folder",
            )
            raise UsageError.from_findings([finding], "Nothing was changed.")


def _install(wheels: Sequence[PlannedWheel]) -> None:
    """Wheels that share a file are installed in their order, so that the same one always wins."""
    log.info("installing %d wheels", len(wheels))
    sharing = {wheel.name for writers in shared_files(wheels).values() for wheel in writers}
    parallel_map(PlannedWheel.install, [wheel for wheel in wheels if wheel.name not in sharing])
    for wheel in wheels:
        if wheel.name in sharing:
            wheel.install()
