"""Locking what a wheel needs, under the project's policy. The one place where wheel tests call the resolver."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from updater.index.client import IndexClient
from updater.lockfile.format import read_lock
from updater.lockfile.local_files import local_path
from updater.locking.options import LockOptions
from updater.locking.preferences import nearest_pins
from updater.model.active import Overrides, active_dependencies
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.graph import Graph, build_graph
from updater.model.lock import Lock, Pin, moved_tool
from updater.model.release import wheels_for
from updater.model.target import DEFAULT_SET, Target
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.config.wheel import WheelSettings, read_wheel, split_extra
from updater.project.policy import Policy, read_policy
from updater.resolver.request import FIND_LINKS_ONLY, TargetRequest
from updater.resolver.resolve import resolve
from updater.sdist import tools
from updater.sdist.tools import EVERY_PACKAGE
from updater.wheeltest.offline import Wheelhouse, files_by_package, pins_for_host
from updater.wheeltest.wheel import Wheel

_TEST_ORIGIN = "the test"


@dataclass(frozen=True, kw_only=True)
class VenvLock:
    """All that some requirements need on one target."""

    graph: Graph
    pins: dict[str, Pin]
    warnings: tuple[Finding, ...]

    @property
    def target(self) -> Target:
        """What it was resolved for."""
        return self.graph.target

    def brought_by(self, wheel: Wheel, extra: str) -> set[str]:
        """Return the packages that an extra names, and all others that are here only for its sake."""
        releases = self.graph.releases
        bare = build_graph(self.target, [wheel_line(wheel)], lambda name, _: releases.get(name), self.graph.overrides)
        dependencies = self.graph.dependencies_of(wheel.name)
        named = {dependency.name for dependency in dependencies if dependency.marker_extras & split_extra(extra)}
        return ((releases.keys() - bare.releases.keys()) | named) - {wheel.name}


@dataclass(frozen=True, kw_only=True)
class Locker:
    """Resolves the requirements of wheel tests for one set."""

    client: IndexClient
    policy: Policy
    locks: tuple[Lock, ...]
    """The project's own, whose pins are preferred."""
    wheels: tuple[Wheel, ...]
    """Those under test. Each is the only candidate for its package, on the targets that it fits."""
    wheelhouse: Wheelhouse | None = None

    def lock(self, target: Target, lines: Sequence[InputLine], keeping: VenvLock | None = None) -> VenvLock:
        """Resolve, at the pins of `keeping` and then the project's where they fit. Raises Refusal."""
        request = self._request(target, lines)
        if keeping:
            request = replace(request, locked=keeping.pins)
        return self._resolve(request)

    def lock_lowest(self, wheel: Wheel, extra: str, highest: VenvLock) -> VenvLock:
        """Resolve with each direct dependency at the lowest version that installs on the target."""
        direct = self.direct_dependencies(wheel, highest)
        lines = [wheel_line(wheel, extra), *lines_of(_TEST_ORIGIN, map(Dependency, direct))]
        request = self._request(highest.target, lines, unconstrained=direct)
        policy = replace(request.policy, lock_set=replace(request.policy.lock_set, resolution="lowest-direct"))
        preferred = {name: versions for name, versions in request.preferred.items() if name not in direct}
        locked = {name: pin for name, pin in request.locked.items() if name not in direct}
        return self._resolve(
            replace(request, policy=policy, preferred=preferred, minimal_upgrade=frozenset(preferred), locked=locked)
        )

    def lock_lowering(self, wheel: Wheel, extra: str, highest: VenvLock, versions: Mapping[str, Version]) -> VenvLock:
        """Resolve with some dependencies at these versions, and the others as in `highest` where they fit."""
        forced = [Dependency(name, specifier=f"=={version}") for name, version in versions.items()]
        lines = [wheel_line(wheel, extra), *lines_of(_TEST_ORIGIN, forced)]
        request = self._request(highest.target, lines, unconstrained=versions)
        preferred = {name: [pin.version] for name, pin in highest.pins.items()}
        return self._resolve(replace(request, preferred=preferred, minimal_upgrade=frozenset()))

    def lock_like(self, other: VenvLock, wheel: Wheel, extra: str) -> VenvLock:
        """Resolve for another release of a wheel, with the same versions of its dependencies where they fit."""
        under_test = {wheel.name for wheel in self.wheels}
        pins = {name: pin for name, pin in other.pins.items() if name not in under_test}
        lines = [wheel_line(wheel, extra if split_extra(extra) <= wheel.extras else "")]
        return self.lock(other.target, lines, keeping=replace(other, pins=pins))

    def lock_build_tools(
        self, target: Target, lines: Sequence[InputLine], runtime: Mapping[str, Pin]
    ) -> tuple[Pin, ...]:
        """Resolve what a source archive needs in order to build, at the pins of `runtime` and then the project's."""
        preferred = {name: pin.version for name, pin in nearest_pins(self.locks, target).items()}
        options = LockOptions(offline=bool(self.wheelhouse))
        return tools.lock_build_tools(
            self.client, self._sources_for(target), target, lines, preferred, options, runtime
        )

    def direct_dependencies(self, wheel: Wheel, lock: VenvLock) -> dict[str, list[Dependency]]:
        """Return what a wheel itself requires of each package in a lock, other than those under test."""
        under_test = {name for name, pin in lock.pins.items() if self.is_under_test(pin)}
        extras = lock.graph.active_extras(wheel.name)
        direct: dict[str, list[Dependency]] = {}
        for dependency in active_dependencies(wheel.metadata.requires, lock.target, extras, lock.graph.overrides):
            if dependency.name not in under_test:
                direct.setdefault(dependency.name, []).append(dependency)
        return direct

    def project_pins(self, target: Target) -> dict[str, Pin]:
        """Return the pins of the project's lock for this kind of host, if it has one."""
        return pins_for_host(self.locks, target)

    def is_under_test(self, pin: Pin) -> bool:
        """Return whether a pin is of one of the wheels under test."""
        paths = {local_path(pin, file) for file in pin.files}
        return any(wheel.path.as_posix() in paths for wheel in self.wheels)

    def _request(
        self, target: Target, lines: Sequence[InputLine], unconstrained: Collection[str] = ()
    ) -> TargetRequest:
        pins = nearest_pins(self.locks, target)
        return TargetRequest(
            target=target,
            policy=self._policy_for(target),
            requirements=[*self._project_constraints(target, unconstrained), *lines],
            preferred={name: [pin.version] for name, pin in pins.items()},
            minimal_upgrade=frozenset(pins),
            locked=self.wheelhouse.source_pins(target) if self.wheelhouse else {},
            trusted_locks=self.locks,
            local_files_name="the wheelhouse" if self.wheelhouse else FIND_LINKS_ONLY,
        )

    def _policy_for(self, target: Target) -> Policy:
        fitting = files_by_package(wheels_for(target, [wheel.path for wheel in self.wheels]))
        policy = self._sources_for(target)
        inputs = replace(policy.inputs, only_binary=policy.inputs.only_binary | fitting.keys())
        return replace(policy, inputs=inputs, local_files=policy.local_files | fitting)

    def _sources_for(self, target: Target) -> Policy:
        if not self.wheelhouse:
            return self.policy
        return replace(self.policy, local_files=self.policy.local_files | self.wheelhouse.locked_files(target))

    def _project_constraints(self, target: Target, unconstrained: Collection[str]) -> list[InputLine]:
        """The project's constraints and direct references apply. Its requirements do not: the wheel has its own."""
        under_test = {wheel.name for wheel in self.wheels}
        constraints = []
        for line in self.policy.lines_for(target):
            dependency = line.dependency
            is_reference = bool(dependency.url or line.local_path)
            is_limit = line.constraint and dependency.name not in unconstrained
            if dependency.name not in under_test and (is_reference or is_limit):
                constraints.append(replace(line, dependency=replace(dependency, extras=frozenset()), constraint=True))
        return constraints

    def _resolve(self, request: TargetRequest) -> VenvLock:
        resolution = resolve([request], self.client, LockOptions(offline=bool(self.wheelhouse)))
        findings = [self._for_test(finding) for finding in merge_findings(resolution.findings)]
        if has_errors(findings):
            raise Refusal.from_findings(findings)
        solution = resolution.only_solution()
        return VenvLock(
            graph=solution.graph, pins=self._with_built_wheels(solution.pins, request.target), warnings=tuple(findings)
        )

    def _with_built_wheels(self, pins: dict[str, Pin], target: Target) -> dict[str, Pin]:
        """What `updater build` has built is not built again, unless the test has other versions of its tools."""
        usable = {
            name: built
            for name, built in self.project_pins(target).items()
            if built.built_from and name in pins and built.built_from.archive in pins[name].files
            if wheels_for(target, built.files) and not moved_tool(built.built_from.tools, pins, target)
        }
        return pins | {name: replace(pins[name], files=pin.files, source=pin.source) for name, pin in usable.items()}

    def _for_test(self, finding: Finding) -> Finding:
        if finding.path and not finding.line and not finding.in_lock:
            # The lines that are made up here are in no file that a user could open.
            finding = replace(finding, path=None)
        if finding.code == Code.NOT_FOUND and finding.package in self.policy.members:
            return replace(finding, fix=f"build a wheel of {finding.package}, and give that to the test too")
        if self.wheelhouse and finding.code in (Code.NOT_FOUND, Code.NO_WHEEL):
            finding = replace(finding, fix="fill it with updater wheelhouse DIR --wheel WHEEL")
        return finding


