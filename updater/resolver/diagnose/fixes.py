"""The changes that a refusal can suggest. Each can be applied to a problem, to try it before it is printed."""

from __future__ import annotations

from dataclasses import replace

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.markers import marker_matches
from updater.model.patterns import NamePatterns
from updater.model.target import Python
from updater.model.values import dataclass
from updater.resolver.problem import ResolutionProblem
from updater.resolver.request import TargetRequest


@dataclass(frozen=True)
class Fix:
    """A change to an input or a setting. `str` of it tells the user what to do."""

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        """Return a problem as it would be after the change."""
        return problem


@dataclass(frozen=True)
class RequestFix(Fix):
    """A change to the target or the policy, after which every file must be judged again."""

    def edit(self, request: TargetRequest) -> TargetRequest:
        """Return a request as it would be after the change."""
        raise NotImplementedError


@dataclass(frozen=True)
class RaiseMinVersion(RequestFix):
    """Raise the `glibc` or `macos` setting."""

    runtime: str
    version: tuple[int, int]

    def __str__(self) -> str:
        return f'set {self.runtime} = "{self.version[0]}.{self.version[1]}"'

    def edit(self, request: TargetRequest) -> TargetRequest:
        platform = request.target.platform
        if platform.runtime != self.runtime:
            return request
        raised = replace(platform, min_version=max(platform.min_version, self.version))
        return replace(request, target=replace(request.target, platform=raised))


@dataclass(frozen=True)
class NamePatch(RequestFix):
    """Lock for one patch release of a Python."""

    python: Python

    def __str__(self) -> str:
        return f'name the patch release that you use in python, such as "{self.python}"'

    def edit(self, request: TargetRequest) -> TargetRequest:
        if request.target.python.sort_key != self.python.sort_key:
            return request
        return replace(request, target=replace(request.target, python=self.python))


@dataclass(frozen=True)
class AllowYanked(RequestFix):
    """Add a package to `allow-yanked`."""

    name: str

    def __str__(self) -> str:
        return f'add allow-yanked = ["{self.name}"]'

    def edit(self, request: TargetRequest) -> TargetRequest:
        lock_set = request.policy.lock_set
        lock_set = replace(lock_set, allow_yanked=NamePatterns((*lock_set.allow_yanked.patterns, self.name)))
        return replace(request, policy=replace(request.policy, lock_set=lock_set))


@dataclass(frozen=True)
class ExemptFromCooldown(RequestFix):
    """Add a package to `cooldown-exempt`."""

    name: str

    def __str__(self) -> str:
        return f'wait, or add cooldown-exempt = ["{self.name}"]'

    def edit(self, request: TargetRequest) -> TargetRequest:
        lock_set = request.policy.lock_set
        lock_set = replace(lock_set, cooldown_exempt=NamePatterns((*lock_set.cooldown_exempt.patterns, self.name)))
        return replace(request, policy=replace(request.policy, lock_set=lock_set))


@dataclass(frozen=True)
class AllowSdist(Fix):
    """Add a package to `allow-sdist`. Trying it runs no build, so the metadata is that of the release's files."""

    name: str

    def __str__(self) -> str:
        return f'add "{self.name}" to allow-sdist'

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        return replace(problem, assumed_source=problem.assumed_source | {self.name})


@dataclass(frozen=True)
class AllowPrerelease(Fix):
    """Ask for the pre-releases of a package."""

    name: str
    version: Version

    def __str__(self) -> str:
        return f"name the pre-release {self.name} {self.version} in an input, or lock with --pre"

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        return replace(problem, assumed_prereleases=problem.assumed_prereleases | {self.name})


