"""What a caller asks of the resolver for one target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import Enum, auto
from functools import cached_property

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.inputs import applicable_lines
from updater.model.lock import Lock, Pin
from updater.model.release import Source
from updater.model.target import Platform, Target, TargetId
from updater.model.values import dataclass
from updater.project.policy import Policy

FIND_LINKS_ONLY = "the --find-links folders, and --no-index rules out the rest"


class Reuse(Enum):
    """How much of what sealed pins record is used in place of asking the index."""

    ALL = auto()
    """A pin that still fits the policy is used as it is, with no request."""
    BUILT_METADATA = auto()
    """Only the dependencies that a source build reported, for as long as the archive's hash is the same."""
    NOTHING = auto()
    """The records were made for another Python, glibc or macOS, or without one of the overrides."""


@dataclass(frozen=True, kw_only=True)
class TargetRequest:
    """The requirements to resolve for one target, and the versions to keep if possible."""

    target: Target
    policy: Policy
    """Says where packages may come from. The lines of its inputs are not read: pass them in `requirements`."""
    requirements: Sequence[InputLine]
    """Requirements and constraints. Those whose markers do not match the target are left out."""

    preferred: Mapping[str, Sequence[Version]] = field(default_factory=dict)
    """Versions to use if they fit, best first. They give way in silence, and no cooldown applies to them."""
    minimal_upgrade: frozenset[str] = frozenset()
    """Preferred packages that, if they must move, go to the first release that fits instead of the newest."""
    borrowed_from: Mapping[str, Platform] = field(default_factory=dict)
    """The packages whose preferred version is the pin of another platform, with that platform."""

    locked: Mapping[str, Pin] = field(default_factory=dict)
    """Pins that come before `preferred`. A requirement may move one; one that cannot be installed is a blocker."""
    keeps_pins: bool = True
    """False if `locked` and `preferred` were chosen under other settings, so that all versions are chosen anew."""
    lock_path: str | None = None
    """The file that `locked` was read from, for findings."""
    reuse: Reuse = Reuse.ALL
    local_digests: Mapping[str, str] = field(default_factory=dict)
    """The sha256 of the workspace files that `locked` names, by path. A file that is not here is read again."""
    trusted_locks: Sequence[Lock] = ()
    """It is an error if a chosen file has another hash than one of these locks records for it."""

    align_group: str | None = None
    """Targets that name the same group get one version of each package, wherever one fits them all."""
    obeys_overrides: bool = False
    """Whether `override-dependencies` and `exclude-dependencies` reach it, so that a refusal may offer them."""
    local_files_name: str = FIND_LINKS_ONLY
    """Ends the message "NAME is not in ..." when `--no-index` leaves only the policy's local files."""

    @cached_property
    def target_id(self) -> TargetId:
        """Identifies the target in findings and in the result."""
        return TargetId(self.policy.lock_set.name, self.target.python, self.target.platform.name)

    @cached_property
    def lines(self) -> list[InputLine]:
        """The requirements that apply to the target, in a fixed order."""
        return applicable_lines(self.requirements, self.target)

    def lines_for(self, name: str) -> Sequence[InputLine]:
        """Return those of `lines` that are about one package."""
        return self._lines_by_name.get(name, ())

    def sources_for(self, name: str) -> list[Source]:
        """Return the sources that a package may be locked from."""
        return self.policy.sources(name, self.lines_for(name), self.target)

    def may_guess_index(self, name: str) -> bool:
        """Return whether a pin's page may be read on the guess that it is still needed.

        Only the index that it was locked from is to learn its name.
        """
        pin = self.locked[name]
        if not pin.sealed or pin.source.url or pin.source.folder:
            return False
        return pin.source in self.sources_for(name) and not self.policy.overrides.excludes(name, self.target)

    def takes_lowest(self, name: str) -> bool:
        """Return whether `resolution` asks for the oldest version of a package that fits, instead of the newest."""
        resolution = self.policy.lock_set.resolution
        if resolution == "lowest-direct":
            return any(not line.constraint for line in self.lines_for(name))
        return resolution == "lowest"

    @cached_property
    def known_versions(self) -> dict[str, tuple[Version, ...]]:
        """The locked version of each package, then its preferred ones."""
        versions = {name: [pin.version] for name, pin in self.locked.items()}
        for name, preferred in self.preferred.items():
            versions.setdefault(name, []).extend(preferred)
        return {name: tuple(dict.fromkeys(listed)) for name, listed in versions.items() if listed}

    @cached_property
    def _lines_by_name(self) -> dict[str, list[InputLine]]:
        by_name: dict[str, list[InputLine]] = {}
        for line in self.lines:
            by_name.setdefault(line.dependency.name, []).append(line)
        return by_name
