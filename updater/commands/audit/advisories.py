"""`updater audit`: the known advisories against every pin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.commands.audit.osv import Advisory, Osv
from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding, merge_findings
from updater.model.graph import Graph
from updater.model.patterns import NamePatterns
from updater.model.target import TargetId
from updater.project.config.audit import AuditSettings, read_audit
from updater.project.config.sets import LockSpec
from updater.system.threads import parallel_map


@dataclass(frozen=True)
class Use:
    """A pin on one target."""

    label: TargetId
    path: str
    line: int
    graph: Graph


@dataclass
class Audit:
    asked: int = 0
    findings: list[Finding] = field(default_factory=list)
    advisories: list[dict[str, object]] = field(default_factory=list)


def audit(workspace: Workspace, specs: Sequence[LockSpec]) -> Audit:
    settings = read_audit(workspace.config.table)
    uses = _uses(workspace, specs)
    skip = NamePatterns(tuple(map(canonicalize_name, settings.skip)))
    pins = sorted(pin for pin in uses if pin[0] not in skip)
    result = Audit(len(pins))
    if skipped := sorted({name for name, _ in uses if name in skip}):
        result.findings.append(
            Finding(code=Code.SKIPPED, summary=f"not asked about: {', '.join(skipped)}", severity="note")
        )
    osv = Osv(os.environ.get("UPDATER_OSV_URL") or settings.url)
    ids = osv.ids(pins)
    wanted = sorted({each for found in ids.values() for each in found})
    records = dict(zip(wanted, parallel_map(osv.advisory, wanted), strict=True))
    seen: set[str] = set()
    for (name, version), found in ids.items():
        for group in _same_flaw(records[each] for each in dict.fromkeys(found) if not records[each].withdrawn):
            names = sorted({each for advisory in group for each in (advisory.id, *advisory.aliases)})
            seen.update(names)
            fixed = _lowest_fixed(group, name, version)
            findings = [_finding(group, name, version, fixed, use) for use in uses[name, version]]
            findings = [_apply_ignores(each, names, settings) for each in findings]
            result.findings += findings
            facts = {"id": group[0].id, "aliases": [each for each in names if each != group[0].id], "package": name}
            facts_of_pin = {
                "version": str(version),
                "fixed": fixed and str(fixed),
                "ignored": findings[0].severity == "note",
            }
            result.advisories.append({**facts, **facts_of_pin, "targets": [use.label for use in uses[name, version]]})
    if len(specs) == len(workspace.config.locks):
        for id in settings.ignore.keys() - seen:
            summary, line = f"{id} is ignored, and no pin has it", settings.ignore[id].line
            result.findings.append(
                Finding(
                    code=Code.UNUSED_IGNORE,
                    summary=summary,
                    fix="delete it",
                    path=workspace.config.name,
                    line=line,
                    severity="warning",
                )
            )
    return replace(result, findings=merge_findings(result.findings))


def _uses(workspace: Workspace, specs: Sequence[LockSpec]) -> dict[tuple[str, Version], list[Use]]:
    """What is pinned is what gets installed, so a lock that has drifted is audited as it stands."""
    uses: dict[tuple[str, Version], list[Use]] = {}
    for spec in specs:
        lock = workspace.locks.get(spec)
        if lock is None or lock.conflict_line or any(stray.unreadable for stray in lock.unexpected_lines):
            raise Refusal(
                "this lock is missing or damaged, so it cannot be audited", path=spec.path, fix="updater lock"
            )
        for target, label in zip(spec.targets, spec.target_ids, strict=True):
            graph = locked_graph(lock, target, workspace.policies[spec.set_name])
            for name, pin in lock.pins_for(target).items():
                uses.setdefault((name, pin.version), []).append(Use(label, lock.path, pin.line, graph))
    return uses


def _same_flaw(advisories: Iterable[Advisory]) -> Iterator[list[Advisory]]:
    """Several databases record one flaw, each naming the others or a shared CVE."""
    groups: list[tuple[set[str], list[Advisory]]] = []
    for advisory in advisories:
        names, members = {advisory.id, *advisory.aliases}, [advisory]
        for group in [group for group in groups if group[0] & names]:
            groups.remove(group)
            names, members = names | group[0], group[1] + members
        groups.append((names, members))
    return (sorted(members, key=lambda each: each.id) for _, members in groups)


def _lowest_fixed(group: list[Advisory], name: str, version: Version) -> Version | None:
    spans = [span for advisory in group for span in advisory.spans if span.package == name]
    fixes = sorted(span.fixed for span in spans if span.fixed and span.fixed > version)
    return next((fixed for fixed in fixes if not any(span.holds(fixed) for span in spans)), None)


def _finding(group: list[Advisory], name: str, version: Version, fixed: Version | None, use: Use) -> Finding:
    details = [group[0].summary] if group[0].summary else []
    needs = [need for need in use.graph.requirements.get(name, ()) if not need.is_constraint]
    if needs:
        details.append(", and ".join(map(str, use.graph.shortest_chain(needs[0]))))
    details.append(f"fixed in {fixed}" if fixed else "no fixed release is known")
    fix = f"ignore {group[0].id} under [tool.updater.audit.ignore], with a reason and an expiry"
    if fixed:
        fix = f"updater lock -P '{name}>={fixed}'"
        for need in use.graph.requirements_rejecting(name, fixed)[:1]:
            details.append(f"{need}, which rules that out")
            fix = (
                f"loosen {need.origin.location}, then {fix}"
                if isinstance(need.origin, InputLine)
                else f"{fix} -P {need.origin.name}"
            )
    cves = sorted({alias for advisory in group for alias in advisory.aliases if alias.startswith("CVE-")})
    summary = f"{name} {version} has {group[0].id}" + (f" ({', '.join(cves)})" if cves else "")
    return Finding(
        code=Code.ADVISORY,
        summary=summary,
        fix=fix,
        path=use.path,
        line=use.line,
        package=name,
        targets=(use.label,),
        details=tuple(details),
        in_lock=True,
    )


def _apply_ignores(finding: Finding, names: list[str], settings: AuditSettings) -> Finding:
    ignore = max(filter(None, map(settings.ignore.get, names)), key=lambda each: each.expires, default=None)
    if ignore is None:
        return finding
    if ignore.expires < datetime.now(timezone.utc).date():
        return replace(finding, details=(*finding.details, f"it was ignored until {ignore.expires}: {ignore.reason}"))
    details = (f"ignored until {ignore.expires}: {ignore.reason}",)
    return replace(finding, code=Code.IGNORED_ADVISORY, severity="note", fix=None, details=details)
