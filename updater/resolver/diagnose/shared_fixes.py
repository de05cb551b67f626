"""The fixes of one set's targets, seen together: the user applies all of them to every target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from updater.resolver.diagnose.diagnosis import Diagnosis
from updater.resolver.diagnose.fixes import AllowSdist, Fix, LineFix, Override, RemoveLines


def share_fixes(diagnoses: Sequence[Diagnosis]) -> None:
    """Make the fixes of all targets work together, with none to spare."""
    _replace_needless_fixes(diagnoses)
    all_fixes = _all_fixes(diagnoses)
    for diagnosis in diagnoses:
        for fix in diagnosis.fixes:
            if isinstance(fix, Override) and (revised := _repeating_changed_lines(fix, all_fixes)) != fix:
                diagnosis.adopt(fix, [revised])
    if _all_fixes(diagnoses) != all_fixes:
        _replace_needless_fixes(diagnoses)


def _all_fixes(diagnoses: Sequence[Diagnosis]) -> list[Fix]:
    return list(dict.fromkeys(fix for diagnosis in diagnoses for fix in diagnosis.fixes))


def _replace_needless_fixes(diagnoses: Sequence[Diagnosis]) -> None:
    """Replace each fix that the fixes for other targets make needless."""
    while any(_replace_if_needless(fix, diagnoses) for fix in _all_fixes(diagnoses)):
        pass


def _replace_if_needless(fix: Fix, diagnoses: Sequence[Diagnosis]) -> bool:
    # A fix with no text only stands for one that was not found.
    others = [other for other in _all_fixes(diagnoses) if other != fix and str(other)]
    users = [diagnosis for diagnosis in diagnoses if fix in diagnosis.fixes]
    if not others or not all(user.works(others) for user in users):
        return False
    for user in users:
        user.adopt(fix, _fewest(user, others, [other for other in others if other not in user.fixes]))
    return True


def _repeating_changed_lines(override: Override, fixes: Sequence[Fix]) -> Override:
    """An override replaces its package's lines on every target, so it must not undo another target's change to them."""
    changes = [fix for fix in fixes if isinstance(fix, LineFix) and fix.name == override.dependency.name]
    markers = [fix.marker for fix in changes if isinstance(fix, RemoveLines) and fix.marker]
    specifier = override.dependency.specifier if len(markers) == len(changes) else ""
    marker = markers[0] if len(markers) == 1 else " and ".join(f"({marker})" for marker in markers)
    return replace(override, dependency=replace(override.dependency, specifier=specifier, marker=marker))


def helpful_source_builds(diagnoses: Sequence[Diagnosis]) -> frozenset[str]:
    """Return the packages for `allow-sdist`: those that some target needs, if builds are used wherever they work."""
    fixes = list(dict.fromkeys(fix for diagnosis in diagnoses for fix in diagnosis.fixes_with_builds()))
    needed: set[Fix] = set()
    for diagnosis in diagnoses:
        builds = [fix for fix in diagnosis.fixes_with_builds() if isinstance(fix, AllowSdist) and fix not in needed]
        needed.update(_fewest(diagnosis, fixes, builds))
    return frozenset(fix.name for fix in needed if isinstance(fix, AllowSdist))


def _fewest(diagnosis: Diagnosis, fixes: Sequence[Fix], doubtful: Sequence[Fix]) -> list[Fix]:
    """Those of the doubtful fixes that the rest cannot do without."""
    kept = list(fixes)
    for fix in doubtful:
        without = [other for other in kept if other != fix]
        if diagnosis.works(without):
            kept = without
    return [fix for fix in doubtful if fix in kept]
