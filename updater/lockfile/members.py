"""Which members a target needs, and whether they are what is asked of them."""

from __future__ import annotations

from collections.abc import Iterator

from updater.model.active import overridden_dependencies
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement
from updater.project.policy import Policy


def member_requirements(policy: Policy, graph: Graph) -> dict[str, list[Requirement]]:
    """Return the requirements on each member that the inputs or the releases of a graph lead to."""
    if not policy.members:
        return {}
    overrides, target = policy.overrides, graph.target
    lines = policy.written_lines(target)
    from_releases = [
        Requirement(dependency, release)
        for name, release in graph.releases.items()
        for dependency in overridden_dependencies(release.requires, target, graph.active_extras(name), overrides)
    ]
    lines += overrides.lines_of_members([dependency for dependency, _ in from_releases], target)
    from_lines = [
        Requirement(line.dependency, line) for line in overrides.effective_lines(dict.fromkeys(lines), target)
    ]

    by_member: dict[str, list[Requirement]] = {}
    for requirement in *from_lines, *from_releases:
        if requirement.dependency.name in policy.members:
            by_member.setdefault(requirement.dependency.name, []).append(requirement)
    return {name: found for name, found in by_member.items() if not all(each.is_constraint for each in found)}


def unmet_member_requirements(policy: Policy, graph: Graph) -> Iterator[Finding]:
    """Yield an error for each requirement that asks for another version of a member, or for an extra that it lacks."""
    for name, requirements in member_requirements(policy, graph).items():
        member = policy.members[name]
        for requirement in requirements:
            dependency, origin = requirement
            path, line = (origin.path, origin.line) if isinstance(origin, InputLine) else (None, None)
            missing = sorted(dependency.extras - member.requirements.keys())
            if not member.meets(dependency):
                summary = f"{requirement}, and {member.folder} has version {member.version}"
                change = (
                    "change the requirement" if isinstance(origin, InputLine) else f"move {origin.name} with lock -P"
                )
                fix = f'{change}, or the version, or add override-dependencies = ["{name}"]'
                yield Finding(code=Code.MEMBER_VERSION, summary=summary, fix=fix, path=path, line=line, package=name)
            elif missing and path:
                summary = f"{requirement}, and {member.folder} has no extra {missing[0]}"
                yield Finding(code=Code.NO_SUCH_EXTRA, summary=summary, fix="correct the extra", path=path, line=line)