@dataclass(frozen=True)
class Override(Fix):
    """Replace what releases require of a package."""

    dependency: Dependency
    is_configurable: bool
    """Whether one entry of `override-dependencies` does this, and no harm to other targets."""

    def __str__(self) -> str:
        if not self.is_configurable:
            return "loosen one of these"
        return f'as a last resort, add override-dependencies = ["{self.dependency}"]'

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        name = self.dependency.name
        lines = [line for line in problem.lines if not line.can_be_overridden or line.dependency.name != name]
        # As in uv, it replaces the input's own requirements, even those whose markers do not match.
        written = problem.index.policy.written_lines(problem.target) if self.is_configurable else []
        for line in [*problem.lines, *written]:
            if line.dependency.name == name and line.can_be_overridden and self.dependency.applies_to(problem.target):
                lines.append(replace(line, dependency=replace(self.dependency, overrides=line.dependency)))
                break
        problem = problem.knowing_extras({name: self.dependency.extras})
        entry = InputLine(self.dependency, "override-dependencies", 0)
        return replace(problem, lines=lines, assumed_overrides={**problem.assumed_overrides, name: entry})


@dataclass(frozen=True)
class Exclude(Fix):
    """Leave a package out wherever a marker matches."""

    name: str
    marker: str

    def __str__(self) -> str:
        return f'if {self.name} is not needed there, add exclude-dependencies = ["{self.name}; {self.marker}"]'

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        return _without_package(problem, self.name) if marker_matches(self.marker, problem.target) else problem


@dataclass(frozen=True)
class Supply(Fix):
    """Make a package available, in a way that cannot be tried. It is left out, to find what else is in the way."""

    name: str
    advice: str

    def __str__(self) -> str:
        return self.advice

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        return _without_package(problem, self.name)


@dataclass(frozen=True)
class LineFix(Fix):
    """A change to some input lines of one package."""

    lines: tuple[InputLine, ...]

    @property
    def name(self) -> str:
        """The package."""
        return self.lines[0].dependency.name

    @property
    def locations(self) -> str:
        """The lines, for messages."""
        return " and ".join(dict.fromkeys(line.location for line in self.lines))

    def covers(self, line: InputLine) -> bool:
        """Return whether a line is one of `lines`, perhaps changed by another fix, and no override replaces it."""
        if line.dependency.name != self.name or line.dependency.overrides:
            return False
        return any(line.location == own.location for own in self.lines)


@dataclass(frozen=True)
class RemoveLines(LineFix):
    """Remove lines or, with a marker, keep them only where it matches."""

    marker: str = ""

    def __str__(self) -> str:
        return f"add the marker {self.marker} to {self.locations}" if self.marker else f"remove {self.locations}"

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        if self.marker and marker_matches(self.marker, problem.target):
            return problem
        return replace(problem, lines=[line for line in problem.lines if not self.covers(line)])


@dataclass(frozen=True)
class RemoveBounds(LineFix):
    """Let lines allow any version."""

    def __str__(self) -> str:
        return f"remove the bounds on {self.name} in {self.locations}"

    def apply(self, problem: ResolutionProblem) -> ResolutionProblem:
        lines = [
            replace(line, dependency=replace(line.dependency, specifier="")) if self.covers(line) else line
            for line in problem.lines
        ]
        return replace(problem, lines=lines)


@dataclass(frozen=True)
class AllowVersion(LineFix):
    """Let lines allow one more version. `Trials` applies all of these at once, since they may concern one line."""

    version: Version
    base_sets: tuple[tuple[str, str], ...] = ()
    """The name and the input of each set whose lock has one of the lines."""

    def __str__(self) -> str:
        release = f"{self.name} {self.version}"
        written = tuple(line for line in self.lines if not line.from_lock)
        steps = [f"change {LineFix(written).locations} to allow {release}"] if written else []
        for set_name, path in self.base_sets:
            steps.append(f"have the set {set_name} take {release}, with a bound in {path}")
        return ", and ".join(steps)


def _without_package(problem: ResolutionProblem, name: str) -> ResolutionProblem:
    lines = [line for line in problem.lines if line.dependency.name != name]
    return replace(problem, lines=lines, ignored=problem.ignored | {name})
