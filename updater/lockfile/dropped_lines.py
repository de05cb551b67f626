"""The lines of an existing lock that are no pins, and so would not be in the next one."""

from __future__ import annotations

import re
from collections.abc import Iterable

from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.lock import Lock, UnexpectedLine
from updater.project.config.indexes import is_same_index, mirror_of_default_index, public_index
from updater.project.config.sets import LockSet, LockSpec
from updater.project.inputs.source_checks import binding_lines
from updater.system.excerpt import excerpt, url_for_configuration

_INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url)[ =]*(\S+)")


def dropped_line_warnings(workspace: Workspace, specs: Iterable[LockSpec], *, keeps_pins: bool) -> list[Finding]:
    """Return a warning for each line that the new locks will lack. Raises UsageError for one that may not be lost."""
    errors = []
    warnings = []
    for spec in specs:
        if spec not in workspace.locks:
            continue
        lock = workspace.locks[spec]
        for line in lock.unexpected_lines:
            if any(url.ref in line.text for url in lock.foreign_commits.values()):
                continue
            error = _error(line, lock, workspace.config.sets[spec.set_name], keeps_pins=keeps_pins)
            if error:
                errors.append(error)
                continue
            warning = Finding(
                code=Code.STRAY_LINE,
                summary=f"{excerpt(line.text)!r} is not a pin, and is dropped",
                path=spec.path,
                line=line.line,
                targets=spec.target_ids,
                severity="warning",
                in_lock=True,
            )
            warnings.append(warning)
    if errors:
        raise UsageError.from_findings(merge_findings(errors))
    return warnings


def _error(line: UnexpectedLine, lock: Lock, lock_set: LockSet, *, keeps_pins: bool) -> Finding | None:
    def error(code: Code, summary: str, fix: str) -> Finding:
        return Finding(code=code, summary=f"{excerpt(line.text)!r} {summary}", fix=fix, path=lock.path, line=line.line)

    if line.unreadable and (keeps_pins or not lock.header):
        return error(Code.BAD_INPUT, "cannot be read as a pin", "correct or delete the line")
    if lock.header:
        return None
    if line.text[:1].isalnum() and "://" not in line.text:
        fix = "if this file is an input, change output; else move the line to an input"
        return error(Code.FOREIGN_FILE, "is not a pin, so this file may not be a lock", fix)

    option = _INDEX_OPTION.match(line.text)
    known = [public_index(), lock_set.index.url, *(index.url for index in lock_set.bound_indexes)]
    if not option or any(is_same_index(option[2], url) for url in known):
        return None
    summary = "names an index that [tool.updater] does not have"
    if option[1] == "--extra-index-url":
        return error(Code.WRONG_SOURCE, summary, binding_lines("", option[2], lock_set, packages=["*"]))
    if lock_set.index.is_chosen or mirror_of_default_index():
        return None
    return error(Code.WRONG_SOURCE, summary, f'in [tool.updater], set index = "{url_for_configuration(option[2])}"')
