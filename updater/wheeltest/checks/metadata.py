"""The steps `metadata`, `size` and `extras`: what a wheel says about itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from email.message import Message

from installer.utils import parse_metadata_file
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import wheel_tags
from updater.project.config.table import suggest_spelling
from updater.project.config.wheel import split_extra
from updater.wheeltest.context import WheelSession
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.wheel import Wheel

_LARGEST_SHOWN = 5


def check_metadata(session: WheelSession) -> Verdict:
    """Check that METADATA and WHEEL are valid, and agree with the file's name."""
    wheel = session.wheel
    findings = [Finding(code=Code.BAD_METADATA, summary=problem) for problem in _metadata_problems(wheel)]
    fields = _wheel_file(wheel)
    if not fields.get("Wheel-Version", "").strip().startswith("1."):
        findings.append(Finding(code=Code.BAD_METADATA, summary="WHEEL is missing, or its Wheel-Version is not 1.x"))
    elif not findings and _is_renamed(wheel):
        # Installers go by the file's name, so the other steps may say more.
        return replace(Verdict.from_findings([_renamed(wheel, session.earlier)], str(wheel)), blocks_later_steps=False)
    return Verdict.from_findings(findings, str(wheel))


def check_size(session: WheelSession) -> Verdict:
    """Check the file's size against `size-limit`."""
    size = session.wheel.path.stat().st_size
    limit = session.settings.size_limit
    if limit is None:
        return skipped(f"{format_size(size)}, and no size-limit is set")
    if size <= limit:
        return Verdict("passed", f"{format_size(size)} of {format_size(limit)}")
    largest = sorted(session.wheel.members, key=lambda member: -member.compress_size)[:_LARGEST_SHOWN]
    lines = [f"{format_size(member.compress_size):>10}  {member.filename}" for member in largest]
    finding = Finding(
        code=Code.TOO_LARGE,
        summary=f"{format_size(size)} is {format_size(size - limit)} over the size-limit of {format_size(limit)}",
        fix="make it smaller, or raise size-limit",
        details=("its largest members, compressed:", *lines),
    )
    return Verdict.from_findings([finding])


def check_extras(session: WheelSession) -> Verdict:
    """Check that the wheel declares each extra that is to be tested."""
    if not session.extras:
        return skipped("no extra is asked for")
    findings = undeclared_extras(session.wheel, session.extras)
    return Verdict.from_findings(findings, f"declares {', '.join(session.extras)}")


def undeclared_extras(wheel: Wheel, extras: Sequence[str]) -> list[Finding]:
    """Return an error for each of these extras, or part of one such as `a+b`, that has no Provides-Extra."""
    declared = wheel.extras
    findings = []
    for name in sorted({part for extra in extras for part in split_extra(extra)} - declared):
        fix = "add it to [project.optional-dependencies], and build again"
        if declared:
            fix = suggest_spelling(name, declared)
        findings.append(Finding(code=Code.NO_SUCH_EXTRA, summary=f"{wheel} does not declare the extra {name}", fix=fix))
    return findings


def format_size(size: int) -> str:
    """Return a number of bytes as people read it, such as "1.5 MiB"."""
    for power, unit in (30, "GiB"), (20, "MiB"), (10, "KiB"):
        if size >= 2**power:
            return f"{size / 2**power:.1f} {unit}"
    return f"{size} B"


def _metadata_problems(wheel: Wheel) -> Iterator[str]:
    metadata = wheel.metadata
    if (metadata.name, metadata.version) != (wheel.name, wheel.version):
        version = metadata.version or "with an invalid version"
        yield f"METADATA says {metadata.name} {version}, and the file's name says {wheel}"
    if metadata.problem:
        yield f"METADATA: {metadata.problem}"
    if not metadata.metadata_version:
        yield "METADATA has no Metadata-Version"
    try:
        SpecifierSet(metadata.raw_requires_python)
    except InvalidSpecifier:
        yield f"METADATA: {metadata.raw_requires_python[:200]!r} is not a valid Requires-Python"
    folder_package = wheel.dist_info.removesuffix(".dist-info").rpartition("-")[0]
    if canonicalize_name(folder_package) != wheel.name:
        yield f"its folder {wheel.dist_info} is not named for {wheel.name}"


def _wheel_file(wheel: Wheel) -> Message:
    return parse_metadata_file(wheel.read_dist_info("WHEEL").decode("utf-8-sig", errors="replace"))


def _written_tags(wheel: Wheel) -> list[str]:
    return [tag.strip() for tag in _wheel_file(wheel).get_all("Tag", [])]


def _is_renamed(wheel: Wheel) -> bool:
    try:
        return {tag for text in _written_tags(wheel) for tag in parse_tag(text)} != wheel.tags
    except ValueError:
        return True


def _renamed(wheel: Wheel, earlier: Wheel | None) -> Finding:
    """A project that has always renamed its wheels does so on purpose."""
    is_usual = earlier is not None and _is_renamed(earlier)
    written = ", ".join(_written_tags(wheel)) or "(none)"
    return Finding(
        code=Code.RENAMED_WHEEL,
        summary=f"WHEEL has the tags {written}, and the file's name has {wheel_tags(wheel.path.name)}",
        fix="change a wheel's tags with `wheel tags`, not by renaming it",
        severity="warning" if is_usual else "error",
        details=(f"{earlier} was renamed too",) if is_usual else (),
    )
