"""Lists of package names with wildcards, as settings such as `allow-sdist` take them."""

from __future__ import annotations

from fnmatch import fnmatchcase

from updater.model.values import dataclass


def is_pattern(name: str) -> bool:
    """Return whether a name has a wildcard."""
    return "*" in name or "?" in name


@dataclass(frozen=True)
class NamePatterns:
    """Normalized package names, which may contain `*` and `?`. Test a name with `in`."""

    patterns: tuple[str, ...] = ()

    def __contains__(self, name: str) -> bool:
        return bool(self.patterns) and any(fnmatchcase(name, pattern) for pattern in self.patterns)
