"""Sets of a package's versions, as the bit masks that the solver works with."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from weakref import WeakKeyDictionary

from packaging.specifiers import Specifier
from packaging.version import Version

from updater.index.pages import ProjectPage
from updater.model.dependency import parse_specifier


class VersionMasks:
    """Gives each version of a list a bit, from bit 1 for the newest. Threads may share an instance.

    A page may have thousands of versions, so they are searched by bisection, and few are ever looked at.
    """

    def __init__(self, newest_first: Sequence[Version]) -> None:
        self._versions = newest_first
        self.all = _first(len(newest_first))
        self._by_specifier: dict[str, int] = {"": self.all}

    def version(self, bit: int) -> Version:
        """Return the version of a mask that has one bit."""
        return self._versions[bit.bit_length() - 2]

    def bit(self, version: Version) -> int:
        """Return the bit of a version, or 0 if the list lacks it."""
        count = self._count(lambda other: other >= version)
        return 1 << count if count and self._versions[count - 1] == version else 0

    def at_least(self, version: Version) -> int:
        """Return the mask of a version and all that sort after it."""
        return _first(self._count(lambda other: other >= version))

    def matching(self, specifier: str) -> int:
        """Return the mask of the versions that a specifier allows, pre-releases too."""
        mask = self._by_specifier.get(specifier)
        if mask is None:
            mask = self.all
            for clause in parse_specifier(specifier):
                mask &= self._matching_clause(clause)
            self._by_specifier[specifier] = mask
        return mask

    def _matching_clause(self, clause: Specifier) -> int:
        def matches(version: Version) -> bool:
            return clause.contains(version, prereleases=True)

        match clause.operator:
            case ">=":
                return self.at_least(Version(clause.version))
            case ">":
                return _first(self._count(matches))
            case "<" | "<=":
                return ~_first(self._count(lambda version: not matches(version)))
            case "!=":
                return ~self.matching(f"=={clause.version}")
            case "===":
                return sum(2 << position for position, version in enumerate(self._versions) if matches(version))
        # What `==` and `~=` allow is one run of versions, which starts at the version that they name.
        start = Version(clause.version.replace("*", "dev0"))
        too_new = _first(self._count(lambda version: version >= start and not matches(version)))
        return self.at_least(start) & ~too_new

    def _count(self, is_new_enough: Callable[[Version], bool]) -> int:
        """How many versions pass a test that, if it is true of one, is true of all newer ones."""
        return bisect_left(self._versions, True, key=lambda version: not is_new_enough(version))


def masks_of_page(page: ProjectPage) -> VersionMasks:
    """Return the masks of a page's versions. All targets share them."""
    masks = _by_page.get(page)
    return masks or _by_page.setdefault(page, VersionMasks(page.newest_first))


_by_page: WeakKeyDictionary[ProjectPage, VersionMasks] = WeakKeyDictionary()


def bits_of(mask: int, *, oldest_first: bool = False) -> Iterator[int]:
    """Yield the bit of each version of a mask."""
    while mask:
        bit = 1 << (mask.bit_length() - 1) if oldest_first else mask & -mask
        yield bit
        mask ^= bit


def _first(count: int) -> int:
    return (2 << count) - 2
