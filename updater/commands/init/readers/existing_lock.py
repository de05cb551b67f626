"""A lock that a project has, in any format. `requirement_locks` and `project_locks` read them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from packaging.specifiers import SpecifierSet

from updater.commands.init.evidence import Origin
from updater.commands.init.readers.bazel_hubs import LockUse
from updater.commands.init.readers.bazel_rules import CompileRule
from updater.commands.init.readers.recipe import IndexOptions, ListChoice, Recipe
from updater.model.lock import LockHeader, Pin, UnexpectedLine
from updater.model.target import Target


class LockedIndex(NamedTuple):
    """The index that a lock says a package came from."""

    package: str
    url: str
    """Empty for the public index."""
    origin: Origin


@dataclass(frozen=True, eq=False, kw_only=True)
class ExistingLock(ABC):
    """A lock, with the hubs that read it and the target that writes it."""

    is_taken_over: ClassVar[bool]
    """Whether `lock` writes this very file from now on. If not, new locks take its pins, and it stays as it is."""

    path: str
    uses: list[LockUse] = field(default_factory=list)
    rule: CompileRule | None = None

    tool: str = ""
    """The tool that wrote it, if it says: uv, pdm, poetry or pip-compile."""
    own_recipes: list[Recipe]
    """What it says about how it was made, most trusted first."""
    header: LockHeader | None = None
    """If we wrote it, its targets."""
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    index_options: list[IndexOptions] = field(default_factory=list)
    """Its own lines that name an index."""
    index_of_each_pin: list[str] = field(default_factory=list)
    """If it records them, whatever the pins are for. An empty one is the public index."""
    direct_urls: Mapping[str, str] = field(default_factory=dict)
    """The URL of each package that is from none of the indexes. That of a git repository has the commit."""
    other_lines: tuple[UnexpectedLine, ...] = ()
    """Its lines that are not pins."""
    is_hand_written: bool = False

    @property
    def hub(self) -> str:
        """The first hub that reads it, or nothing."""
        return self.uses[0].hub if self.uses else ""

    @property
    def recipes(self) -> list[Recipe]:
        """All that is said about how it was made, most trusted first."""
        return [self.rule.recipe, *self.own_recipes] if self.rule else self.own_recipes

    @property
    def stated_inputs(self) -> set[str]:
        """The files that any of `recipes` calls an input."""
        return {path for recipe in self.recipes for path in recipe.inputs}

    @property
    @abstractmethod
    def pins(self) -> list[Pin]:
        """All its pins, whatever they are for."""

    @property
    @abstractmethod
    def records_dependencies(self) -> bool:
        """Whether it says why its pins are there, so that a package that is no pin's parent needs none."""

    @abstractmethod
    def pins_for(self, target: Target) -> dict[str, Pin]:
        """Return the pins that it installs on a target, by name. Of two for one name, the newer wins."""

    @abstractmethod
    def names_for(self, target: Target) -> set[str]:
        """Return the packages that it installs on a target, with those from a repository or a folder."""

    @abstractmethod
    def parents(self, name: str) -> list[str]:
        """Return the packages that it says need a package."""

    def via(self, name: str) -> list[str]:
        """Return all that it says needs a package, as in a `via` comment: packages, and files such as `-r dev.in`."""
        return self.parents(name)

    def indexes_for(self, target: Target) -> list[LockedIndex]:
        """Return the index of each pin on a target, if it records them."""
        return []

    def member_folders(self) -> list[str]:
        """Return the folders of the other projects whose extras and groups it has, from its own folder."""
        return []

    def locked_lists(self) -> ListChoice | None:
        """Return the extras and groups that it has, if it says."""
        return None

    def without_lists(self, extras: Collection[str], groups: Collection[str]) -> ExistingLock:
        """Return the lock as it installs when some of its extras and groups are not asked for."""
        return self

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
