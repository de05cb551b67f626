"""The results of wheel tests as one JUnit report: a suite for each package, a case for each step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from updater.cli.output import printable
from updater.cli.wheel.report import table_of
from updater.model.finding import Finding
from updater.wheeltest.steps import Step

if TYPE_CHECKING:
    from updater.wheeltest.run import Results

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def as_junit(results: Results) -> str:
    """A step that fails the same way on several Pythons or wheels is one case, which names them all."""
    cases: dict[object, list[Step]] = {}
    for step in results.steps:
        errors = tuple(finding.summary for finding in step.verdict.findings if finding.severity == "error")
        cases.setdefault((step.scope.package, step.scope.variant, step.name, errors or step.scope), []).append(step)
    root = Element("testsuites", name="updater wheel test")
    suites = {step.scope.package: Element("testsuite", name=step.scope.package) for step in results.steps}
    root.extend(suites.values())
    for steps in cases.values():
        _add_case(suites[steps[0].scope.package], steps)
    for finding in results.findings:
        case = SubElement(suites[finding.package or ""], "testcase", classname=finding.package or "", name=finding.code)
        SubElement(case, "failure", message=printable(finding.summary)).text = _describe([finding])
    for element in root, *suites.values():
        for attribute, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped",) * 2:
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("time", f"{sum(float(case.get('time', 0)) for case in element.iter('testcase')):.3f}")
    indent(root)
    document: bytes = tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()


def _add_case(suite: Element, steps: Sequence[Step]) -> None:
    first, verdict = steps[0], steps[0].verdict
    pythons = ", ".join(dict.fromkeys(step.scope.python for step in steps))
    name = " ".join(filter(None, [first.name, first.scope.variant, pythons and f"({pythons})"]))
    wheels = ", ".join(dict.fromkeys(step.scope.wheel for step in steps))
    case = SubElement(suite, "testcase", classname=wheels, name=name, time=f"{sum(s.seconds for s in steps):.3f}")
    errors = [finding for finding in verdict.findings if finding.severity == "error"]
    if verdict.status in _ELEMENTS:
        note = SubElement(case, _ELEMENTS[verdict.status], message=printable(verdict.summary))
        if errors:
            note.set("type", errors[0].code)
            note.text = _describe(errors)
    others = _describe([finding for finding in verdict.findings if finding.severity != "error"])
    if lines := [text for text in (verdict.summary * (verdict.status == "passed"), table_of(first), others) if text]:
        SubElement(case, "system-out").text = printable("\n".join(lines))


def _describe(findings: Sequence[Finding]) -> str:
    blocks = [f"{each.severity}: {each.message}" + f"\nfix: {each.fix}" * bool(each.fix) for each in findings]
    return printable("\n\n".join(blocks))
