"""Reading dead ends off a proof: follow its requirements from the inputs until a package has no release left."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.graph import Requirement
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import Chain, DeadEnd, describe_dead_end, passed_over
from updater.resolver.prereleases import asks_for_prerelease
from updater.resolver.proof import Proof

_MAX_DETOURS = 500
"""How many choices of a release to make, beyond one for each package of the proof."""


def dead_ends(proof: Proof, *, only_on: str = "", newest_first: bool = True) -> Iterator[DeadEnd]:
    """Yield the dead ends of a proof, first those below the newest release of each package or else the preferred one.

    There may be none, if releases only rule each other out in a cycle.
    """
    walk = _Walk(proof, newest_first)
    stack = [iter([walk.start()])]
    for _ in range(len(proof.packages) + _MAX_DETOURS):
        step = None
        while stack and (step := next(stack[-1], None)) is None:
            stack.pop()
        if step is None:
            return
        stuck = walk.stuck_packages(step)
        yield from (walk.describe(step, name) for name in stuck if only_on in ("", name))
        if not stuck:
            stack.append(walk.next_steps(step))


class _Step(NamedTuple):
    """Some releases of the proof, and the requirements of the proof that they lead to."""

    chosen: Mapping[str, Version | None]
    """None stands for a release that has no part in the proof."""
    chains: Mapping[str, Sequence[Chain]]
    """By the package that they end at."""
    changed: Sequence[str]
    """The packages that have more chains than in the step before."""

    def dependencies_on(self, name: str) -> list[Dependency]:
        return [chain[-1].dependency for chain in self.chains[name]]


class _Walk:
    """The steps through one proof."""

    def __init__(self, proof: Proof, newest_first: bool) -> None:
        self._proof = proof
        self._newest_first = newest_first
        self._children = {
            name: sorted({need.dependency.name for needs in by_version.values() for need in needs})
            for name, by_version in proof.needs.items()
        }
        self._order = self._parents_first()
        problem = proof.candidates.problem
        all_needs = (need for by_version in proof.needs.values() for needs in by_version.values() for need in needs)
        dependencies = {need.dependency for need in all_needs}
        asked = {dependency.name for dependency in dependencies if asks_for_prerelease(problem.index, dependency)}
        self._candidates = Candidates(replace(problem, asked_prereleases=problem.asked_prereleases | asked))

    def start(self) -> _Step:
        chains: dict[str, list[Chain]] = {}
        for line in self._proof.lines:
            shown = self._line_to_show(line)
            chains.setdefault(line.dependency.name, []).append([Requirement(shown.dependency, shown)])
        return _Step({}, chains, list(chains))

    def stuck_packages(self, step: _Step) -> list[str]:
        stuck = []
        for name in step.changed:
            rejected = self._proof.rejections.get(name, {})
            if all(version in rejected for version in self._candidates.versions(name, step.dependencies_on(name))):
                stuck.append(name)
        return stuck

    def next_steps(self, step: _Step) -> Iterator[_Step]:
        """One for each release of the next package. None at all if a cycle has ruled out a chosen release."""
        for name in step.changed:
            version = step.chosen.get(name)
            if version and not all(dependency.allows(version) for dependency in step.dependencies_on(name)):
                return
        for name in self._order:
            if name in step.chains and name not in step.chosen:
                dependencies = step.dependencies_on(name)
                for version in self._versions_in_proof(name):
                    if all(dependency.allows(version) for dependency in dependencies):
                        yield self._choose(step, name, version)
                yield _Step({**step.chosen, name: None}, step.chains, ())
                return

    def describe(self, step: _Step, name: str) -> DeadEnd:
        lines = [line for line in self._candidates.problem.lines if line.dependency.name == name]
        chains: list[Chain] = [[Requirement(line.dependency, line)] for line in lines]
        chains += [chain for chain in step.chains[name] if len(chain) > 1]
        dead_end = describe_dead_end(self._candidates, name, chains, self._proof.rejections.get(name, {}))
        parents = {origin.name: origin for chain in chains for _, origin in chain if isinstance(origin, Release)}
        newer = [passed_over(self._candidates, parents[parent], step.dependencies_on(parent)) for parent in parents]
        return replace(dead_end, passed_over=tuple(filter(None, newer)))

    def _versions_in_proof(self, name: str) -> list[Version]:
        versions = sorted(self._proof.needs[name], reverse=True)
        if not self._newest_first:
            preferred = self._candidates.preferred_version(name)
            versions.sort(key=lambda version: version != preferred)
        return versions

    def _choose(self, step: _Step, name: str, version: Version) -> _Step:
        chosen = {**step.chosen, name: version}
        chains = dict(step.chains)
        changed = []
        # A release may request another extra of one that was chosen before it.
        parents = [name]
        while parents:
            parent = parents.pop()
            parent_version = chosen.get(parent)
            needs = self._proof.needs[parent][parent_version] if parent_version else []
            for dependency, release, extra in sorted(needs, key=lambda need: str(need.dependency)):
                requirement = Requirement(dependency, release)
                child = dependency.name
                known = chains.get(child, ())
                # A dependency of an extra is there because of whoever requested that extra.
                requesters = [chain for chain in chains[parent] if not extra or extra in chain[-1].dependency.extras]
                if requesters and all(chain[-1] != requirement for chain in known):
                    chains[child] = [*known, [*self._narrowest(parent, requesters), requirement]]
                    changed.append(child)
                    parents.append(child)
        return _Step(chosen, chains, list(dict.fromkeys(changed)))

    def _narrowest(self, name: str, chains: Sequence[Chain]) -> Chain:
        """The chain that allows the fewest versions. It says why no other release was taken."""
        if len(chains) == 1:
            return chains[0]
        masks = self._candidates.version_masks(name)
        return min(chains, key=lambda chain: (masks.matching(chain[-1].dependency.specifier).bit_count(), len(chain)))

    def _line_to_show(self, line: InputLine) -> InputLine:
        """Of two lines for the same thing, the one with bounds is shown, for the same reason."""
        wanted = line.dependency
        for other in line, *self._candidates.problem.lines:
            is_same = (other.dependency.name, other.dependency.extras) == (wanted.name, wanted.extras)
            if is_same and other.dependency.specifier and not other.constraint:
                return other
        return line

    def _parents_first(self) -> list[str]:
        """The packages that have dependencies in the proof, in reverse postorder, which also allows for cycles."""
        finished = []
        seen = set()
        stack = [("", iter([line.dependency.name for line in reversed(self._proof.lines)]))]
        while stack:
            child = next(stack[-1][1], None)
            if child is None:
                finished.append(stack.pop()[0])
            elif child in self._children and child not in seen:
                seen.add(child)
                stack.append((child, reversed(self._children[child])))
        return finished[-2::-1]
