"""`updater audit`: the known advisories against every pin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from updater.commands.audit.osv import Advisory, OsvClient, PackageVersion
from updater.commands.audit.vulnerability import PinUse, Vulnerability, finding_for
from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding, merge_findings
from updater.model.patterns import NamePatterns
from updater.project.config.audit import AuditSettings, Ignore, read_audit
from updater.project.config.sets import LockSpec
from updater.system.threads import parallel_map


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """What an audit found."""

    pins_queried: int
    vulnerabilities: list[Vulnerability]
    findings: list[Finding]


def audit(workspace: Workspace, specs: Sequence[LockSpec]) -> AuditResult:
    """Ask OSV about every version that these locks pin."""
    settings = read_audit(workspace.config.table)
    uses = _pin_uses(workspace, specs)
    skip = NamePatterns(tuple(map(canonicalize_name, settings.skip)))
    queried = {package: uses[package] for package in sorted(uses) if package.name not in skip}
    vulnerabilities = list(_find_vulnerabilities(queried, settings))

    findings = [finding_for(vulnerability, use) for vulnerability in vulnerabilities for use in vulnerability.uses]
    skipped = sorted({package.name for package in uses if package not in queried})
    if skipped:
        summary = f"not looked up, because skip names them: {', '.join(skipped)}"
        findings.append(Finding(code=Code.SKIPPED, summary=summary, severity="note"))
    # An entry may be for a lock that was not selected.
    if len(specs) == len(workspace.config.locks):
        findings += _unused_ignores(settings, vulnerabilities, workspace.config.name)
    return AuditResult(pins_queried=len(queried), vulnerabilities=vulnerabilities, findings=merge_findings(findings))


def _pin_uses(workspace: Workspace, specs: Sequence[LockSpec]) -> dict[PackageVersion, list[PinUse]]:
    """What is pinned is what gets installed, so a lock that has drifted is audited as it stands."""
    uses: dict[PackageVersion, list[PinUse]] = {}
    for spec in specs:
        lock = workspace.locks.get(spec)
        if lock is None or lock.conflict_line or any(line.unreadable for line in lock.unexpected_lines):
            message = "this lock is missing or damaged, so it cannot be audited"
            raise Refusal(message, path=spec.path, fix="updater lock")
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            graph = locked_graph(lock, target, workspace.policies[spec.set_name])
            for pin in lock.as_source.pins_for(target).values():
                use = PinUse(pin=pin, lock_path=lock.path, target_id=target_id, graph=graph)
                uses.setdefault(PackageVersion(pin.name, pin.version), []).append(use)
    return uses


def _find_vulnerabilities(
    uses: Mapping[PackageVersion, list[PinUse]], settings: AuditSettings
) -> Iterator[Vulnerability]:
    osv = OsvClient(os.environ.get("UPDATER_OSV_URL") or settings.url)
    ids_by_package = osv.advisory_ids(list(uses))
    all_ids = sorted({advisory_id for advisory_ids in ids_by_package.values() for advisory_id in advisory_ids})
    advisories_by_id = dict(zip(all_ids, parallel_map(osv.advisory, all_ids), strict=True))

    for package, advisory_ids in ids_by_package.items():
        advisories = [advisories_by_id[advisory_id] for advisory_id in dict.fromkeys(advisory_ids)]
        for group in _group_by_alias(advisory for advisory in advisories if not advisory.withdrawn):
            yield Vulnerability(
                package=package.name,
                version=package.version,
                advisories=tuple(sorted(group, key=lambda advisory: advisory.id)),
                uses=tuple(uses[package]),
                ignore=_latest_ignore(settings, _all_ids(group)),
            )


def _group_by_alias(advisories: Iterable[Advisory]) -> list[list[Advisory]]:
    """Several databases record one vulnerability, each naming the others or a shared CVE."""
    groups: list[list[Advisory]] = []
    for advisory in advisories:
        ids = _all_ids([advisory])
        merged = [advisory]
        unrelated = []
        for group in groups:
            if _all_ids(group) & ids:
                merged += group
            else:
                unrelated.append(group)
        groups = [*unrelated, merged]
    return groups


def _all_ids(advisories: Iterable[Advisory]) -> set[str]:
    return {name for advisory in advisories for name in (advisory.id, *advisory.aliases)}


def _latest_ignore(settings: AuditSettings, ids: set[str]) -> Ignore | None:
    entries = [entry for advisory_id, entry in settings.ignore.items() if advisory_id in ids]
    return max(entries, key=lambda entry: entry.expires, default=None)


def _unused_ignores(
    settings: AuditSettings, vulnerabilities: Sequence[Vulnerability], config_name: str
) -> Iterator[Finding]:
    found = _all_ids(advisory for vulnerability in vulnerabilities for advisory in vulnerability.advisories)
    for advisory_id, entry in settings.ignore.items():
        if advisory_id not in found:
            yield Finding(
                code=Code.UNUSED_IGNORE,
                summary=f"{advisory_id} is ignored, and no pin has it",
                fix="delete it",
                path=config_name,
                line=entry.line,
                severity="warning",
            )
