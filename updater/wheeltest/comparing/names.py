"""Lost names: modules, entry points and extras."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from updater.wheeltest.comparing.comparison import Comparison, matches_path
from updater.wheeltest.modules import example_modules, matches_module, parents_of, public_modules, with_mains
from updater.wheeltest.wheel import EntryPoint


def compare_names(comparison: Comparison) -> None:
    """Report each public name of the earlier release that is gone."""
    comparison.report_gone("module", _removed_modules(comparison))
    comparison.report_gone("entry point", _removed_entry_points(comparison))
    extras = comparison.earlier.extras - comparison.wheel.extras
    comparison.report_gone("extra", comparison.not_allowed(extras, _matches_extra))


def _removed_modules(comparison: Comparison) -> list[str]:
    """A package that is gone stands for the modules in it."""
    modules = comparison.modules.modules
    present = {*modules, *(parent for name in modules for parent in parents_of(name))}
    public = public_modules(comparison.earlier) - example_modules(comparison.earlier)
    gone = with_mains(public, comparison.earlier_modules) - present
    lost = set(comparison.not_allowed(gone, _matches_module_or_file))
    return sorted(name for name in lost if lost.isdisjoint(parents_of(name)))


def _removed_entry_points(comparison: Comparison) -> list[str]:
    def key(entry_point: EntryPoint) -> tuple[str, str]:
        return "scripts" if entry_point.is_script else entry_point.group, entry_point.name

    present = set(map(key, comparison.wheel.entry_points))
    present |= {("scripts", path.removeprefix("/venv/bin/")) for path in comparison.wheel.files}
    gone = [entry_point for entry_point in comparison.earlier.entry_points if key(entry_point) not in present]
    lost = comparison.not_allowed(entry_point.name for entry_point in gone)
    return [str(entry_point) for entry_point in gone if entry_point.name in lost]


def _matches_module_or_file(module: str, patterns: Sequence[str]) -> bool:
    return matches_module(module, patterns) or matches_path(f"{module.replace('.', '/')}.py", patterns)


def _matches_extra(extra: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(extra, canonicalize_name(pattern)) for pattern in patterns)
