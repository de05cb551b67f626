"""The step `platform-tag`: a Linux tag promises an architecture and a libc, and auditwheel knows if that is true."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.model.release import wheel_tags
from updater.system import process
from updater.wheeltest import elf
from updater.wheeltest.steps import Verdict, judge, skipped, some
from updater.wheeltest.wheel import Wheel, shown

TIMEOUT = 1800
_LEGACY = {"manylinux1": "manylinux_2_5", "manylinux2010": "manylinux_2_12", "manylinux2014": "manylinux_2_17"}


class _Tag(NamedTuple):
    family: str
    """manylinux, musllinux, or linux, which promises only the architecture."""
    floor: tuple[int, int]
    machine: str

    def proves(self, claim: _Tag) -> bool:
        same_libc = self.family == claim.family and self.floor <= claim.floor
        return self.machine == claim.machine and (claim.family == "linux" or same_libc)


def check_platform_tag(wheel: Wheel, external: Sequence[str], scratch: Path) -> Verdict:
    """`external` names the libraries that other wheels bring, which auditwheel would want copied in."""
    platforms = wheel_tags(wheel.path.name).rpartition("-")[2].split(".")
    claims = {text: tag for text in platforms if (tag := _parse(text))}
    if not claims and platforms != ["any"]:
        return skipped("this is not a Linux wheel")
    binaries = [shown(path) for path, _ in elf.binaries(wheel)]
    if not binaries:
        return Verdict("passed", "it holds no ELF binary")
    if not claims:
        summary = f"it is tagged for any platform, and holds Linux binaries: {some(binaries)}"
        warning = Finding(
            code=Code.UNTAGGED_BINARY, summary=summary, fix="build it as a platform wheel", severity="warning"
        )
        return Verdict("skipped", "it has no Linux tag to check", (warning,))
    if sys.platform != "linux":
        return skipped("auditwheel runs only on Linux")
    report = _audit(wheel, scratch)
    if "overall_tag" not in report:
        summary = f"auditwheel finds no sound binary for {', '.join(claims)}"
        return judge(
            [Finding(code=Code.FALSE_TAG, summary=summary, details=(" ".join(str(report.get("error")).split()),))], ""
        )
    if not (false := [text for text, claim in claims.items() if not _holds(claim, report, external)]):
        return Verdict("passed", f"auditwheel confirms {', '.join(claims)}")
    summary = f"the tag {', '.join(false)} is not true: auditwheel allows only {report['overall_tag']}"
    details, fix = _reasons(claims[false[0]], report, external)
    return judge([Finding(code=Code.FALSE_TAG, summary=summary, fix=fix, details=details)], "")


def _parse(text: str) -> _Tag | None:
    first, _, rest = text.partition("_")
    found = re.fullmatch(r"(?:(manylinux|musllinux)_(\d+)_(\d+)|linux)_(\w+)", f"{_LEGACY.get(first, first)}_{rest}")
    return _Tag(found[1] or "linux", (int(found[2] or 0), int(found[3] or 0)), found[4]) if found else None


def _audit(wheel: Wheel, scratch: Path) -> dict[str, Any]:
    environment = process.clean_environment() | {"PYTHONPATH": process.own_import_path(), "TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "auditwheel", "show", "--json", str(wheel.path)]
    outcome = process.run(command, env=environment, cwd=scratch, timeout=TIMEOUT)
    try:
        report: dict[str, Any] = json.loads(outcome.stdout)
    except ValueError:
        reason = f"it took over {TIMEOUT} s" if outcome.timed_out else outcome.tail(1)
        if "elftools" in reason:
            return {"error": reason}
        raise EnvironmentFailure(
            f"auditwheel failed: {reason}", fix="to go on without it, --skip platform-tag"
        ) from None
    return report


def _in_the_way(claim: _Tag, report: Mapping[str, Any], external: Sequence[str]) -> tuple[list[str], list[str]]:
    """The outside libraries and the forbidden symbols, under the most lenient policy that would prove the claim."""
    policies = {tag: entry for text, entry in report["policy_upgrades"].items() if (tag := _parse(text))}
    entry = policies.get(max((tag for tag in policies if tag.proves(claim)), default=claim), {})
    libraries = [
        name
        for name in entry.get("libs_to_eliminate", ())
        if not any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}.so*") for each in external)
    ]
    return libraries, [symbol for symbols in entry.get("blacklisted_symbols", {}).values() for symbol in symbols]


def _proves(text: str, claim: _Tag) -> bool:
    return bool((tag := _parse(text)) and tag.proves(claim))


def _holds(claim: _Tag, report: Mapping[str, Any], external: Sequence[str]) -> bool:
    if _proves(report["overall_tag"], claim):
        return True
    other_faults = report["unsupported_isa"] or report["pyfpe"] or report["ucs2"]
    excusable = bool(external) and _proves(report["sym_tag"], claim) and not other_faults
    return excusable and not any(_in_the_way(claim, report, external))


def _reasons(claim: _Tag, report: Mapping[str, Any], external: Sequence[str]) -> tuple[tuple[str, ...], str]:
    libraries, symbols = _in_the_way(claim, report, external)
    details = [f"it links to libraries that it does not hold: {some(libraries, 10)}"] * bool(libraries)
    details += [f"it uses symbols that the tag forbids: {some(symbols, 10)}"] * bool(symbols)
    details += ["it needs CPU instructions that the tag does not promise"] * report["unsupported_isa"]
    if not _proves(report["sym_tag"], claim):
        details.append(f"its symbol versions need {report['sym_tag']}")
    if libraries:
        return tuple(details), "run auditwheel repair, or list those that other wheels bring in external-libraries"
    return tuple(details), "build on an older system, or give the wheel its true tag"
