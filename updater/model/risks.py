"""The risks that a project takes on itself, with `accept`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.patterns import NamePatterns
from updater.model.values import dataclass

ACCEPTABLE = (
    Code.BAZEL_BUILD_TOOLS,
    Code.BAZEL_HOST_WHEELS,
    Code.BAZEL_IGNORED_SETTING,
    Code.BAZEL_MISSING_PACKAGE,
    Code.BAZEL_NVIDIA,
    Code.BAZEL_UNUSED_LOCK,
    Code.HOST_DEPENDENCIES,
    Code.OTHER_PYTHON,
    Code.OVERLAP,
    Code.RULES_PYTHON_DIFFERS,
    Code.STUB_ARCHIVE,
    Code.UNEXPORTED_SOURCE,
    Code.UNVERIFIED,
    Code.UV_SETTING,
)
"""The errors that `accept` can waive. A secret, a lost file and a package from the wrong index are not among them."""

SOURCE_RISKS = {
    Code.HOST_DEPENDENCIES: (
        "the build of {release} chooses dependencies by the host, so the locked ones may be wrong for this target",
        "declare them, with markers, in [[tool.updater.dependency-metadata]]",
    ),
    Code.OTHER_PYTHON: (
        "the build of {release} was asked for its dependencies under another Python, so they may be wrong",
        "install the target's Python and lock again, or declare them in [[tool.updater.dependency-metadata]]",
    ),
    Code.STUB_ARCHIVE: (
        "{release} is a stub that downloads the real wheel as it builds, so only the stub is hashed",
        "bind it to the vendor's index in [tool.updater.indexes], and take it out of allow-sdist",
    ),
}
"""The risks that a pin can record, each with its summary and its fix."""


@dataclass(frozen=True)
class AcceptedRisks:
    """The `accept` setting."""

    names: Mapping[Code, NamePatterns] = field(default_factory=dict)
    """The packages for which each code is accepted. `true` is the pattern `*`."""

    def covers(self, code: Code, name: str = "") -> bool:
        """Return whether a risk is accepted for a package. One that is about no package needs `true`."""
        return code in self.names and canonicalize_name(name) in self.names[code]

    def advice(self, code: Code, names: Iterable[str] = ()) -> str:
        """Return the last line of a fix, which accepts a risk for these packages beside those that have it."""
        names = sorted(names)
        earlier = self.names[code].patterns if code in self.names else ()
        entry = f"{code} = {json.dumps([*earlier, *names] if names else True)}"
        if self.names:
            return f"or take the risk: in accept, set {entry}"
        return f"or take the risk: in [tool.updater], set accept = {{ {entry} }}"

    def remaining(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Yield the errors that are not accepted for their package, each with the line that would accept it."""
        for finding in findings:
            if not self.covers(finding.code, finding.package or ""):
                advice = self.advice(finding.code, filter(None, [finding.package]))
                yield replace(finding, fix=f"{finding.fix}\n{advice}")


def source_risk_errors(name: str, release: object, risks: Iterable[Code], accepted: AcceptedRisks) -> list[Finding]:
    """Return an error for each risk of a source release that is not accepted. `release` names it in the message."""
    findings = []
    for code in sorted(risks):
        summary, fix = SOURCE_RISKS[code]
        findings.append(Finding(code=code, summary=summary.format(release=release), fix=fix, package=name))
    return list(accepted.remaining(findings))
