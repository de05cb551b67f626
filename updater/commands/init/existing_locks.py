"""The locks that a project has, in any format, and what is known of each."""

from __future__ import annotations

from dataclasses import dataclass, field

from updater.commands.init.readers.bazel_hubs import LockUse
from updater.commands.init.readers.bazel_rules import CompileRule
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.project_locks import ProjectLock, read_project_lock
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.requirement_locks import RequirementLock, looks_like_a_lock, read_requirement_lock
from updater.model.errors import UsageError
from updater.model.lock import Pin
from updater.model.release import File
from updater.model.target import Target


@dataclass(frozen=True, eq=False)
class ExistingLock:
    """A lock, with the hubs that read it and the target that writes it."""

    path: str
    content: RequirementLock | ProjectLock
    uses: list[LockUse] = field(default_factory=list)
    rule: CompileRule | None = None

    @property
    def hub(self) -> str:
        """The first hub that reads it, or nothing."""
        return self.uses[0].hub if self.uses else ""

    @property
    def pins(self) -> list[Pin]:
        """All its pins, whatever they are for."""
        if isinstance(self.content, RequirementLock):
            return list(self.content.lock.pins)
        positions = range(len(self.content.packages))
        return _as_pins(self.content, list(positions))

    @property
    def records_dependencies(self) -> bool:
        """Whether it says why its pins are there, so that a package that is no pin's parent needs none."""
        if isinstance(self.content, RequirementLock):
            return any(self.content.via.values())
        return any(package.dependencies for package in self.content.packages)

    def pins_for(self, target: Target) -> dict[str, Pin]:
        """Return the pins that it installs on a target, by name. Of two for one name, the newer wins."""
        if isinstance(self.content, RequirementLock):
            return self.content.lock.pins_for(target)
        pins = _as_pins(self.content, self.content.positions_for(target))
        return {pin.name: pin for pin in sorted(pins, key=lambda pin: (pin.name, pin.version))}

    def parents(self, name: str) -> list[str]:
        """Return the packages that it says need a package."""
        return self.content.parents(name)

    def is_copied_to(self, recipe: Recipe) -> bool:
        """Return whether a new input has its text, and it has lines that only an input may have."""
        if not isinstance(self.content, RequirementLock) or self.content.is_generated:
            return False
        return bool(recipe.is_copy_of_lock and self.content.lock.unexpected_lines)

    def with_dependencies(self, names: set[str]) -> set[str]:
        """Return some packages with all that it says they need, directly or not."""
        children: dict[str, list[str]] = {}
        for pin in self.pins:
            for parent in self.parents(pin.name):
                children.setdefault(parent, []).append(pin.name)
        reached = set(names)
        pending = list(names)
        while pending:
            new = set(children.get(pending.pop(), ())) - reached
            reached |= new
            pending += new
        return reached


def find_locks(project: Project) -> list[ExistingLock]:
    """Return the locks that Bazel reads, then those that it writes, then any other file that looks like one."""
    tree = project.tree
    rules = {rule.lock_path: rule for rule in reversed(project.compile_rules)}
    paths = [use.lock_path for use in project.lock_uses]
    paths += [rule.lock_path for rule in project.compile_rules]
    paths += [path for path in tree.requirement_files if looks_like_a_lock(tree, path)]
    paths += tree.project_locks

    locks = []
    for path in dict.fromkeys(path for path in paths if path not in project.foreign_locks):
        uses = [use for use in project.lock_uses if use.lock_path == path]
        if not tree.exists(path) and not (uses and path in rules):
            origin = uses[0].origin if uses else rules[path].recipe.origin
            project.evidence.not_adopted(origin, f"there is no file {path}")
            continue
        content = _read_content(project, path)
        if content:
            locks.append(ExistingLock(path, content, uses, rules.get(path)))
    return locks


def _read_content(project: Project, path: str) -> RequirementLock | ProjectLock | None:
    tree = project.tree
    try:
        if path in tree.project_locks:
            return read_project_lock(tree, path)
        text = tree.text(path)
        return None if path in tree.unreadable else read_requirement_lock(tree, path, text)
    except UsageError as error:
        project.evidence.unreadable(error.findings)
        return None


def _as_pins(lock: ProjectLock, positions: list[int]) -> list[Pin]:
    pins = []
    for position in positions:
        package = lock.packages[position]
        files = tuple(File("", sha256) for sha256 in package.hashes)
        if package.version and not package.other_source:
            pins.append(Pin(package.name, package.version, files=files, sealed=False, line=package.origin.line or 0))
    return pins
