"""The step `platform-tag`: a Linux tag promises an architecture and a libc, and auditwheel knows if that is true."""

from __future__ import annotations

import csv
import io
import itertools
import json
import posixpath
import sys
import tempfile
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.model.release import wheel_tags
from updater.model.target import Target
from updater.model.wording import abbreviate
from updater.system import process
from updater.system.threads import Pool
from updater.wheeltest import cuda
from updater.wheeltest.binaries import elf
from updater.wheeltest.checks.linking import wrong_library
from updater.wheeltest.context import WheelSession
from updater.wheeltest.selection import any_target_for, host_for, incompatibility
from updater.wheeltest.step_runner import PendingVerdict
from updater.wheeltest.steps import Row, Verdict, skipped
from updater.wheeltest.tags import PlatformTag, parse_platform
from updater.wheeltest.wheel import Wheel, display_path

TIMEOUT = 1800

_Report = Mapping[str, Any]
"""The output of `auditwheel show --json`."""


@dataclass
class _ExternalLibraries:
    """The libraries that the wheel links and that its tag does not allow, by where they come from."""

    missing: set[str]
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def found(self, library: str, origin: str) -> None:
        self.missing.remove(library)
        self.rows.append((library, origin))


def check_platform_tag(session: WheelSession) -> Verdict | PendingVerdict:
    """Start auditwheel beside the wheel's other steps."""
    wheel = session.wheel
    platforms = wheel_tags(wheel.path.name).rpartition("-")[2].split(".")
    claims = {platform: tag for platform in platforms if (tag := parse_platform(platform)) and tag.system == "Linux"}
    if not claims and platforms != ["any"]:
        return skipped("this is not a Linux wheel")
    if _is_for_another_job(session):
        return skipped("it is checked with the Python and platform that it is for")
    if not wheel.elf_binaries:
        return Verdict("passed", "it has no ELF binary")
    if not claims:
        binaries = abbreviate([display_path(path) for path in wheel.elf_binaries])
        summary = f"it is tagged for any platform, and has Linux binaries: {binaries}"
        fix = "build it as a platform wheel"
        warning = Finding(code=Code.UNTAGGED_BINARY, summary=summary, fix=fix, severity="warning")
        return Verdict("skipped", "it has no Linux tag to check", (warning,))
    if sys.platform != "linux":
        return skipped("auditwheel runs only on Linux")
    pool = Pool(1)
    report = pool.submit(lambda: _run_auditwheel(wheel, session.context.scratch))

    def finish() -> Verdict:
        try:
            return _verdict(session, claims, report.result())
        finally:
            pool.close()

    return finish


def _is_for_another_job(session: WheelSession) -> bool:
    """Each job of a matrix is given all the wheels, and `--python` tells it from the others."""
    context = session.context
    if not context.options.pythons:
        return False
    fits_here = any(not incompatibility(session.wheel, Target(python, context.platform)) for python in context.pythons)
    return not fits_here and any(host_for(session.wheel, target) for target in context.configured_targets)


def _run_auditwheel(wheel: Wheel, scratch: Path) -> _Report:
    environment = process.clean_environment() | {"PYTHONPATH": process.own_import_path(), "TMPDIR": str(scratch)}
    # With no search path, the answer does not depend on the libraries that this host has.
    command = [sys.executable, "-m", "auditwheel", "show", "--json", "--ldpaths="]
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        outlines = Path(folder, wheel.path.name)
        _write_outlines(wheel, outlines)
        outcome = process.run([*command, outlines], env=environment, cwd=scratch, timeout=TIMEOUT)
    try:
        report: _Report = json.loads(outcome.stdout)
    except ValueError:
        reason = f"it took over {TIMEOUT} s" if outcome.timed_out else outcome.tail(1)
        if "elftools" in reason:
            return {"error": reason}
        fix = "to go on without it, --skip platform-tag"
        raise EnvironmentFailure(f"auditwheel failed: {reason}", fix=fix) from None
    return report


def _write_outlines(wheel: Wheel, path: Path) -> None:
    """Write a wheel with only the outline of each binary, and the RECORD from which auditwheel takes their names."""
    outlines = {wheel.files[path].filename: binary.outline for path, binary in wheel.elf_binaries.items()}
    record = io.StringIO()
    csv.writer(record).writerows((name, "", "") for name in outlines)
    with zipfile.ZipFile(path, "w") as archive:
        for name, outline in outlines.items():
            archive.writestr(name, outline)
        archive.writestr(f"{wheel.dist_info}/RECORD", record.getvalue())


