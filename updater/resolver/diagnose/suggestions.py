"""Finding the smallest change to the versions that input lines allow that would remove a blocker."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.target import Python
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import DeadEnd
from updater.resolver.diagnose.fixes import AllowVersion, Fix, RemoveBounds
from updater.resolver.diagnose.remedies import has_editable_bounds
from updater.resolver.diagnose.trials import Trials

_MAX_PACKAGES = 12
"""How many packages' lines to change for one blocker."""
# These have a fix of their own, which is better than another version.
_CODES_WITHOUT_SUGGESTION = (Code.WRONG_HASH, Code.PRE_RELEASE, Code.TOO_NEW)


def suggest_versions(trials: Trials, other_fixes: Collection[Fix], dead_end: DeadEnd) -> tuple[AllowVersion, ...]:
    """Return the changes to lines with which, and the other fixes, there is a solution. Empty if none are found.

    One package is better than several, and an upgrade than a downgrade. The user's own lines come before another set's
    lock, unless they would have to go back for the sake of one of its pins.
    """
    if dead_end.code in _CODES_WITHOUT_SUGGESTION:
        return ()
    own = _Suggester(trials, dead_end, with_locks=False)
    with_locks = _Suggester(trials, dead_end, with_locks=True)
    return (
        own.upgrade_one(other_fixes)
        or with_locks.move_locked_pin(other_fixes)
        or own.downgrade_one(other_fixes)
        or own.change_several(other_fixes)
        or with_locks.change_several(other_fixes)
    )


class _Suggester:
    """Looks for versions for one dead end."""

    def __init__(self, trials: Trials, dead_end: DeadEnd, *, with_locks: bool) -> None:
        self._trials = trials
        self._dead_end = dead_end
        self._bounds: dict[str, tuple[InputLine, ...]] = {}
        for line in trials.problem.lines:
            if has_editable_bounds(line) and (with_locks or not line.from_lock):
                self._bounds[line.dependency.name] = (*self._bounds.get(line.dependency.name, ()), line)

    def upgrade_one(self, fixes: Collection[Fix]) -> tuple[AllowVersion, ...]:
        return _first_change(self._upgrade(fixes, name) for name in self._suspects(fixes))

    def downgrade_one(self, fixes: Collection[Fix]) -> tuple[AllowVersion, ...]:
        return _first_change(self._downgrade(fixes, name) for name in self._suspects(fixes))

    def move_locked_pin(self, fixes: Collection[Fix]) -> tuple[AllowVersion, ...]:
        names = [name for name in self._suspects(fixes) if any(line.from_lock for line in self._bounds[name])]
        return _first_change(find(fixes, name) for find in (self._upgrade, self._downgrade) for name in names)

    def change_several(self, fixes: Collection[Fix]) -> tuple[AllowVersion, ...]:
        """The release that removes the dead end may need other lines changed, as a newer scipy needs a newer numpy."""
        names: list[str] = []
        while not self._trials.works(unbounded := [*fixes, *map(self._unbound, names)]):
            more = [name for name in self._suspects(unbounded) if name not in names]
            if not more or len(names) + len(more) > _MAX_PACKAGES:
                return ()
            names += more
        for name in names[::-1]:
            if self._trials.works([*fixes, *(self._unbound(other) for other in names if other != name)]):
                names.remove(name)

        changes: list[AllowVersion] = []
        for position, name in enumerate(names):
            context = [*fixes, *changes, *map(self._unbound, names[position + 1 :])]
            if self._trials.works(context):
                continue
            change = self._upgrade(context, name) or self._downgrade(context, name)
            if not change:
                return ()
            changes.append(change)
        return tuple(changes)

    def _suspects(self, fixes: Collection[Fix]) -> list[str]:
        """The packages whose bounds have a part in the failure that remains with these fixes."""
        proof = self._trials.outcome(fixes).proof
        return [name for name in self._bounds if proof and name in proof.packages]

    def _unbound(self, name: str) -> RemoveBounds:
        return RemoveBounds(self._bounds[name])

    def _upgrade(self, fixes: Collection[Fix], name: str) -> AllowVersion | None:
        start = self._start(name)
        return self._first_that_works(fixes, name, [other for other in self._rejected(fixes, name) if other >= start])

    def _downgrade(self, fixes: Collection[Fix], name: str) -> AllowVersion | None:
        if not _downgrade_may_help(self._dead_end, name, self._trials.problem.target.python):
            return None
        start = self._start(name)
        older = [other for other in self._rejected(fixes, name) if other < start]
        return self._first_that_works(fixes, name, older[::-1])

    def _start(self, name: str) -> Version:
        """The oldest listed version that the lines allow or, with none, the version that the first of them names."""
        lines = self._bounds[name]
        listed = self._trials.problem.index.project_page(name).versions
        allowed = [version for version in listed if all(line.dependency.allows(version) for line in lines)]
        named = re.search(r"[0-9]+(\.[0-9]+)*", lines[0].dependency.specifier)
        return min(allowed, default=Version(named[0] if named else "0"))

    def _rejected(self, fixes: Collection[Fix], name: str) -> list[Version]:
        """The versions that install and that the lines reject, oldest first."""
        bounded = Candidates(self._trials.problem_with(fixes))
        unbounded = Candidates(self._trials.problem_with([*fixes, self._unbound(name)]))
        return sorted(version for version in unbounded.versions(name) if not bounded.allows(name, version))

    def _first_that_works(self, fixes: Collection[Fix], name: str, versions: Sequence[Version]) -> AllowVersion | None:
        """A version may work where the next does not, so every one before the answer is ruled out."""
        if not versions:
            return None
        found = self._trials.version_that_works([*fixes, self._unbound(name)], name, versions)
        if found is None:
            return None
        earlier = versions[: versions.index(found)]
        middle = len(earlier) // 2
        return (
            self._first_that_works(fixes, name, earlier[:middle])
            or self._first_that_works(fixes, name, earlier[middle:])
            or self._allow(name, found)
        )

    def _allow(self, name: str, version: Version) -> AllowVersion:
        lines = tuple(line for line in self._bounds[name] if not line.dependency.allows(version))
        paths = {line.path for line in lines if line.from_lock}
        bases = [base for base in self._trials.problem.index.policy.inputs.base_locks if base.path in paths]
        return AllowVersion(lines, version, tuple(dict.fromkeys((base.set_name, base.set_input) for base in bases)))


def _first_change(changes: Iterable[AllowVersion | None]) -> tuple[AllowVersion, ...]:
    return tuple(islice(filter(None, changes), 1))


def _downgrade_may_help(dead_end: DeadEnd, name: str, python: Python) -> bool:
    """A wheel that has yet to be built is no reason to go back to a release from before the compiled code."""
    if not dead_end.rejected or dead_end.code != Code.NO_WHEEL:
        return True
    return dead_end.name == name and _has_reached(dead_end.rejected.rejection.wheels, python)


def _has_reached(wheel_tags: Sequence[str], python: Python) -> bool:
    """Whether a release has wheels for this Python or a later one, so that a missing one was dropped, not delayed."""
    abis = re.findall(r"-cp3([0-9]{1,2})(t?)m?-", " ".join(wheel_tags))
    if not abis:
        return bool(wheel_tags)
    return any(int(minor) >= python.minor and bool(suffix) == python.free_threaded for minor, suffix in abis)
