"""A set: one group of inputs, the indexes that it uses, and the locks that are made from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from updater.model.errors import UsageError
from updater.model.lock import LockHeader
from updater.model.patterns import NamePatterns
from updater.model.target import Platform, Python, Target, TargetId


@dataclass(frozen=True)
class Index:
    name: str
    """Empty for the default index."""
    url: str = field(repr=False)
    """As written, with any `${VAR}` unexpanded. Empty for the public index."""
    packages: NamePatterns = field(default_factory=NamePatterns)


@dataclass(frozen=True)
class LockSpec:
    """One lock file that the configuration asks for."""

    path: str
    header: LockHeader

    @property
    def set_name(self) -> str:
        return self.header.set_name

    @property
    def python(self) -> Python:
        return self.header.python

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.header.targets

    @property
    def target_ids(self) -> tuple[TargetId, ...]:
        return tuple(map(self.header.target_id, self.targets))


@dataclass(frozen=True)
class LockSet:
    """One group of inputs, and how to lock it."""

    name: str
    pythons: tuple[Python, ...]
    platforms: tuple[Platform, ...]
    inputs: tuple[str, ...]
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    constraints: tuple[str, ...]
    output: str
    free_threaded_suffix: str
    index: Index
    bound_indexes: tuple[Index, ...]
    allow_sdist: NamePatterns
    allow_yanked: NamePatterns
    all_hashes: bool
    engine: str
    align: bool
    cooldown: timedelta | None
    exclude_newer: datetime | None
    cooldown_exempt: NamePatterns
    config_name: str

    def index_for(self, package: str) -> Index:
        """An index that names the package outright wins over one that has a pattern for it."""
        matching = [index for index in self.bound_indexes if package in index.packages]
        matching = [index for index in matching if package in index.packages.patterns] or matching
        if len(matching) > 1:
            names = " and ".join(index.name for index in matching)
            fix = f'list "{package}" by name under one of them'
            raise UsageError(f"{package} is bound to the indexes {names}", path=self.config_name, fix=fix)
        return matching[0] if matching else self.index

    @property
    def locks(self) -> list[LockSpec]:
        groups = [(each,) for each in self.platforms] if "{platform}" in self.output else [self.platforms]
        return [
            LockSpec(
                self.output.replace("{python}", python.slug(self.free_threaded_suffix)).replace(
                    "{platform}", platforms[0].slug
                ),
                LockHeader(python, platforms, self.name, self.all_hashes, self.align, self.config_name),
            )
            for python in self.pythons
            for platforms in groups
        ]
