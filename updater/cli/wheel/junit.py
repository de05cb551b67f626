"""The results of wheel tests as one JUnit report: a suite for each package, a case for each step."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from updater.cli.output import printable, table
from updater.model.finding import Finding
from updater.wheeltest.results import Results
from updater.wheeltest.steps import Step

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(results: Results) -> str:
    """Return the report. A step that fails alike on several Pythons or wheels is one case, which names them all."""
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
        package = finding.package or ""
        case = SubElement(suites[package], "testcase", classname=package, name=finding.code)
        if finding.severity == "error":
            SubElement(case, "failure", message=printable(finding.summary)).text = _describe([finding])
        else:
            SubElement(case, "skipped", message=printable(finding.summary))
            SubElement(case, "system-out").text = _describe([finding])
    if results.gaps:
        for suite in suites.values():
            SubElement(suite, "system-out").text = printable("\n".join(["Not judged:", *results.gaps]))
    for element in root, *suites.values():
        _add_totals(element)

    indent(root)
    document: bytes = tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()


def _add_case(suite: Element, steps: Sequence[Step]) -> None:
    first = steps[0]
    verdict = first.verdict
    name = f"{first.name} {first.scope.variant}".strip()
    if first.scope.python:
        name += f" ({', '.join(dict.fromkeys(step.scope.python for step in steps))})"
    wheels = ", ".join(dict.fromkeys(step.scope.wheel for step in steps))
    seconds = sum(step.seconds for step in steps)
    case = SubElement(suite, "testcase", classname=wheels, name=name, time=f"{seconds:.3f}")

    errors = [finding for finding in verdict.findings if finding.severity == "error"]
    warnings = [finding for finding in verdict.findings if finding.severity != "error"]
    texts = [table(verdict.rows), _describe(warnings)]
    if verdict.status == "passed":
        texts.insert(0, verdict.summary)
    else:
        result = SubElement(case, _ELEMENTS[verdict.status], message=printable(verdict.summary))
        if errors:
            result.set("type", errors[0].code)
            result.text = _describe(errors)
    if any(texts):
        SubElement(case, "system-out").text = printable("\n".join(filter(None, texts)))


def _add_totals(element: Element) -> None:
    for attribute, tag in _TOTALS.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
    seconds = sum(float(case.get("time", 0)) for case in element.iter("testcase"))
    element.set("time", f"{seconds:.3f}")


def _describe(findings: Sequence[Finding]) -> str:
    blocks = []
    for finding in findings:
        block = f"{finding.severity}: {finding.message}"
        if finding.fix:
            block += f"\nfix: {finding.fix}"
        blocks.append(block)
    return printable("\n\n".join(blocks))
