"""A set: one group of inputs, the indexes that it uses, and the locks that are made from it."""

from __future__ import annotations

from datetime import datetime, timedelta

from packaging.version import Version

from updater.model.active import Exclusion
from updater.model.builds import BuildSettings
from updater.model.declared import DeclaredMetadata
from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.model.lock import Alignment, LockHeader
from updater.model.patterns import NamePatterns
from updater.model.risks import AcceptedRisks
from updater.model.target import Platform, Python, Target, TargetId, TargetScope
from updater.model.values import dataclass
from updater.project.config.indexes import Index
from updater.project.config.table import ListItem


@dataclass(frozen=True)
class LockSpec:
    """The lock that the configuration asks for, for one Python. Several Pythons may share a file."""

    path: str
    header: LockHeader
    """That of the whole file."""
    python: Python

    @property
    def set_name(self) -> str:
        """The name of the set that it belongs to."""
        return self.header.set_name

    @property
    def targets(self) -> tuple[Target, ...]:
        """Its Python on each of its platforms."""
        return tuple(target for target in self.header.targets if target.python == self.python)

    @property
    def target_ids(self) -> tuple[TargetId, ...]:
        """The identifiers of its targets, in the same order."""
        return tuple(map(self.header.target_id, self.targets))


@dataclass(frozen=True, kw_only=True)
class LockSet:
    """One group of inputs, and how to lock it. docs/configuration.md explains the fields, by their keys.

    A field's key is its name with dashes. The loader lists the few that differ.
    """

    name: str
    pythons: tuple[Python, ...]
    platforms: tuple[Platform, ...]
    inputs: tuple[str, ...]
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    constraints: tuple[str, ...]
    constraint_dependencies: tuple[ListItem, ...]
    override_dependencies: tuple[ListItem, ...]
    exclude_dependencies: tuple[Exclusion, ...]
    dependency_metadata: dict[tuple[str, Version | None], DeclaredMetadata]
    build_constraint_dependencies: tuple[InputLine, ...]
    extra_build_dependencies: dict[str, tuple[InputLine, ...]]
    match_runtime: dict[str, frozenset[str]]
    """For each package, those of its `extra_build_dependencies` that have `match-runtime`."""
    extra_build_variables: dict[str, dict[str, str]]
    config_settings_package: dict[str, dict[str, str | list[str]]]
    members: tuple[ListItem, ...]
    output: str
    header: tuple[str, ...]
    """As comment lines, each with its `#`."""
    free_threaded_suffix: str
    index: Index
    bound_indexes: tuple[Index, ...]
    allow_sdist: NamePatterns
    allow_yanked: NamePatterns
    all_hashes: bool
    engine: str
    resolution: str
    align: Alignment
    cooldown: timedelta | None
    exclude_newer: datetime | None
    exclude_newer_package: dict[str, datetime | timedelta | None]
    cooldown_exempt: NamePatterns
    accept: AcceptedRisks
    config_name: str
    """The name of the configuration file."""

    def declared_metadata(self, package: str, version: Version) -> DeclaredMetadata | None:
        """Return the entry of `dependency-metadata` for a release, or else the one for all its versions."""
        if not self.dependency_metadata:
            return None
        return self.dependency_metadata.get((package, version)) or self.dependency_metadata.get((package, None))

    def build_settings(self, package: str) -> BuildSettings:
        """Return the settings for a package's source build."""
        return BuildSettings(
            extra_dependencies=self.extra_build_dependencies.get(package, ()),
            match_runtime=self.match_runtime.get(package, frozenset()),
            variables=self.extra_build_variables.get(package, {}),
            config_settings=self.config_settings_package.get(package, {}),
        )

    def index_named(self, name: str) -> Index:
        """Return the index that a verified pin's source names. The default index has an empty name."""
        return {index.name: index for index in (self.index, *self.bound_indexes)}[name]

    @property
    def has_cutoff(self) -> bool:
        """Whether any package's files must have been uploaded by some time."""
        return bool(self.cooldown or self.exclude_newer or self.exclude_newer_package)

    def upload_cutoff(self, package: str, now: datetime) -> datetime | None:
        """Return a package's own cutoff, or else the earlier of `exclude-newer` and the start of the cooldown."""
        if not self.has_cutoff or package in self.cooldown_exempt:
            return None
        limits = [self.cooldown, self.exclude_newer]
        if package in self.exclude_newer_package:
            limits = [self.exclude_newer_package[package]]
        return min((now - limit if isinstance(limit, timedelta) else limit for limit in limits if limit), default=None)

    def index_for(self, package: str, platform: Platform) -> Index:
        """Return the one index of a package on a platform. One that lists its name wins over a pattern."""
        if not self.bound_indexes:
            return self.index
        matching = [index for index in self.bound_indexes if index.serves(package, platform)]
        by_name = [index for index in matching if package in index.packages.patterns]
        candidates = by_name or matching
        if len(candidates) > 1:
            names = " and ".join(index.name for index in candidates)
            raise UsageError(
                f"{package} is bound to the indexes {names}",
                path=self.config_name,
                fix=f'list "{package}" by name under only one of them, or give them different platforms or sets',
            )
        return candidates[0] if candidates else self.index

    @property
    def locks(self) -> list[LockSpec]:
        """A lock for each Python or, with `{platform}` in the output, for each target."""
        if "{platform}" in self.output:
            return [self._lock(python, (platform,)) for python in self.pythons for platform in self.platforms]
        return [self._lock(python, self.platforms) for python in self.pythons]

    def expand_path(self, path: str, within: TargetScope) -> dict[TargetScope, str]:
        """Return the files that a path with `{python}` or `{platform}` stands for, by the targets that each is for."""
        pythons = self.pythons if "{python}" in path and not within.python else [within.python]
        platforms = self.platforms if "{platform}" in path and not within.platform else [within.platform]
        scopes = [TargetScope(python, platform) for python in pythons for platform in platforms]
        return {scope: self._fill_in(path, scope) for scope in scopes}

    def path_for(self, header: LockHeader) -> str:
        """Return where `output` puts a lock that has this header."""
        return self._fill_in(self.output, TargetScope(header.pythons[0], header.platforms[0]))

    def _fill_in(self, path: str, scope: TargetScope) -> str:
        if scope.python:
            path = path.replace("{python}", scope.python.slug(self.free_threaded_suffix))
        if scope.platform:
            path = path.replace("{platform}", scope.platform.slug)
        return path

    def _lock(self, python: Python, platforms: tuple[Platform, ...]) -> LockSpec:
        header = LockHeader(
            pythons=(python,) if "{python}" in self.output else self.pythons,
            platforms=platforms,
            set_name=self.name,
            all_hashes=self.all_hashes,
            align=self.align,
            config=self.config_name,
            resolution=self.resolution,
            preamble=self.header,
        )
        return LockSpec(self.path_for(header), header, python)
