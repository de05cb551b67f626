"""Results on stdout, in each format. Every message passes through `show`."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TextIO

from updater.cli import github, progress
from updater.model.errors import Refusal, UpdaterError
from updater.model.finding import Finding, has_errors
from updater.model.target import TargetId
from updater.model.wording import summarize_targets
from updater.system.secrets import redact

# Most runs use none of these patterns, so they are compiled on first use.
_CONTROL_CHARACTERS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
_MARKDOWN_SYNTAX = r"([\\`*\[\]<>|~&@]|(?<!\w)_|_(?!\w))"
_COMMAND = r"(?<![\w.-])updater (?=(add|archive|check|init|lock|python|remove|sbom|tree|venv|wheel|wheelhouse|why)\b)"

_JSON_FINDING_KEYS = ("code", "severity", "package", "path", "line", "targets", "message", "fix")

config_option: ContextVar[str | None] = ContextVar("config_option", default=None)
"""The argument of `--config`, as it was typed."""


def printable(text: str) -> str:
    """Return text without secrets, and without characters that a terminal or an XML parser would act on."""
    text = redact(text)
    return text if text.replace("\n", "").isprintable() else re.sub(_CONTROL_CHARACTERS, "\ufffd", text)


def show(text: str, stream: TextIO | None = None) -> None:
    """Print text, by default to stdout. Empty text prints nothing."""
    progress.finish()
    if text:
        print(printable(text), file=stream or sys.stdout)


def show_document(text: str) -> None:
    """Print the content of a file exactly. It must have been made without secrets: masking would corrupt it."""
    progress.finish()
    sys.stdout.write(text)


def report(
    findings: Sequence[Finding],
    output_format: str,
    *,
    text: str = "",
    markdown: str | None = None,
    data: Mapping[str, object] | None = None,
    pull_request_body: bool = False,
) -> int:
    """Print findings with a command's own result, and return the exit code.

    The result is `text` for people, `markdown` if it has such a form, and `data` as more keys of the JSON.
    The Markdown of a `pull_request_body` is shortened to the size that GitHub accepts.
    """
    findings = list(map(_with_config_option, findings))
    if output_format == "json":
        show(as_json({"findings": [_finding_as_dict(finding) for finding in findings], **(data or {})}))
    elif output_format == "junit":
        show(_findings_as_junit(findings))
    elif output_format == "markdown":
        if markdown is None:
            markdown = _text_as_markdown(text)
        document = paragraphs(markdown, _findings_as_markdown(findings))
        show(github.fit_pull_request_body(printable(document)) if pull_request_body else document)
    elif output_format == "github":
        for finding in findings:
            show(github.annotation(finding, _describe(finding)))
        show(github.plain_text(text))
    else:
        show(paragraphs(_findings_as_text(findings), text))
    return 1 if has_errors(findings) else 0


def failure(error: UpdaterError, output_format: str, *, stdout_is_document: bool = False) -> None:
    """Print an error. A refusal is a result, so it goes to stdout. So do the others when a program is reading.

    No error goes where a document is expected, since nobody would see it there.
    """
    if not stdout_is_document and (output_format != "text" or isinstance(error, Refusal)):
        report(error.findings, output_format, text=error.headline)
    else:
        findings = list(map(_with_config_option, error.findings))
        show(paragraphs(_findings_as_text(findings), error.headline), sys.stderr)


def with_config_option(text: str) -> str:
    """Return text in which each command has the `--config` that this run was given."""
    file = config_option.get()
    return re.sub(_COMMAND, lambda _: f"updater --config {shlex.quote(file)} ", text) if file else text


def _with_config_option(finding: Finding) -> Finding:
    return replace(finding, fix=with_config_option(finding.fix)) if finding.fix else finding


def internal_error(error: Exception) -> None:
    """Print an exception that nothing expected. Python's own traceback would not hide secrets."""
    message = f"internal error: {type(error).__name__}: {error}"
    show(f"{message}\n  This is a bug in hermetic-updater. Run the command with -v to see where.", sys.stderr)


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty, with a blank line between them."""
    return "\n\n".join(text for text in texts if text)


def as_json(value: object) -> str:
    """Return a value as JSON, without secrets."""
    import json

    return json.dumps(_json_value(value), indent=2)


def _json_value(value: object) -> object:
    # Redacting the encoded text would miss a secret that JSON escapes.
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, TargetId):
        return str(value)
    if isinstance(value, str):
        return redact(value)
    return value


def table(rows: Iterable[Sequence[str]], indent: str = "") -> str:
    """Return rows as aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append((indent + "  ".join(cells)).rstrip())
    return "\n".join(lines)


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table. The cells are plain text."""
    table_rows = [heading, ["---"] * len(heading)]
    for row in rows:
        table_rows.append([escape_markdown(cell) for cell in row])
    return "\n".join(f"| {' | '.join(row)} |" for row in table_rows)


def escape_markdown(text: str) -> str:
    """Return plain text as one line of Markdown."""
    return re.sub(_MARKDOWN_SYNTAX, r"\\\1", redact(text)).replace("\n", "<br>")


def _text_as_markdown(text: str) -> str:
    if "\n" not in text:
        return escape_markdown(text)
    longest_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_backticks + 1)
    return f"{fence}\n{text}\n{fence}"


def _finding_as_dict(finding: Finding) -> dict[str, object]:
    return {key: getattr(finding, key) for key in _JSON_FINDING_KEYS}


def _describe(finding: Finding, *, with_fix: bool = True) -> str:
    lines = [finding.message]
    targets = summarize_targets(finding.targets)
    if targets not in finding.summary:
        lines.append(f"targets: {targets}")
    if finding.fix and with_fix:
        lines.append(f"fix: {finding.fix}")
    return "\n".join(lines)


def _findings_as_text(findings: Sequence[Finding]) -> str:
    """A fix that is the same for several findings in a row is printed once, after the last."""
    lines = []
    for position, finding in enumerate(findings, start=1):
        next_has_same_fix = position < len(findings) and findings[position].fix == finding.fix
        first_line, *more_lines = _describe(finding, with_fix=not next_has_same_fix).split("\n")
        location = f"{finding.location}: " if finding.location else ""
        lines.append(f"{location}{finding.severity}: {first_line} [{finding.code}]")
        lines += [f"  {line}" for line in more_lines]
    return "\n".join(lines)


def _findings_as_markdown(findings: Sequence[Finding]) -> str:
    if not findings:
        return ""
    rows = []
    for finding in findings:
        targets = summarize_targets(finding.targets)
        rows.append((finding.severity, finding.location, finding.message, targets, finding.fix or "", finding.code))
    return markdown_table(("Severity", "Where", "What", "Targets", "Fix", "Code"), rows)


def _findings_as_junit(findings: Sequence[Finding]) -> str:
    from xml.etree import ElementTree

    failures = sum(finding.severity == "error" for finding in findings)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="updater", tests=str(len(findings) or 1), failures=str(failures)
    )
    for finding in findings:
        name = " ".join(part for part in (finding.code, finding.package, finding.location) if part)
        case = ElementTree.SubElement(suite, "testcase", classname="updater", name=printable(name))
        if finding.severity == "error":
            result = ElementTree.SubElement(case, "failure", type=finding.code, message=printable(finding.message))
        else:
            result = ElementTree.SubElement(case, "system-out")
        result.text = printable(_describe(finding))
    if not findings:
        # CI systems treat a report with no test as an error.
        ElementTree.SubElement(suite, "testcase", classname="updater", name="no findings")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
