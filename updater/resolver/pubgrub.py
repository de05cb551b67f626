"""The PubGrub algorithm, for packages that each have a finite list of versions. It knows nothing of Python packaging.

A set of versions is a bit mask. Bit 0 stands for "not installed", and each further bit for one version.
The words are those of the algorithm's description, doc/solver.md in the repository of Dart's pub.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

ABSENT = 1
ANY = -1

MAX_STEPS = 10_000_000
"""A step is one look at an incompatibility."""

# As in uv, a package with this many conflicts is decided early, and one that has caused this many is decided late.
_CONFLICTS_BEFORE_REORDERING = 5
# A package of which this many versions have failed goes last, since a shorter history than its own may end the search.
_TRIES_BEFORE_GIVING_WAY = 128
_ONE_VERSION, _EARLY, _USUAL, _LATE, _LAST = range(5)

Package = TypeVar("Package", bound=Hashable)


class Incompatibility(Struct, Generic[Package], eq=False):
    """In no solution is every one of these packages within its term.

    It comes from a `fact` that the provider knows, or it follows from two `causes`.
    """

    terms: dict[Package, int]
    fact: object = None
    causes: tuple[Incompatibility[Package], ...] = ()

    def facts(self) -> Iterator[object]:
        """Yield the provider's facts that this follows from."""
        seen = {self}
        stack = [self]
        while stack:
            step = stack.pop()
            if not step.causes:
                yield step.fact
            for cause in step.causes:
                if cause not in seen:
                    seen.add(cause)
                    stack.append(cause)


class Provider(Protocol[Package]):
    """Tells the solver about packages, as it comes to them."""

    def choose(self, package: Package, allowed: Mapping[Package, int]) -> int | Incompatibility[Package]:
        """Return the best of the versions that are still allowed for a package, or why none of them can be used."""

    def dependencies(self, package: Package, version: int) -> Iterator[Incompatibility[Package]]:
        """Yield what a version needs. The solver reads on only for as long as the version may still fit."""

    def review(self, solution: Mapping[Package, int]) -> Incompatibility[Package] | None:
        """Return an incompatibility that a finished solution has, or None to accept it."""


class NoSolution(Exception):
    """Some of the provider's facts contradict each other."""

    def __init__(self, facts: list[object]) -> None:
        self.facts = facts


class TooManySteps(Exception):
    """The search has passed MAX_STEPS."""

    def __init__(self, most_conflicts: list[Hashable]) -> None:
        self.most_conflicts = most_conflicts
        """The packages that had conflicts, starting with the one that had the most."""


def solve(provider: Provider[Package], requirements: Iterable[Incompatibility[Package]]) -> dict[Package, int]:
    """Return the version of each package that is needed. Raises NoSolution or TooManySteps."""
    return _Search(provider).run(requirements)


class _Assignment(Struct):
    """One narrowing of the versions that are allowed for a package."""

    position: int
    """In the order of all assignments."""
    level: int
    """How many decisions had been made, with this one."""
    allowed: int
    cause: Incompatibility[Any] | None
    """None for a decision."""


