"""The step `against`: nothing that users of an earlier release rely on is gone from the archive."""

from __future__ import annotations

from collections.abc import Iterator

from updater.model.release import wheel_tags
from updater.model.wording import abbreviate, count
from updater.wheeltest.checks.metadata import format_size
from updater.wheeltest.comparing.comparison import Comparison
from updater.wheeltest.comparing.files import compare_files
from updater.wheeltest.comparing.floors import compare_floors
from updater.wheeltest.comparing.gpus import compare_gpus
from updater.wheeltest.comparing.names import compare_names
from updater.wheeltest.context import WheelSession
from updater.wheeltest.steps import Row, Verdict, skipped
from updater.wheeltest.wheel import Wheel


def check_against(session: WheelSession) -> Verdict:
    """Compare the names, files, GPUs and floors with those of the earlier release."""
    wheel = session.wheel
    earlier = session.earlier
    if earlier is None:
        return skipped(session.context.earlier.absence(wheel))
    comparison = Comparison(
        earlier=earlier, wheel=wheel, under_test=session.context.locker.wheels, allowed=session.settings.allow_removed
    )
    compare_names(comparison)
    gone_files = compare_files(comparison)
    compare_gpus(comparison)
    compare_floors(comparison)

    rows = [*_changes(earlier, wheel), *comparison.rows]
    losses = []
    allowed = list(dict.fromkeys(comparison.allowed_losses))
    if allowed:
        rows.append(("allowed to go", abbreviate(allowed)))
        losses.append(f"{count(len(allowed), 'removal')} allowed")
    if gone_files:
        rows.append(("files gone", abbreviate(gone_files)))
        losses.append(f"{count(len(gone_files), 'file')} gone")
    summary = f"no file, entry point or extra of {earlier} is gone"
    if losses:
        summary = f"compared with {earlier}: {', '.join(losses)}"
    return Verdict.from_findings(comparison.findings, summary, rows)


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
