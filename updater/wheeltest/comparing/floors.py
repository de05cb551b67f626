"""A higher floor: the hosts and Pythons that had the earlier release, and get no wheel of this one."""

from __future__ import annotations

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.wheeltest.comparing.comparison import Comparison
from updater.wheeltest.tags import oldest_python, platforms_of
from updater.wheeltest.wheel import Wheel


def compare_floors(comparison: Comparison) -> None:
    """Warn of each glibc, musl, macOS or Python that no wheel under test serves any more."""
    wheel, earlier = comparison.wheel, comparison.earlier
    same_package = [other for other in comparison.under_test if other.name == wheel.name]
    pythons = {tag.interpreter for tag in wheel.tags}
    same_python = [other for other in same_package if any(tag.interpreter in pythons for tag in other.tags)]

    for runtime, machine in sorted({(platform.runtime, platform.machine) for platform in platforms_of(wheel)}):
        before = _floor([earlier], runtime, machine)
        now = _floor(same_python, runtime, machine)
        if before and now and now > before:
            fix = f"if that is not intended, build on a system with {runtime} {before[0]}.{before[1]}"
            if runtime == "macOS":
                fix = f"if that is not intended, build with MACOSX_DEPLOYMENT_TARGET={before[0]}.{before[1]}"
            _warn(comparison, f"{runtime} {now[0]}.{now[1]}", f"{before[0]}.{before[1]}", fix)

    # A wheel for one Python says nothing in its tag about the others.
    by_tags = not any(tag.abi.startswith("cp") for tag in wheel.tags | earlier.tags)
    python_before = oldest_python(earlier, by_tags=by_tags)
    python_now = min(oldest_python(other, by_tags=by_tags) for other in same_package)
    if python_now > python_before:
        fix = "if that is not intended, lower Requires-Python or the wheel's Python tag"
        _warn(comparison, f"Python 3.{python_now}", f"3.{python_before}", fix)


def _floor(wheels: list[Wheel], runtime: str, machine: str) -> tuple[int, int] | None:
    platforms = [platform for wheel in wheels for platform in platforms_of(wheel)]
    return min((tag.floor for tag in platforms if (tag.runtime, tag.machine) == (runtime, machine)), default=None)


def _warn(comparison: Comparison, now: str, before: str, fix: str) -> None:
    summary = f"it needs {now}, and {comparison.earlier} needed only {before}"
    comparison.findings.append(Finding(code=Code.HIGHER_FLOOR, summary=summary, fix=fix, severity="warning"))