class _Search(Generic[Package]):
    """One run of the algorithm."""

    def __init__(self, provider: Provider[Package]) -> None:
        self._provider = provider
        self._steps = 0
        self._unread: dict[tuple[Package, int], Iterator[Incompatibility[Package]]] = {}
        """The dependencies of each version that has been tried, from where the reading stopped."""

        # The partial solution.
        self._decisions: dict[Package, int] = {}
        self._allowed: defaultdict[Package, int] = defaultdict(lambda: ANY)
        self._assignments: defaultdict[Package, list[_Assignment]] = defaultdict(list)
        self._trail: list[Package] = []
        """The package of each assignment, in order."""

        self._active: defaultdict[Package, list[Incompatibility[Package]]] = defaultdict(list)
        """The incompatibilities of each package, but for those that are set aside."""
        self._set_aside: list[tuple[int, Package, list[Incompatibility[Package]]]] = []
        """Those that cannot come true until a level is undone, with that level."""

        # The order of decisions.
        self._queue: list[tuple[int, int, Package]] = []
        self._queued: dict[Package, int] = {}
        """The rank of each package that is needed and not decided. Entries of the queue with another are stale."""
        self._first_seen: dict[Package, int] = {}
        self._ranks: dict[Package, int] = {}
        self._tries: dict[Package, int] = {}
        self._conflicts: Counter[Package] = Counter()
        self._conflicts_caused: Counter[Package] = Counter()
        self._to_postpone: list[Package] = []

    def run(self, requirements: Iterable[Incompatibility[Package]]) -> dict[Package, int]:
        for requirement in requirements:
            self._learn(requirement)
        while True:
            while self._to_postpone:
                self._postpone(self._to_postpone.pop())
            package = self._next_package()
            if package is not None:
                self._try_best_version(package)
            elif objection := self._provider.review(self._decisions):
                self._learn(objection)
            else:
                return self._decisions

    def _try_best_version(self, package: Package) -> None:
        version = self._provider.choose(package, self._allowed)
        if isinstance(version, Incompatibility):
            self._learn(version)
            return
        obstacle = self._obstacle_to(package, version)
        if obstacle is None:
            self._decisions[package] = version
            self._assign(package, version, None)
        elif len(obstacle.terms) > 1:
            self._count_conflict(package, obstacle)
        self._propagate(package)

    def _obstacle_to(self, package: Package, version: int) -> Incompatibility[Package] | None:
        """An incompatibility that deciding on a version would make true."""
        self._steps += len(self._active[package])
        for incompatibility in self._active[package]:
            if self._would_hold(incompatibility, package, version):
                return incompatibility
        if (package, version) not in self._unread:
            self._unread[package, version] = self._provider.dependencies(package, version)
            self._count_try(package)
        for incompatibility in self._unread[package, version]:
            self._add(incompatibility)
            if self._would_hold(incompatibility, package, version):
                return incompatibility
        return None

    def _would_hold(self, incompatibility: Incompatibility[Package], package: Package, version: int) -> bool:
        for other, term in incompatibility.terms.items():
            if (version if other == package else self._allowed[other]) & ~term:
                return False
        return True

    def _add(self, incompatibility: Incompatibility[Package]) -> None:
        for package in incompatibility.terms:
            self._active[package].append(incompatibility)
            self._first_seen.setdefault(package, len(self._first_seen))

    def _learn(self, incompatibility: Incompatibility[Package]) -> None:
        if not incompatibility.terms:
            raise NoSolution(list(incompatibility.facts()))
        self._add(incompatibility)
        self._propagate(next(iter(incompatibility.terms)))

    def _assign(self, package: Package, term: int, cause: Incompatibility[Package] | None) -> None:
        allowed = self._allowed[package] = self._allowed[package] & term
        self._assignments[package].append(_Assignment(len(self._trail), len(self._decisions), allowed, cause))
        self._trail.append(package)
        self._enqueue(package)

    def _propagate(self, first: Package) -> None:
        """Derive all that follows from a change to one package."""
        changed = [first]
        while changed:
            conflict = self._derive_from(changed.pop(), changed)
            if conflict:
                changed = [self._resolve(conflict)]

    def _derive_from(self, package: Package, changed: list[Package]) -> Incompatibility[Package] | None:
        """Where all terms of an incompatibility hold but one, make that one false. Returns one whose terms all hold."""
        incompatibilities = self._active[package]
        self._steps += len(incompatibilities)
        if self._steps > MAX_STEPS:
            raise TooManySteps([package for package, _ in self._conflicts.most_common()])

        allowed = self._allowed
        still_open = []
        settled = []
        for incompatibility in incompatibilities:
            undetermined = []
            for other, term in incompatibility.terms.items():
                if not allowed[other] & term:
                    settled.append(incompatibility)
                    break
                if allowed[other] & ~term:
                    undetermined.append(other)
            else:
                if not undetermined:
                    return incompatibility
                if len(undetermined) > 1:
                    still_open.append(incompatibility)
                    continue
                other = undetermined[0]
                self._assign(other, ~incompatibility.terms[other], incompatibility)
                settled.append(incompatibility)
                if not changed or changed[-1] != other:
                    changed.append(other)
        if settled:
            self._active[package] = still_open
            self._set_aside.append((len(self._decisions), package, settled))
        return None

    def _resolve(self, conflict: Incompatibility[Package]) -> Package:
        """Learn the root cause of a conflict, and undo decisions until it can be avoided. Returns what has changed."""
        incompatibility = conflict
        while incompatibility.terms:
            self._steps += 1
            satisfiers = {package: self._satisfier(package, term) for package, term in incompatibility.terms.items()}
            package = max(satisfiers, key=lambda package: satisfiers[package].position)
            last = satisfiers.pop(package)
            previous_level = max((satisfier.level for satisfier in satisfiers.values()), default=0)
            if previous_level < last.level:
                self._backtrack(previous_level)
                if incompatibility is not conflict:
                    self._add(incompatibility)
                self._count_conflict(package, incompatibility)
                self._assign(package, ~incompatibility.terms[package], incompatibility)
                return package
            assert last.cause, "a decision is the first assignment of its level"
            incompatibility = _resolvent(incompatibility, last.cause, package)
        raise NoSolution(list(incompatibility.facts()))

    def _satisfier(self, package: Package, term: int) -> _Assignment:
        """The first assignment after which a term held."""
        assignments = self._assignments[package]
        return assignments[bisect_left(assignments, True, key=lambda assignment: not assignment.allowed & ~term)]

    def _backtrack(self, level: int) -> None:
        undone = set()
        while self._trail and self._assignments[self._trail[-1]][-1].level > level:
            package = self._trail.pop()
            assignments = self._assignments[package]
            if assignments.pop().cause is None:
                del self._decisions[package]
            self._allowed[package] = assignments[-1].allowed if assignments else ANY
            undone.add(package)
        for package in undone:
            self._enqueue(package)
        self._take_up_again(level)

    def _take_up_again(self, level: int) -> None:
        """Those about releases that have failed stay aside, or each failure would be looked at after every other."""
        still_settled = []
        while self._set_aside and self._set_aside[-1][0] > level:
            _, package, incompatibilities = self._set_aside.pop()
            settled: list[Incompatibility[Package]] = []
            for incompatibility in incompatibilities:
                may_hold = all(self._allowed[other] & term for other, term in incompatibility.terms.items())
                (self._active[package] if may_hold else settled).append(incompatibility)
            if settled:
                still_settled.append((level, package, settled))
        self._set_aside += still_settled

    def _enqueue(self, package: Package) -> None:
        """Give a package its place in the order of decisions, after any change to it."""
        allowed = self._allowed[package]
        if allowed & ABSENT or package in self._decisions:
            self._queued.pop(package, None)
            return
        rank = _ONE_VERSION if allowed.bit_count() == 1 else self._ranks.get(package, _USUAL)
        if rank == _LAST:
            rank += allowed.bit_count()
        if rank != self._queued.get(package):
            self._queued[package] = rank
            heapq.heappush(self._queue, (rank, self._first_seen[package], package))

    def _next_package(self) -> Package | None:
        while self._queue:
            rank, _, package = self._queue[0]
            if rank == self._queued.get(package):
                return package
            heapq.heappop(self._queue)
        return None

    def _count_try(self, package: Package) -> None:
        self._tries[package] = self._tries.get(package, 0) + 1
        if self._tries[package] == _TRIES_BEFORE_GIVING_WAY:
            self._ranks[package] = _LAST
            self._enqueue(package)

    def _count_conflict(self, package: Package, incompatibility: Incompatibility[Package]) -> None:
        """Otherwise the newest release of one package could send another through its whole history."""
        self._conflicts[package] += 1
        if self._conflicts[package] == _CONFLICTS_BEFORE_REORDERING:
            self._ranks[package] = _EARLY
            self._enqueue(package)
            self._to_postpone += self._indirect_culprits(package, incompatibility)
        for culprit in incompatibility.terms:
            if culprit != package:
                self._conflicts_caused[culprit] += 1
                if self._conflicts_caused[culprit] == _CONFLICTS_BEFORE_REORDERING:
                    self._to_postpone.append(culprit)

    def _indirect_culprits(self, package: Package, incompatibility: Incompatibility[Package]) -> list[Package]:
        """A package that nothing needs yet has no decision to undo. The culprits are those that ruled it out."""
        not_needed = [other for other in incompatibility.terms if self._allowed[other] & ABSENT]
        seen = {package, *incompatibility.terms}
        culprits: list[Package] = []
        for dependency in not_needed:
            for assignment in self._assignments[dependency]:
                assert assignment.cause, "a package that is decided is needed"
                for other in assignment.cause.terms:
                    if other not in seen:
                        seen.add(other)
                        (not_needed if self._allowed[other] & ABSENT else culprits).append(other)
        return [culprit for culprit in culprits if culprit in self._decisions]

    def _postpone(self, culprit: Package) -> None:
        if culprit in self._ranks:
            return
        self._ranks[culprit] = _LATE
        self._enqueue(culprit)
        if culprit in self._decisions:
            self._backtrack(self._assignments[culprit][-1].level - 1)


def _resolvent(
    first: Incompatibility[Package], second: Incompatibility[Package], pivot: Package
) -> Incompatibility[Package]:
    """What follows from two incompatibilities that each rule out some versions of the pivot."""
    terms = dict(first.terms)
    for package, term in second.terms.items():
        terms[package] = terms[package] | term if package == pivot else terms.get(package, ANY) & term
    if terms[pivot] == ANY:
        del terms[pivot]
    return Incompatibility(terms, causes=(first, second))
