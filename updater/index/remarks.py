"""What its index and its source archive show about a release that has been chosen."""

from __future__ import annotations

from updater.index.pages import ProjectPage
from updater.index.source_traits import SourceTraits
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import Release
from updater.model.target import Platform

_MAX_REASON_LENGTH = 200
_STATUS_MEANINGS = {
    "archived": "it will get no more releases",
    "deprecated": "it is obsolete",
    "quarantined": "it is considered unsafe",
}
# Each OS has its own name for these CPUs.
_SAME_MACHINES = {"AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64"}


def status_remarks(release: Release, page: ProjectPage) -> list[Finding]:
    """Return a warning if the index marks the project as no longer active (PEP 792)."""
    if page.status not in _STATUS_MEANINGS:
        return []
    reason = " ".join(page.status_reason.split())[:_MAX_REASON_LENGTH] or _STATUS_MEANINGS[page.status]
    finding = Finding(
        code=Code.PROJECT_STATUS,
        summary=f"{release.name} is {page.status} on its index: {reason}",
        fix=f"look for a replacement; updater why {release.name} shows what needs it",
        package=release.name,
        severity="warning",
    )
    return [finding]


def source_risks(traits: SourceTraits, built_on: Platform | None, platform: Platform) -> frozenset[Code]:
    """Return the risks of building an archive on a platform. `built_on` is None if its metadata is from PKG-INFO."""
    risks = set()
    if traits.is_stub:
        risks.add(Code.STUB_ARCHIVE)
    if _may_differ(traits, built_on, platform):
        risks.add(Code.HOST_DEPENDENCIES)
    return frozenset(risks)


def _may_differ(traits: SourceTraits, built_on: Platform | None, platform: Platform) -> bool:
    if not built_on:
        return traits.varies_by_system or traits.varies_by_machine or traits.varies_by_python
    if traits.varies_by_system and built_on.system != platform.system:
        return True
    return traits.varies_by_machine and _cpu(built_on) != _cpu(platform)


def _cpu(platform: Platform) -> str:
    return _SAME_MACHINES.get(platform.machine, platform.machine)
