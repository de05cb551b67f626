"""Everything that keeps a target from being locked, with fixes that have been tried.

A proof has only one of the reasons. So read one dead end off it, apply a fix for it, and search again until there is a
solution. Then drop each fix that the solution can do without, and look for a better one in place of each that is left.
After every step the fixes together give a solution, and none of them can be spared.
"""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import DeadEnd, conflicting_lines
from updater.resolver.diagnose.fixes import AllowSdist, AllowVersion, Fix, LineFix, RaiseMinVersion, RemoveLines
from updater.resolver.diagnose.proof_walk import dead_ends
from updater.resolver.diagnose.remedies import remedies_for
from updater.resolver.diagnose.suggestions import suggest_versions
from updater.resolver.diagnose.trials import Trials
from updater.resolver.problem import ResolutionProblem
from updater.resolver.proof import Proof

MAX_BLOCKERS = 50
_MAX_DESCRIPTIONS = 10

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Obstacle:
    """A dead end that is really in the way."""

    dead_end: DeadEnd
    fixes: tuple[Fix, ...]
    """Together they remove it. Other obstacles may have the same ones."""
    options: Sequence[Fix]
    """What else may remove it, best first."""
    shares_fixes: bool = False
    """Whether its fixes were chosen for another obstacle."""


class Diagnosis:
    """The obstacles of one problem that has no solution. It belongs to one thread at a time."""

    def __init__(self, unsolvable: ResolutionProblem, proof: Proof | None, similar: Diagnosis | None = None) -> None:
        """`similar` is that of another target. The versions that worked there are tried first."""
        self._known: Sequence[Obstacle] = similar.obstacles if similar else ()
        self._proofs: dict[Fix, Proof | None] = {}
        """Why there was no solution without each fix, when that was last tried."""
        self.problem = unsolvable
        self.obstacles: list[Obstacle] = []
        # The preferred versions are tried first only because the lock has their metadata.
        all_movable = replace(unsolvable, minimal_upgrade=frozenset(), movable=None)
        self._trials: Trials = Trials(all_movable, proof, similar._trials if similar else None)

        log.info("finding what blocks %s", unsolvable.target)
        self.is_complete = self._collect_obstacles()
        """False if the search stopped at MAX_BLOCKERS, or at the limit of the solver."""
        if self.is_complete:
            self._drop_needless_obstacles()
            for obstacle in self.obstacles:
                self._improve(obstacle)
            # The other targets start from this solution.
            self.works(self.fixes)

    @property
    def fixes(self) -> list[Fix]:
        """The fixes of all obstacles, once each."""
        return list(dict.fromkeys(fix for obstacle in self.obstacles for fix in obstacle.fixes))

    def fixed_problem(self) -> ResolutionProblem:
        """Return the problem as it would be after all the fixes."""
        fixed = self._trials.problem_with(self.fixes)
        return replace(fixed, minimal_upgrade=self.problem.minimal_upgrade, movable=self.problem.movable)

    def works(self, fixes: Collection[Fix]) -> bool:
        """Return whether some fixes give the problem a solution."""
        return self._trials.works(fixes)

    def alternatives(self, obstacle: Obstacle) -> list[Fix]:
        """Return the options of an obstacle that work in place of its fixes."""
        others = [fix for fix in self.fixes if fix not in obstacle.fixes]
        return [fix for fix in obstacle.options if fix not in obstacle.fixes and self.works([*others, fix])]

    def fixes_with_builds(self) -> list[Fix]:
        """Return the fixes with a source build in place of each that has one, if that works for all at once."""
        with_builds: list[Fix] = []
        for obstacle in self.obstacles:
            build = AllowSdist(obstacle.dead_end.name)
            has_build = any(isinstance(fix, AllowSdist) for fix in obstacle.fixes)
            with_builds += [build] if build in obstacle.options and not has_build else obstacle.fixes
        return with_builds if self.works(with_builds) else self.fixes

    def obstacles_to_report(self) -> list[Obstacle]:
        """Leave out those that only appeared behind a fix which has since been replaced, if no fix goes unsaid."""
        candidates = Candidates(self._trials.problem)
        reached = [
            obstacle
            for obstacle in self.obstacles
            if not obstacle.shares_fixes or _is_reached(obstacle.dead_end, candidates)
        ]
        shown = {fix for obstacle in reached for fix in obstacle.fixes}
        return [obstacle for obstacle in self.obstacles if obstacle in reached or not shown.issuperset(obstacle.fixes)]

    def adopt(self, old: Fix, new: Sequence[Fix]) -> None:
        """Use some fixes in place of one, and of any other that they make needless."""
        self._replace_fix(old, new)
        self.obstacles = [obstacle for obstacle in self.obstacles if obstacle.fixes]
        self._spare_others(new)

    def _replace_fix(self, old: Fix, new: Sequence[Fix]) -> None:
        for obstacle in self.obstacles:
            if old in obstacle.fixes:
                obstacle.shares_fixes = obstacle.shares_fixes or obstacle.fixes == (old,)
                obstacle.fixes = tuple(dict.fromkeys([*(fix for fix in obstacle.fixes if fix != old), *new]))

    def _collect_obstacles(self) -> bool:
        """Returns whether the fixes of the obstacles that were found give a solution."""
        for _ in range(MAX_BLOCKERS):
            graph, proof, _ = self._trials.outcome(self.fixes)
            if proof is None:
                return graph is not None
            obstacle = self._next_obstacle(proof)
            log.debug("%s: %s", self.problem.target_id, obstacle.dead_end.summary)
            (fix,) = obstacle.fixes
            if isinstance(fix, RaiseMinVersion):
                for lower in [other for other in self.fixes if isinstance(other, RaiseMinVersion)]:
                    self._replace_fix(lower, [fix])
            self.obstacles.append(obstacle)
        return False

    def _next_obstacle(self, proof: Proof) -> Obstacle:
        dead_end = next(dead_ends(proof), None)
        if dead_end is None:
            return Obstacle(conflicting_lines(proof.lines), (RemoveLines((proof.lines[-1],)),), [])
        remedies = remedies_for(dead_end, proof.candidates)
        untried = [fix for fix in remedies.most_revealing if fix not in self.fixes]
        return Obstacle(dead_end, (untried[0],), remedies.options)

    def _drop_needless_obstacles(self) -> None:
        count = len(self.obstacles)
        for fix in self.fixes:
            if self._can_spare(fix):
                self.obstacles = [obstacle for obstacle in self.obstacles if fix not in obstacle.fixes]
        if len(self.obstacles) < count:
            for obstacle in self.obstacles:
                self._describe_again(obstacle)

    def _describe_again(self, obstacle: Obstacle) -> None:
        """A dead end that was found behind a needless fix may name releases that only that fix led to."""
        old = obstacle.dead_end
        proof = self._trials.outcome(fix for fix in self.fixes if fix not in obstacle.fixes).proof
        if not proof or sum(other.fixes == obstacle.fixes for other in self.obstacles) > 1:
            return
        # An override also brings in the lines that are meant for other targets.
        required = {line.dependency.name for line in self.problem.lines}
        is_real = all(chain[0].dependency.name in required for chain in old.chains)
        for dead_end in islice(dead_ends(proof, only_on=old.name), _MAX_DESCRIPTIONS):
            if dead_end.code == old.code or not is_real:
                obstacle.dead_end = dead_end
                obstacle.options = remedies_for(dead_end, proof.candidates).options
                return

    def _can_spare(self, fix: Fix) -> bool:
        graph, self._proofs[fix], _ = self._trials.outcome(other for other in self.fixes if other != fix)
        return graph is not None

    def _improve(self, obstacle: Obstacle) -> None:
        """Give an obstacle the best fix that works. It may remove other obstacles too, which then share it."""
        others = {fix for other in self.obstacles if other is not obstacle for fix in other.fixes}
        if others.issuperset(obstacle.fixes):
            return
        # One version that removes all the obstacles of a package is better than a version and a setting.
        name = obstacle.dead_end.name
        unrelated = {fix for other in self.obstacles if other.dead_end.name != name for fix in other.fixes}
        better = self._version_changes(obstacle, unrelated)
        if not better and others != unrelated:
            better = self._version_changes(obstacle, others)
        if not better:
            best_option = next((fix for fix in obstacle.options if self.works([*others, fix])), None)
            better = (best_option,) if best_option else obstacle.fixes
        if better == obstacle.fixes:
            return

        obstacle.fixes = better
        self._spare_others(better)

    def _version_changes(self, obstacle: Obstacle, other_fixes: Collection[Fix]) -> tuple[Fix, ...]:
        """The change that removes the same obstacle on another target is tried first."""
        for known in self._known:
            match known.fixes:
                case (AllowVersion() as fix,) if known.dead_end.summary == obstacle.dead_end.summary:
                    if set(fix.lines) <= set(self.problem.lines) and self.works([*other_fixes, fix]):
                        return (fix,)
        return suggest_versions(self._trials, other_fixes, obstacle.dead_end)

    def _spare_others(self, added: Sequence[Fix]) -> None:
        """An override hides any change to its package's lines, so sparing one fix may let an earlier one be spared."""
        while True:
            doubtful = [fix for fix in self.fixes if fix not in added and self._may_be_needless(fix, added)]
            needless = next(filter(self._can_spare, doubtful), None)
            if needless is None:
                return
            self._replace_fix(needless, added)

    def _may_be_needless(self, fix: Fix, added: Sequence[Fix]) -> bool:
        """A change to the lines of packages that have no part in a proof leaves that proof standing."""
        proof = self._proofs.get(fix)
        if proof is None:
            return True
        return any(not isinstance(other, LineFix) or other.name in proof.packages for other in added)


def _is_reached(dead_end: DeadEnd, candidates: Candidates) -> bool:
    """Whether the releases that lead to a dead end are candidates with no fix at all."""
    if dead_end.rejected and not candidates.allows(dead_end.name, dead_end.rejected.version):
        return False
    origins = [requirement.origin for chain in dead_end.chains for requirement in chain]
    releases = [origin for origin in origins if isinstance(origin, Release)]
    return all(release.version in candidates.versions(release.name) for release in releases)