def load_locker(
    config: Config, lock_set: LockSet, client: IndexClient, wheels: Sequence[Wheel], folder: Path | None = None
) -> Locker:
    """Read a set's inputs and locks, and the wheelhouse in `folder`. A project that only tests wheels needs none."""
    locks = []
    for path, header in {spec.path: spec.header for spec in lock_set.locks}.items():
        lock = read_lock(config.root, path)
        if lock:
            locks.append(replace(lock, header=lock.header or header))
    policy = _policy_for_tests(config, lock_set, {wheel.name for wheel in wheels})
    policy = replace(policy, git_pins=tuple(pin for lock in locks for pin in lock.git_pins))
    wheelhouse = Wheelhouse.load(folder, lock_set.name, locks) if folder else None
    return Locker(
        client=client,
        policy=wheelhouse.as_only_source(policy) if wheelhouse else policy,
        locks=tuple(locks),
        wheels=tuple(wheels),
        wheelhouse=wheelhouse,
    )


def _policy_for_tests(config: Config, lock_set: LockSet, under_test: Collection[str]) -> Policy:
    """What the project says in place of a package does not apply to a wheel of it that is under test."""
    if "input" not in config.table and lock_set.name == DEFAULT_SET:
        existing = tuple(path for path in lock_set.inputs if (config.root / path).exists())
        lock_set = replace(lock_set, inputs=existing)
    policy = read_policy(config, lock_set)
    base_locks = [read_lock(config.root, base.path) for base in policy.inputs.base_locks]
    declared = {key: entry for key, entry in lock_set.dependency_metadata.items() if key[0] not in under_test}
    replacements = {name: lines for name, lines in policy.overrides.replacements.items() if name not in under_test}
    exclusions = [exclusion for exclusion in policy.overrides.exclusions if exclusion.pattern not in under_test]
    extra_tools = {**lock_set.extra_build_dependencies, EVERY_PACKAGE: read_wheel(config.table).build_requires}
    return replace(
        policy,
        lock_set=replace(
            lock_set,
            all_hashes=False,
            align=False,
            resolution="highest",
            dependency_metadata=declared,
            extra_build_dependencies=extra_tools,
        ),
        overrides=Overrides(replacements, tuple(exclusions)),
        base_locks={lock.path: lock for lock in base_locks if lock},
    )


def wheel_line(wheel: Wheel, extra: str = "") -> InputLine:
    """Return the requirement that installs a wheel file, with an extra such as `cuda+cudnn`."""
    dependency = Dependency(wheel.name, split_extra(extra), f"=={wheel.version}")
    return InputLine(dependency, _TEST_ORIGIN, 0, local_path=wheel.path.as_posix())


def pytest_lines(wheel: Wheel, extra: str, settings: WheelSettings) -> list[InputLine]:
    """Return the requirements of the `pytest` step."""
    return [wheel_line(wheel, extra), *lines_of(_TEST_ORIGIN, [Dependency("pytest"), *settings.test_requires])]


def lines_of(origin: str, dependencies: Iterable[Dependency]) -> list[InputLine]:
    """Return requirements that are in no file. Messages say that `origin` asks for them."""
    return [InputLine(dependency, origin, 0) for dependency in dependencies]
