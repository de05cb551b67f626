"""A wheel beside its earlier release, and the findings for what it has lost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest.modules import ModuleTree
from updater.wheeltest.steps import Row
from updater.wheeltest.wheel import Wheel

_NAMES_IN_SUMMARY = 5
_NAMES_IN_DETAILS = 100


def matches_path(path: str, patterns: Sequence[str]) -> bool:
    """Return whether a pattern matches a file, a folder above it, or the package that it is in."""
    folders = [pattern.rstrip("/") for pattern in patterns] + [pattern.replace(".", "/") for pattern in patterns]
    return _matches(path, patterns) or _matches(path, [f"{folder}/*" for folder in folders])


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(kw_only=True)
class Comparison:
    """Collects what the parts of the step `against` find."""

    earlier: Wheel
    wheel: Wheel
    under_test: Sequence[Wheel]
    allowed: Sequence[str]
    """The patterns of `allow-removed`."""
    findings: list[Finding] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    allowed_losses: list[str] = field(default_factory=list)

    @cached_property
    def released(self) -> list[Wheel]:
        """The wheel, and those of the other packages in its release. Files may move between them."""
        return [self.wheel, *(other for other in self.under_test if other.name != self.wheel.name)]

    @cached_property
    def present(self) -> set[str]:
        """The installed paths of all files of the release."""
        return {path for wheel in self.released for path in wheel.files}

    @cached_property
    def modules(self) -> ModuleTree:
        """The modules of the release."""
        return ModuleTree.from_paths(self.present)

    @cached_property
    def earlier_modules(self) -> ModuleTree:
        """The modules of the earlier wheel."""
        return ModuleTree.from_paths(self.earlier.files)

    def not_allowed(self, lost: Iterable[str], matches: Callable[[str, Sequence[str]], bool] = _matches) -> list[str]:
        """Return the losses that `allow-removed` does not name, and note the others."""
        remaining: list[str] = []
        for name in sorted(lost):
            if matches(name, self.allowed):
                self.allowed_losses.append(name)
            else:
                remaining.append(name)
        return remaining

    def report_gone(self, kind: str, names: Sequence[str]) -> None:
        """Add an error if there are any names. `kind` is a noun, such as "module"."""
        if not names:
            return
        listed = abbreviate(names, _NAMES_IN_SUMMARY)
        summary = f"{len(names)} {kind}s of {self.earlier} are gone: {listed}"
        if len(names) == 1:
            summary = f"the {kind} {listed} of {self.earlier} is gone"
        details = (f"they are: {abbreviate(names, _NAMES_IN_DETAILS)}",) if len(names) > _NAMES_IN_SUMMARY else ()
        fix = "restore it or, if that is intended, name it in allow-removed"
        self.findings.append(Finding(code=Code.REMOVED, summary=summary, fix=fix, details=details))
