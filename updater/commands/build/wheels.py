"""Building the wheel of one pin for one target, and proving that it may stand in for the source archive."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from updater.bazel.downloads.lock import read_download_lock
from updater.commands.build.retag import with_portable_tag
from updater.index.client import IndexClient
from updater.index.downloads import file_to_install
from updater.model.active import active_dependencies
from updater.model.builds import BuiltFrom
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, wheels_for
from updater.model.target import Target
from updater.project.config.loader import Config
from updater.project.policy import Policy
from updater.sdist.wheels import Environment, WheelFetcher
from updater.system.digests import file_sha256
from updater.wheeltest.context import WheelTestOptions
from updater.wheeltest.run import run_wheel_tests
from updater.wheeltest.wheel import Wheel

# These run the wheel's code, or judge it by settings that are meant for the project's own wheels.
_NOT_STATIC = frozenset({"install", "against", "size", "pytest"})


class BuiltWheel(NamedTuple):
    """A wheel that has passed its checks."""

    path: Path
    file: File
    built_from: BuiltFrom
    warnings: list[Finding]


def build_wheel(
    config: Config,
    client: IndexClient,
    policy: Policy,
    pin: Pin,
    environment: Environment,
    scratch: Path,
    skip: Collection[str],
) -> BuiltWheel:
    """Build a pin's source archive, with the tools that the download lock has for it. Raises Refusal."""
    target = environment.target
    builds = read_download_lock(config).builds
    keys = sorted((key for key in builds if key.package == pin.name), key=lambda key: key.target == str(target))
    locked_tools = {tool.name: tool.version for key in keys for tool in builds[key].tools}
    (built,) = WheelFetcher(client, policy, scratch, preferred=locked_tools).wheels([pin], environment)

    path = with_portable_tag(built.path, target.platform)
    file = File(path.name, file_sha256(path))
    if not wheels_for(target, [file]):
        fix = "have the build choose an older system, as with MACOSX_DEPLOYMENT_TARGET in extra-build-variables"
        summary = f"the build gave {path.name}, which does not install on {target.python}/{target.platform.description}"
        raise Refusal.from_findings([Finding(code=Code.FALSE_TAG, summary=summary, fix=fix, package=pin.name)])
    warnings = _run_static_steps(config, policy, path, target, skip)
    errors = list(differences_from_the_lock(path, pin, environment.pins, target, policy))
    if errors:
        raise Refusal.from_findings(errors)
    settings = policy.lock_set.build_settings(pin.name).checksum
    built_from = BuiltFrom(
        archive=file_to_install(pin, target), source=pin.source, tools=built.tools, settings=settings
    )
    return BuiltWheel(path, file, built_from, warnings)


def differences_from_the_lock(
    path: Path, pin: Pin, pins: Mapping[str, Pin], target: Target, policy: Policy
) -> Iterator[Finding]:
    """Yield an error for each thing in a wheel's metadata that the lock does not meet."""
    wheel = Wheel.at(path)
    if wheel.version != pin.version:
        summary = f"the lock has {pin}, and its source archive built {path.name}"
        yield Finding(code=Code.BAD_METADATA, summary=summary, fix="have the build keep the version", package=pin.name)
    for dependency in active_dependencies(wheel.metadata.requires, target, pin.extras, policy.overrides):
        locked = pins.get(dependency.name)
        if not locked or not dependency.allows(locked.version):
            yield Finding(
                code=Code.BAD_METADATA,
                summary=f"{path.name} requires {dependency.without_marker}, and the lock has {locked or 'none'}",
                fix=f"declare what {pin.name} needs in dependency-metadata, then: updater lock",
                package=pin.name,
            )


def _run_static_steps(
    config: Config, policy: Policy, path: Path, target: Target, skip: Collection[str]
) -> list[Finding]:
    """Return the warnings."""
    options = WheelTestOptions(
        wheels=(str(path),),
        set_name=policy.lock_set.name,
        pythons=(target.python,),
        extras=(),
        skip=_NOT_STATIC.union(skip),
    )
    steps = run_wheel_tests(config, options).steps
    failed = [step for step in steps if step.verdict.status in ("failed", "error")]
    if not failed:
        return [finding for step in steps for finding in step.verdict.findings if finding.severity == "warning"]
    findings = [_with_fix(finding, target) for step in failed for finding in step.verdict.findings]
    names = " and ".join(dict.fromkeys(step.name for step in failed))
    error_class = Refusal if any(step.verdict.status == "failed" for step in failed) else EnvironmentFailure
    raise error_class.from_findings(findings, f"{path.name} did not pass {names}. Nothing was changed.")


def _with_fix(finding: Finding, target: Target) -> Finding:
    """The tag is ours, so it is the host or the setting that must change."""
    needs_newer_system = finding.code == Code.FALSE_TAG and any("symbol versions" in text for text in finding.details)
    if not needs_newer_system:
        return finding
    platform = target.platform
    return replace(
        finding, fix=f"build on a host or in a container that is {platform.description}, or raise {platform.runtime}"
    )
