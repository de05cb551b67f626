"""The steps `metadata`, `size` and `extras`: what a wheel says of itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from email.message import Message
from email.parser import HeaderParser

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from updater.index.metadata import MAX_METADATA_SIZE, headers_of, parse_metadata
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import wheel_tags
from updater.project.config.table import suggest_spelling
from updater.wheeltest.steps import Verdict, judge, skipped
from updater.wheeltest.wheel import Wheel

_LARGEST = 5


def check_metadata(wheel: Wheel) -> Verdict:
    faults = list(_core_faults(wheel))
    if canonicalize_name(wheel.dist_info.removesuffix(".dist-info").rpartition("-")[0]) != wheel.name:
        faults.append(f"its folder {wheel.dist_info} is not named for {wheel.name}")
    return judge(
        [*(Finding(code=Code.BAD_METADATA, summary=fault) for fault in faults), *_wheel_faults(wheel)], str(wheel)
    )


def declared_extras(wheel: Wheel) -> frozenset[str]:
    """By Provides-Extra alone: pip ignores an extra that only a marker mentions."""
    names = _fields(wheel, "METADATA").get_all("Provides-Extra", [])
    return frozenset(canonicalize_name(name.strip()) for name in names)


def requires_python(wheel: Wheel) -> str:
    return _fields(wheel, "METADATA").get("Requires-Python", "")


def check_extras(wheel: Wheel, asked: Sequence[str]) -> Verdict:
    if not asked:
        return skipped("no extra is asked for")
    declared = declared_extras(wheel)
    findings = [
        Finding(
            code=Code.NO_SUCH_EXTRA,
            summary=f"{wheel} does not declare the extra {extra}",
            fix=suggest_spelling(extra, declared)
            if declared
            else "add it to [project.optional-dependencies], and build again",
        )
        for extra in asked
        if extra not in declared
    ]
    return judge(findings, f"declares {', '.join(asked)}")


def check_size(wheel: Wheel, limit: int | None) -> Verdict:
    size = wheel.path.stat().st_size
    if limit is None:
        return skipped(f"{spell_size(size)}, and no size-limit is set")
    if size <= limit:
        return Verdict("passed", f"{spell_size(size)} of {spell_size(limit)}")
    largest = sorted(wheel.members, key=lambda member: -member.compress_size)[:_LARGEST]
    summary = f"{spell_size(size)} is {spell_size(size - limit)} over the size-limit of {spell_size(limit)}"
    details = "its largest members, compressed:", *(f"{spell_size(m.compress_size):>10}  {m.filename}" for m in largest)
    return judge(
        [Finding(code=Code.TOO_LARGE, summary=summary, fix="make it smaller, or raise size-limit", details=details)], ""
    )


def spell_size(size: int) -> str:
    for power, unit in (30, "GiB"), (20, "MiB"), (10, "KiB"):
        if size >> power:
            return f"{size / 2**power:.1f} {unit}"
    return f"{size} B"


def _headers(wheel: Wheel, name: str) -> bytes:
    return headers_of(wheel.read(f"{wheel.dist_info}/{name}", MAX_METADATA_SIZE) or b"")


def _fields(wheel: Wheel, name: str) -> Message:
    return HeaderParser().parsestr(_headers(wheel, name).decode("utf-8-sig", errors="replace"))


def _core_faults(wheel: Wheel) -> Iterator[str]:
    if not (metadata := parse_metadata(_headers(wheel, "METADATA"))):
        yield "METADATA is missing, or gives no Name and Version"
        return
    if (metadata.name, metadata.version) != (wheel.name, wheel.version):
        version = metadata.version or "with an invalid version"
        yield f"METADATA says {metadata.name} {version}, and the file's name says {wheel}"
    if metadata.flaw:
        yield f"METADATA: {metadata.flaw}"
    if "Metadata-Version" not in _fields(wheel, "METADATA"):
        yield "METADATA has no Metadata-Version"
    try:
        SpecifierSet(supported := requires_python(wheel))
    except InvalidSpecifier:
        yield f"METADATA: {supported[:200]!r} is not a valid Requires-Python"


def _wheel_faults(wheel: Wheel) -> Iterator[Finding]:
    fields = _fields(wheel, "WHEEL")
    if not fields.get("Wheel-Version", "").strip().startswith("1."):
        yield Finding(code=Code.BAD_METADATA, summary="WHEEL is missing, or its Wheel-Version is not 1.x")
        return
    written = [tag.strip() for tag in fields.get_all("Tag", [])]
    try:
        tags = {tag for text in written for tag in parse_tag(text)}
    except ValueError:
        tags = set()
    if tags != parse_tag(named := wheel_tags(wheel.path.name)):
        summary = f"WHEEL has the tags {', '.join(written) or '(none)'}, and the file's name has {named}"
        yield Finding(
            code=Code.RENAMED_WHEEL, summary=summary, fix="change a wheel's tags with `wheel tags`, not by renaming it"
        )