def _verdict(session: WheelSession, claims: Mapping[str, PlatformTag], report: _Report) -> Verdict:
    if "overall_tag" not in report:
        summary = f"auditwheel finds no valid binary for {', '.join(claims)}"
        error = " ".join(str(report.get("error")).split())
        return Verdict.from_findings([Finding(code=Code.FALSE_TAG, summary=summary, details=(error,))])
    doubtful = {platform: tag for platform, tag in claims.items() if not _implies(report["overall_tag"], tag)}
    linked = {library for tag in doubtful.values() for library in _violations(tag, report).get("libs_to_eliminate", ())}
    external = _locate_libraries(session, linked)
    reasons = {platform: _reasons(tag, report, external.missing) for platform, tag in doubtful.items()}
    false = [platform for platform in doubtful if reasons[platform]]
    findings = external.findings
    if false:
        fix = "build on an older system, or give the wheel its true tag"
        if external.missing:
            fix = "run auditwheel repair, require the package that ships it, or list it in external-libraries"
        summary = f"the tag {', '.join(false)} is not true: auditwheel allows only {report['overall_tag']}"
        details = (*reasons[false[0]], *external.notes)
        findings = [*findings, Finding(code=Code.FALSE_TAG, summary=summary, fix=fix, details=details)]
    return Verdict.from_findings(findings, f"auditwheel confirms {', '.join(claims)}", sorted(external.rows))


def _locate_libraries(session: WheelSession, linked: Collection[str]) -> _ExternalLibraries:
    external = _ExternalLibraries(set(linked))
    own = {posixpath.basename(path) for path in session.wheel.libraries}
    for library in sorted(linked):
        if elf.matches_library(library, session.settings.external_libraries):
            external.found(library, "in external-libraries")
        elif cuda.is_driver(elf.library_stem(library)):
            external.found(library, "from the NVIDIA driver")
        elif library in own:
            external.found(library, "in the wheel, outside the RUNPATH")
    if not external.missing:
        return external

    shipped = _search_dependencies(session, external)
    has_cuda = any(cuda.is_cuda_library(elf.library_stem(library)) for library in shipped)
    satisfied = {elf.library_stem(library) for library in linked if library in shipped}
    add_ons = []
    for library in sorted(external.missing):
        stem = elf.library_stem(library)
        mismatch = wrong_library(library, shipped)
        if stem in satisfied and cuda.is_cuda_library(stem):
            external.found(library, "for users of another CUDA release")
        elif mismatch:
            external.missing.remove(library)
            external.findings.append(mismatch)
        elif has_cuda and cuda.is_add_on(stem):
            external.missing.remove(library)
            add_ons.append(library)
    if add_ons:
        summary = f"no dependency or extra ships {', '.join(add_ons)}, so users of that feature must install it"
        fix = "add an extra that requires it, or list it in external-libraries"
        external.findings.append(Finding(code=Code.UNSHIPPED_LIBRARY, summary=summary, fix=fix, severity="warning"))
    return external


def _search_dependencies(session: WheelSession, external: _ExternalLibraries) -> dict[str, str]:
    """Look in the dependencies, then in each extra, until none is missing. Return all the libraries that were seen."""
    target = any_target_for(session.wheel, session.context.pythons, session.context.platform)
    if not target:
        return {}
    extra_contents = session.extra_contents(target)
    shipped: dict[str, str] = {}
    for contents in itertools.chain([extra_contents.of("")], extra_contents.search()):
        shipped |= contents.library_names
        for library in external.missing & contents.library_names.keys():
            origin = f"from {contents.library_names[library]}"
            external.found(library, f"{origin}, of the extra {contents.extra}" if contents.extra else origin)
        if not external.missing:
            break
    for extra in extra_contents.unresolved:
        what = f"the extra {extra}" if extra else "its dependencies"
        external.notes.append(f"{what} could not be resolved, and may ship more")
    return shipped


def _implies(platform: str, claim: PlatformTag) -> bool:
    tag = parse_platform(platform)
    return tag is not None and tag.implies(claim)


def _violations(claim: PlatformTag, report: _Report) -> _Report:
    """What is in the way of the most lenient of auditwheel's policies that implies the claim."""
    policies = {parse_platform(name): entry for name, entry in report["policy_upgrades"].items()}
    implying = [tag for tag in policies if tag and tag.implies(claim)]
    violations: _Report = policies[max(implying)] if implying else {}
    return violations


def _reasons(claim: PlatformTag, report: _Report, missing: Collection[str]) -> list[str]:
    violations = _violations(claim, report)
    libraries = [library for library in violations.get("libs_to_eliminate", ()) if library in missing]
    symbols = [symbol for symbols in violations.get("blacklisted_symbols", {}).values() for symbol in symbols]
    reasons = []
    if libraries:
        reasons.append(f"it links libraries that no dependency or extra ships: {abbreviate(libraries, 10)}")
    if symbols:
        reasons.append(f"it uses symbols that the tag forbids: {abbreviate(symbols, 10)}")
    if report["unsupported_isa"]:
        reasons.append("it needs CPU instructions that the tag does not promise")
    if report["pyfpe"] or report["ucs2"]:
        reasons.append("it was built for a Python with fpectl or narrow Unicode")
    if not _implies(report["sym_tag"], claim):
        reasons.append(f"its symbol versions need {report['sym_tag']}")
    return reasons
