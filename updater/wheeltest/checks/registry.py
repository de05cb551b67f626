"""The checks, in order. A new one is a module here, a line below, and a name in `SKIPPABLE_STEPS`."""

from __future__ import annotations

from updater.wheeltest.checks.against import check_against
from updater.wheeltest.checks.binaries import check_binaries
from updater.wheeltest.checks.contents import check_contents
from updater.wheeltest.checks.entry_points import check_entry_points
from updater.wheeltest.checks.gpu import check_gpu_smoke
from updater.wheeltest.checks.imports import check_imports
from updater.wheeltest.checks.install import check_consistency, check_install, check_lock
from updater.wheeltest.checks.kernels import check_kernels
from updater.wheeltest.checks.libraries import check_libraries
from updater.wheeltest.checks.linking import check_linking
from updater.wheeltest.checks.metadata import check_extras, check_metadata, check_size
from updater.wheeltest.checks.overlap import check_overlap
from updater.wheeltest.checks.platform_tag import check_platform_tag
from updater.wheeltest.checks.pytest_files import check_pytest
from updater.wheeltest.checks.record import check_record
from updater.wheeltest.checks.runpath import check_runpath
from updater.wheeltest.checks.smoke import check_smoke
from updater.wheeltest.checks.stable_abi import check_stable_abi, is_abi3
from updater.wheeltest.checks.syntax import check_compile
from updater.wheeltest.context import VenvSession, WheelSession
from updater.wheeltest.step_runner import Check


def _has_against(session: WheelSession) -> bool:
    return session.context.earlier.is_asked_for(session.wheel)


def _in_plain_layout(session: VenvSession) -> bool:
    return not session.bazel_layout


def _checks_libraries(session: VenvSession) -> bool:
    return session.checks_libraries


def _checks_links(session: VenvSession) -> bool:
    return session.checks_libraries and not session.bazel_layout


def _has_pytest(session: VenvSession) -> bool:
    return bool(session.tests.pytest)


WHEEL_CHECKS: list[Check[WheelSession]] = [
    Check("record", check_record),
    Check("metadata", check_metadata, needs="record"),
    Check("size", check_size, needs="metadata"),
    Check("platform-tag", check_platform_tag, needs="metadata"),
    Check("contents", check_contents, needs="metadata"),
    Check("binaries", check_binaries, needs="metadata"),
    Check("stable-abi", check_stable_abi, needs="metadata", applies=is_abi3),
    Check("kernels", check_kernels, needs="metadata"),
    Check("extras", check_extras, needs="metadata"),
    Check("against", check_against, needs="metadata", applies=_has_against),
]
"""These read the file, once for each wheel."""

VENV_CHECKS: list[Check[VenvSession]] = [
    Check("lock", check_lock, applies=_in_plain_layout),
    Check("overlap", check_overlap, needs="lock", applies=_in_plain_layout),
    Check("linking", check_linking, needs="lock", applies=_checks_links),
    Check("runpath", check_runpath, needs="lock", applies=_checks_libraries),
    Check("install", check_install, needs="lock"),
    Check("consistency", check_consistency, needs="install", applies=_in_plain_layout),
    Check("compile", check_compile, needs="install", applies=_in_plain_layout),
    Check("imports", check_imports, needs="install"),
    Check("entry-points", check_entry_points, needs="install"),
    Check("smoke", check_smoke, needs="install"),
    Check("libraries", check_libraries, needs="install", applies=_checks_libraries),
    Check("gpu-smoke", check_gpu_smoke, needs="install", applies=_checks_libraries),
    # Last, since pytest brings packages that the wheel may have forgotten to require.
    Check("pytest", check_pytest, needs="install", applies=_has_pytest),
]
"""These run for each Python and extra."""
