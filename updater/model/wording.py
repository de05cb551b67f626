"""Short wording for many targets, and for counts."""

from __future__ import annotations

from collections.abc import Collection, Iterable


def summarize(labels: Iterable[str]) -> str:
    """`3.11/linux-x86_64` and `3.12/linux-x86_64` become `3.11, 3.12 on linux-x86_64`."""
    platforms: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        python, _, platform = label.partition("/")
        platforms.setdefault(python, []).append(platform)
    pythons: dict[str, list[str]] = {}
    for python, its_platforms in platforms.items():
        pythons.setdefault(", ".join(its_platforms), []).append(python)
    return "; ".join(", ".join(group) + (f" on {where}" if where else "") for where, group in pythons.items())


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def relative(some: Collection[str], every: Collection[str]) -> str:
    """Some targets in brackets, saying no more than tells them from the rest. Nothing where they are all."""
    if set(some) >= set(every):
        return ""
    for part in 0, 1:
        names = dict.fromkeys(label.split("/")[part] for label in some)
        if set(some) == {label for label in every if label.split("/")[part] in names}:
            return f" ({', '.join(names)})"
    return f" ({summarize(some)})"
