"""Sets of dependencies that no solution can have. A search learns them, and a refusal is traced through them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

from updater.model.dependency import Dependency
from updater.model.release import Release


@dataclass(frozen=True, eq=False)
class Conflict:
    """Dependencies that cannot all be met, since together they leave no release of one package."""

    dependencies: frozenset[Dependency]
    name: str
    requirements: tuple[Dependency, ...]
    """Those of `dependencies` that are on the package. The problem's lines on it count too."""
    causes: tuple[tuple[Release, Conflict], ...] = ()
    """Each release that installs and meets `requirements`, best first, with the conflict that it would complete."""

    def steps(self) -> Iterator[Conflict]:
        """Yield this conflict and every one that it follows from, once each."""
        seen = {self}
        queue = deque([self])
        while queue:
            conflict = queue.popleft()
            yield conflict
            for _, cause in conflict.causes:
                if cause not in seen:
                    seen.add(cause)
                    queue.append(cause)


class ConflictSet:
    """Conflicts, which can be looked up by their dependencies."""

    def __init__(self, conflicts: Iterable[Conflict] = ()) -> None:
        self._by_dependency: dict[Dependency, list[Conflict]] = {}
        self._keys: set[frozenset[Dependency]] = set()
        for conflict in conflicts:
            self.add(conflict)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, conflict: Conflict) -> bool:
        return conflict.dependencies in self._keys

    def add(self, conflict: Conflict) -> None:
        """Add a conflict, unless one with the same dependencies is here already."""
        if conflict not in self:
            self._keys.add(conflict.dependencies)
            for dependency in conflict.dependencies:
                self._by_dependency.setdefault(dependency, []).append(conflict)

    def completed_by(self, added: Sequence[Dependency], in_force: Set[Dependency]) -> Iterator[Conflict]:
        """Yield the conflicts that some dependencies would complete, given those that are in force."""
        for dependency in filter(self._by_dependency.__contains__, added):
            for conflict in self._by_dependency[dependency]:
                if not (conflict.dependencies - in_force).difference(added):
                    yield conflict
