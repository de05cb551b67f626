"""The step `against`: nothing that users of an earlier release rely on is gone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import wheel_tags
from updater.model.wording import abbreviate
from updater.wheeltest.checks.metadata import format_size
from updater.wheeltest.context import WheelSession
from updater.wheeltest.importing.modules import ModuleTree, matches_module, parents_of, public_modules
from updater.wheeltest.steps import Row, Verdict, skipped
from updater.wheeltest.wheel import Wheel

_NAMES_IN_SUMMARY = 5


def check_against(session: WheelSession) -> Verdict:
    """Compare the modules, entry points and extras with those of the release that `--against` names."""
    wheel = session.wheel
    earlier = session.context.earlier_wheel(wheel)
    if earlier is None:
        return skipped(f"--against has no wheel of {wheel.name} for this platform")
    allowed = session.settings.allow_removed
    # Code may move between the packages of one release.
    released = [wheel, *(other for other in session.context.locker.wheels if other.name != wheel.name)]
    removed = {
        "module": _removed_modules(earlier, released, allowed),
        "entry point": _removed_entry_points(earlier, wheel, allowed),
        "extra": _removed_extras(earlier, wheel, allowed),
    }
    findings = [_removal(kind, names, earlier) for kind, names in removed.items() if names]
    return Verdict.from_findings(findings, f"nothing of {earlier} is gone", _changes(earlier, wheel))


def _removed_modules(earlier: Wheel, released: Sequence[Wheel], allowed: Sequence[str]) -> list[str]:
    """A package that is gone stands for the modules in it."""
    modules = ModuleTree.from_paths(path for wheel in released for path in wheel.files).modules
    present = {*modules, *(parent for name in modules for parent in parents_of(name))}
    gone = {name for name in public_modules(earlier) - present if not matches_module(name, allowed)}
    return sorted(name for name in gone if gone.isdisjoint(parents_of(name)))


def _removed_entry_points(earlier: Wheel, wheel: Wheel, allowed: Sequence[str]) -> list[str]:
    def key(group: str, name: str) -> tuple[str, str]:
        return "console_scripts" if group == "gui_scripts" else group, name

    present = {key(entry_point.group, entry_point.name) for entry_point in wheel.entry_points}
    return [
        str(entry_point)
        for entry_point in earlier.entry_points
        if key(entry_point.group, entry_point.name) not in present
        and not any(fnmatchcase(entry_point.name, pattern) for pattern in allowed)
    ]


def _removed_extras(earlier: Wheel, wheel: Wheel, allowed: Sequence[str]) -> list[str]:
    gone = earlier.extras - wheel.extras
    patterns = [canonicalize_name(pattern) for pattern in allowed]
    return sorted(extra for extra in gone if not any(fnmatchcase(extra, pattern) for pattern in patterns))


def _removal(kind: str, names: Sequence[str], earlier: Wheel) -> Finding:
    listed = abbreviate(names, _NAMES_IN_SUMMARY)
    summary = f"{len(names)} {kind}s of {earlier} are gone: {listed}"
    if len(names) == 1:
        summary = f"the {kind} {listed} of {earlier} is gone"
    details = (f"all of them: {', '.join(names)}",) if len(names) > _NAMES_IN_SUMMARY else ()
    fix = "restore it or, if that is intended, name it in allow-removed"
    return Finding(code=Code.REMOVED, summary=summary, fix=fix, details=details)


def _changes(earlier: Wheel, wheel: Wheel) -> Iterator[Row]:
    size_before = earlier.path.stat().st_size
    size_now = wheel.path.stat().st_size
    yield "size", f"{format_size(size_before)} -> {format_size(size_now)} ({size_now / size_before - 1:+.0%})"
    before = _facts(earlier)
    now = _facts(wheel)
    for subject in {**before, **now}:
        if subject not in before:
            yield subject, f"new: {now[subject]}"
        elif subject not in now:
            yield subject, f"dropped: {before[subject]}"
        elif before[subject] != now[subject]:
            yield subject, f"{before[subject]} -> {now[subject]}"


def _facts(wheel: Wheel) -> dict[str, str]:
    """The tags, Requires-Python, and what is required of each package."""
    requirements: dict[str, list[str]] = {}
    for dependency in wheel.metadata.requires:
        subject = f"requires {dependency.name}"
        text = str(dependency)
        if dependency.marker_extras:
            extras = ",".join(sorted(dependency.marker_extras))
            subject = f"[{extras}] {subject}"
            text = text.removesuffix(f'; extra == "{extras}"')
        requirements.setdefault(subject, []).append(text)
    return {
        "tags": wheel_tags(wheel.path.name),
        "Requires-Python": wheel.metadata.requires_python or "any",
        **{subject: ", ".join(texts) for subject, texts in sorted(requirements.items())},
    }
