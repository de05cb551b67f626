"""Short wording for counts, and for lists of targets."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from updater.model.target import TargetId


def count(number: int, noun: str) -> str:
    """Return "1 pin" or "2 pins"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def abbreviate(names: Sequence[str], limit: int = 3) -> str:
    """Return a list such as "a, b, c and 5 more"."""
    text = ", ".join(names[:limit])
    if len(names) > limit:
        text += f" and {len(names) - limit} more"
    return text


def summarize_targets(targets: Iterable[TargetId | str]) -> str:
    """Group targets by platform: 3.11/linux-x86_64 and 3.12/linux-x86_64 become "3.11, 3.12 on linux-x86_64"."""
    platforms_by_python: dict[str, list[str]] = {}
    for target in dict.fromkeys(targets):
        if isinstance(target, TargetId):
            platforms_by_python.setdefault(target.set_and_python, []).append(target.platform)
        else:
            platforms_by_python[target] = []

    pythons_by_platforms: dict[str, list[str]] = {}
    for python, platforms in platforms_by_python.items():
        pythons_by_platforms.setdefault(", ".join(platforms), []).append(python)

    groups = []
    for platform_list, pythons in pythons_by_platforms.items():
        python_list = ", ".join(pythons)
        groups.append(f"{python_list} on {platform_list}" if platform_list else python_list)
    return "; ".join(groups)


def describe_subset(subset: Collection[TargetId], everything: Collection[TargetId]) -> str:
    """Return a suffix such as " (3.11)" that tells some targets from the rest, or nothing if they are all of them."""
    if set(subset) >= set(everything):
        return ""
    dimensions: list[Callable[[TargetId], str]] = [lambda target: target.set_and_python, lambda target: target.platform]
    for dimension in dimensions:
        names = dict.fromkeys(map(dimension, subset))
        if set(subset) == {target for target in everything if dimension(target) in names}:
            return f" ({', '.join(names)})"
    return f" ({summarize_targets(subset)})"
