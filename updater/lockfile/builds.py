"""Whether the source builds of a lock still follow from its pins and from the settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from updater.lockfile.local_files import local_path
from updater.model.builds import violated_constraint
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.finding import Finding
from updater.model.lock import Pin, moved_tool
from updater.model.release import wheels_for
from updater.model.target import Target
from updater.project.config.sets import LockSet


def build_tool_findings(pin: Pin, pins: Mapping[str, Pin], target: Target, lock_set: LockSet) -> Iterator[Finding]:
    """Yield a finding for each package that a pin's source build cannot have at its locked version."""
    settings = lock_set.build_settings(pin.name)
    names = {line.dependency.name for line in settings.extra_dependencies if line.applies_to(target)}
    for name in sorted((settings.match_runtime & names) - pins.keys()):
        summary = f"{pin} is to be built with the locked version of {name}, and the lock has none"
        fix = f"add {name} to an input, or drop match-runtime"
        yield Finding(code=Code.BUILD_TOOL_DIFFERS, summary=summary, fix=fix, package=pin.name)
    for name, bound in tools_that_differ(pin, pins, target, lock_set):
        yield differing_tool(pin, pins[name], bound.without_marker, lock_set)


def tools_that_differ(
    pin: Pin, pins: Mapping[str, Pin], target: Target, lock_set: LockSet
) -> Iterator[tuple[str, Dependency]]:
    """Yield each pinned package with each bound of a pin's archive or settings that rules its version out."""
    extra = [line.dependency for line in lock_set.build_settings(pin.name).extra_dependencies]
    tools = [dependency for dependency in (*pin.build_requires, *extra) if dependency.applies_to(target)]
    names = {dependency.name for dependency in tools}
    constraints = [line.dependency for line in lock_set.build_constraint_dependencies if line.applies_to(target)]
    for bound in *tools, *constraints:
        if bound.name in names - {pin.name} and bound.name in pins and not bound.allows(pins[bound.name].version):
            yield bound.name, bound


def differing_tool(pin: Pin, runtime: Pin, instead: str, lock_set: LockSet) -> Finding:
    """Return the finding for a build that has another version of a package than the lock."""
    must_match = runtime.name in lock_set.build_settings(pin.name).match_runtime
    fix = f"lock a version of {runtime.name} that the build takes"
    return Finding(
        code=Code.BUILD_TOOL_DIFFERS,
        summary=f"{pin} is built with {instead}, and runs with {runtime}",
        fix=fix if must_match else f"if it is compiled against {runtime.name}, {fix}",
        package=pin.name,
        severity="error" if must_match else "warning",
    )


def why_out_of_date(
    pin: Pin, pins: Mapping[str, Pin], target: Target, lock_set: LockSet, digests: Mapping[str, str]
) -> str:
    """Return why the wheel that `updater build` made for a pin no longer serves a target, or nothing if it does."""
    built = pin.built_from
    assert built
    if built.settings != lock_set.build_settings(pin.name).checksum:
        return "its build settings have changed"
    if tool := moved_tool(built.tools, pins, target):
        now = pins[tool.name]
        return (
            f"it was built with {tool}, and the lock has {now if now.version != tool.version else 'another file of it'}"
        )
    constraints = [line for line in lock_set.build_constraint_dependencies if line.applies_to(target)]
    if line := violated_constraint(built.tools, constraints):
        return f"one of its tools does not meet {line.dependency.without_marker}"
    if not wheels_for(target, pin.files):
        return f"it does not install on {target.platform.description}"
    if pin.source.folder and digests.get(path := local_path(pin, pin.files[0])) != pin.files[0].sha256:
        return f"{path} has changed or is missing"
    return ""


def outdated_build(pin: Pin, reason: str) -> Finding:
    """Return the error for a built wheel that is still in a lock."""
    return Finding(
        code=Code.OUTDATED_BUILD,
        summary=f"the wheel of {pin} is out of date: {reason}",
        fix=f"build it again: updater build {pin.name}",
        package=pin.name,
    )


def lost_build(pin: Pin) -> Finding:
    """Return the warning for a pin that is back at its source archive."""
    return Finding(
        code=Code.OUTDATED_BUILD,
        summary=f"{pin} is locked as source, since the wheel that was built of it went out of date",
        fix=f"build it again: updater build {pin.name}; or, to keep the source: updater build --remove {pin.name}",
        package=pin.name,
        severity="warning",
    )
