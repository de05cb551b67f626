"""Results on stdout, in each format. All that is printed passes through `show`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from updater.cli import progress
from updater.model.errors import Refusal, UpdaterError
from updater.model.finding import Finding, has_errors
from updater.model.target import TargetId
from updater.model.wording import summarize_targets
from updater.system.secrets import redact

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without secrets, and without characters that a terminal or an XML parser would act on."""
    return _CONTROL.sub("\ufffd", redact(text))


def show(text: str, stream: TextIO | None = None) -> None:
    progress.finish()
    if text:
        print(printable(text), file=stream or sys.stdout)


def report(
    findings: Sequence[Finding],
    form: str,
    *,
    text: str = "",
    markdown: str | None = None,
    data: Mapping[str, object] | None = None,
) -> int:
    """Print findings with a command's own result, and return the exit code.

    The result is `text` for people, `markdown` where it has such a form, and `data` as more keys of the JSON.
    """
    if form == "json":
        show(as_json({"findings": [_as_dict(finding) for finding in findings], **(data or {})}))
    elif form == "junit":
        show(_junit(findings))
    elif form == "markdown":
        result = markdown if markdown is not None else _fenced(text) if "\n" in text else escape_markdown(text)
        show("\n\n".join(filter(None, [result, _markdown(findings)])))
    elif form == "github":
        # The runner would obey a line of ours that starts with `::`, and also `##[` anywhere.
        plain = re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", text).replace("##[", "## [")
        show("\n".join(filter(None, [*map(_annotation, findings), plain])))
    else:
        show("\n\n".join(filter(None, [_text(findings), text])))
    return int(has_errors(findings))


def failure(error: UpdaterError, form: str) -> None:
    """A refusal is a result, so it goes to stdout. Other errors go to stderr, unless a program is reading."""
    if form != "text" or isinstance(error, Refusal):
        report(error.findings, form, text=error.headline)
    else:
        show("\n\n".join(filter(None, [_text(error.findings), error.headline])), sys.stderr)


def as_json(value: object) -> str:
    import json

    def clean(item: object) -> object:
        # Redacting the encoded text would miss a secret that JSON escapes.
        if isinstance(item, dict):
            return {str(key): clean(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [clean(each) for each in item]
        if isinstance(item, TargetId):
            return str(item)
        return redact(item) if isinstance(item, str) else item

    return json.dumps(clean(value), indent=2)


def table(rows: Iterable[Sequence[str]], indent: str = "") -> str:
    """Aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join((indent + line).rstrip() for line in lines)


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [heading, ["---"] * len(heading), *([escape_markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|~&@]|(?<!\w)_|_(?!\w))", r"\\\1", redact(text)).replace("\n", "<br>")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _as_dict(finding: Finding) -> dict[str, object]:
    keys = "code", "severity", "package", "path", "line", "targets", "message", "fix"
    return {key: getattr(finding, key) for key in keys}


def _body(finding: Finding, *, fix: bool = True) -> str:
    lines = [finding.message]
    targets = summarize_targets(finding.targets)
    lines += [f"targets: {targets}"] if targets not in finding.summary else []
    lines += [f"fix: {finding.fix}"] if finding.fix and fix else []
    return "\n".join(lines)


def _text(findings: Sequence[Finding]) -> str:
    """A fix that mends several findings in a row is printed once, after the last."""
    blocks = []
    for finding, following in zip(findings, [*findings[1:], None], strict=False):
        first, *rest = _body(finding, fix=not following or following.fix != finding.fix).split("\n")
        prefix = "".join(f"{part}: " for part in (finding.location, finding.severity) if part)
        blocks.append("\n  ".join([f"{prefix}{first} [{finding.code}]", *rest]))
    return "\n".join(blocks)


def _markdown(findings: Sequence[Finding]) -> str:
    rows = [
        (each.severity, each.location, each.message, summarize_targets(each.targets), each.fix or "", each.code)
        for each in findings
    ]
    return markdown_table(("Severity", "Where", "What", "Targets", "Fix", "Code"), rows) if rows else ""


def _annotation(finding: Finding) -> str:
    def escape(text: str, special: str) -> str:
        return re.sub(f"[%\r\n{special}]", lambda found: f"%{ord(found[0]):02X}", redact(text))

    values = {"file": finding.path, "line": finding.line, "title": finding.code}
    properties = ",".join(f"{key}={escape(str(value), ':,')}" for key, value in values.items() if value)
    level = "notice" if finding.severity == "note" else finding.severity
    return f"::{level} {properties}::{escape(_body(finding), '')}"


def _junit(findings: Sequence[Finding]) -> str:
    from xml.etree import ElementTree

    failures = sum(finding.severity == "error" for finding in findings)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="updater", tests=str(len(findings) or 1), failures=str(failures)
    )
    for finding in findings:
        name = " ".join(filter(None, [finding.code, finding.package, finding.location]))
        case = ElementTree.SubElement(suite, "testcase", classname="updater", name=printable(name))
        if finding.severity == "error":
            note = ElementTree.SubElement(case, "failure", type=finding.code, message=printable(finding.message))
        else:
            note = ElementTree.SubElement(case, "system-out")
        note.text = printable(_body(finding))
    if not findings:
        ElementTree.SubElement(suite, "testcase", classname="updater", name="no findings")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
