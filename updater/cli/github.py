"""What GitHub needs of a report: annotations for Actions, and a pull request body that is not too long."""

from __future__ import annotations

import os
import re
from contextvars import ContextVar
from pathlib import Path

from updater.model.finding import Finding
from updater.model.wording import count
from updater.system.secrets import redact

workspace_root: ContextVar[Path] = ContextVar("workspace_root", default=Path())
"""The folder that the paths of the running command's findings start from. It is set when the configuration is found."""

MAX_BODY_LENGTH = 65_000
"""GitHub refuses a pull request body over 65,536 characters. The rest is for a few lines that a workflow adds."""

_OMITTED_ROWS = "\n\n{} left out, to fit in a pull request. `--format text` prints all."
_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def annotation(finding: Finding, message: str) -> str:
    """Return the workflow command that attaches `message` to the finding's file and line."""
    properties = {}
    if finding.path:
        path = _path_in_repository(finding.path)
        properties["file"] = path
        location = path
        if finding.line:
            properties["line"] = str(finding.line)
            location = f"{path}:{finding.line}"
        # GitHub shows only ten annotations of each level for a step. The log has the rest, without their properties.
        message = f"{location}: {message}"
    properties["title"] = finding.code
    property_list = ",".join(f"{key}={_escape(value, also=':,')}" for key, value in properties.items())
    return f"::{_LEVELS[finding.severity]} {property_list}::{_escape(message)}"


def plain_text(text: str) -> str:
    """Return text that the runner will not obey: it takes `::` at the start of a line, and `##[` anywhere."""
    text = re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text)
    return text.replace("##[", "## [")


def fit_pull_request_body(markdown: str) -> str:
    """Shorten a document of headings and tables to `MAX_BODY_LENGTH`, by dropping the last rows of long tables."""
    blocks = markdown.split("\n\n")
    room = MAX_BODY_LENGTH - len("\n\n") * len(blocks)
    # Shortest first, so that the long blocks share what the short ones leave.
    by_length = sorted(range(len(blocks)), key=lambda position: len(blocks[position]))
    for done, position in enumerate(by_length):
        blocks[position] = _shorten_table(blocks[position], room // (len(blocks) - done))
        room -= len(blocks[position])
    return "\n\n".join(blocks)


def _shorten_table(table: str, limit: int) -> str:
    if len(table) <= limit:
        return table
    longest_note = _OMITTED_ROWS.format(count(len(table), "row"))
    end = table.rindex("\n", 0, limit - len(longest_note))
    return table[:end] + _OMITTED_ROWS.format(count(table.count("\n", end), "row"))


def _escape(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", redact(text))


def _path_in_repository(path: str) -> str:
    """GitHub finds a file by its path from the root of the repository, which may be above the workspace."""
    workspace = workspace_root.get().resolve()
    file = Path(os.path.normpath(workspace / path))
    repository = _repository_root(workspace)
    return file.relative_to(repository).as_posix() if file.is_relative_to(repository) else path


def _repository_root(workspace: Path) -> Path:
    """The nearest git checkout. Without git, actions/checkout unpacks an archive into GITHUB_WORKSPACE."""
    checkout = os.environ.get("GITHUB_WORKSPACE")
    for folder in workspace, *workspace.parents:
        if (folder / ".git").exists() or (checkout and folder == Path(checkout).resolve()):
            return folder
    return workspace
