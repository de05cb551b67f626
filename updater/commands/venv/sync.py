"""Bringing a venv in line with a lock."""

from __future__ import annotations

import logging
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from updater.commands.venv.folder import VenvFolder
from updater.commands.venv.selection import choose_python, choose_target, is_match, not_installed
from updater.index.downloads import file_to_install
from updater.lockfile.workspace import Workspace
from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import wheels_for
from updater.model.target import Platform, Python, Target, TargetId
from updater.project.policy import Policy
from updater.system.installer import create_venv, install_wheels, run_uv
from updater.system.interpreters import current_platform, find_interpreter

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
    packages: dict[str, Version]
    created: bool
    installed: dict[str, Version]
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
    update = _Update(venv, policy, pins, _install_target(target, host, pins, policy))

    versions_before = {package.name: package.version for package in venv.packages()}
    reason = venv.reason_to_recreate() if is_match(existing_python, python) else f"it has no Python {python}"
    needs_new_venv = reason is not None
    if needs_new_venv:
        log.debug("%s will be made anew: %s", venv.path, reason)
    intact = set() if needs_new_venv else venv.intact_packages(update.locked_hashes)
    findings: list[Finding] = []
    if needs_new_venv or intact != pins.keys() or intact != versions_before.keys():
        if Path(sys.prefix).resolve() == venv.path:
            raise UsageError(f"updater itself runs from {options.folder}", fix="name another folder")
        interpreter = find_interpreter(python) if needs_new_venv else venv.interpreter
        if interpreter is None:
            raise not_installed(python)
        intact, findings = update.run(config.root, interpreter, intact, create=needs_new_venv, offline=options.offline)

    return VenvResult(
        interpreter=venv.interpreter,
        target_id=spec.header.target_id(target),
        lock_path=spec.path,
        packages={name: pin.version for name, pin in pins.items()},
        created=needs_new_venv,
        installed={name: pin.version for name, pin in pins.items() if name not in intact},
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

    def __init__(self, venv: VenvFolder, policy: Policy, pins: Mapping[str, Pin], target: Target) -> None:
        self._venv = venv
        self._policy = policy
        self._pins = pins
        self._target = target
        self.locked_hashes = {name: file_to_install(pin, target).sha256 for name, pin in pins.items()}

    def run(
        self, root: Path, interpreter: Path, intact: set[str], *, create: bool, offline: bool
    ) -> tuple[set[str], list[Finding]]:
        """Replace all but the `intact` packages. Return those that stayed, and the index's warnings."""
        # A venv that is current should not pay for the resolver, which builds need.
        from updater.sdist.client import open_client
        from updater.sdist.wheels import WheelFetcher

        venv = self._venv
        if create:
            venv.require_clearable()
        with (
            tempfile.TemporaryDirectory(prefix="updater-venv-", ignore_cleanup_errors=True) as scratch_name,
            open_client(root, offline=offline) as client,
        ):
            scratch = Path(scratch_name)
            # An extension that is built against a package, such as torch, must meet the same version at run time.
            locked_versions = {name: pin.version for name, pin in self._pins.items()}
            fetcher = WheelFetcher(client, self._policy, scratch, preferred=locked_versions)
            fetcher.wheels(self._pins_except(intact), self._target, interpreter)

            if create:
                venv.clear(interpreter)
                create_venv(scratch, interpreter, venv.path)
            else:
                self._uninstall_except(intact, scratch)
                # Two packages may list one file, which has now gone with the other.
                intact = venv.intact_packages(self.locked_hashes)
                self._uninstall_except(intact, scratch)

            wheels = fetcher.wheels(self._pins_except(intact), self._target, interpreter)
            self._install({wheel.path: wheel.sha256 for wheel in wheels}, scratch)
            findings = list(client.warnings)

        differences = {package.name for package in venv.packages()} ^ self._pins.keys()
        if differences:
            raise self._failure(f"the installer did not add or remove {', '.join(sorted(differences))}")
        venv.write_receipt(self.locked_hashes)
        return intact, findings

    def _pins_except(self, names: Collection[str]) -> list[Pin]:
        return [pin for name, pin in self._pins.items() if name not in names]

    def _uninstall_except(self, kept: Collection[str], scratch: Path) -> None:
        names = sorted({package.name for package in self._venv.packages() if package.name not in kept})
        if not names:
            return
        log.info("removing %s", ", ".join(names))
        outcome = run_uv(scratch, "pip", "uninstall", "--python", self._venv.interpreter, "--", *names)
        if outcome.code:
            raise self._failure(f"cannot remove packages:\n{outcome.tail()}")

    def _install(self, wheels: Mapping[Path, str], scratch: Path) -> None:
        if not wheels:
            return
        log.info("installing %d wheels", len(wheels))
        outcome = install_wheels(scratch, self._venv.interpreter, wheels)
        if outcome.code:
            raise EnvironmentFailure(f"cannot install in {self._venv.path}:\n{outcome.tail()}")

    def _failure(self, message: str) -> EnvironmentFailure:
        return EnvironmentFailure(message, fix=f"delete {self._venv.path}, and run this again")
