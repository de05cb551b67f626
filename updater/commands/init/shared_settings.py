"""The settings that follow from all of a project's locks together."""

from __future__ import annotations

import itertools
import re

from updater.commands.init.draft import Draft
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.lockfile.comments import TOOL_COMMENT

_LICENSE = re.compile(r"(?i)copyright|SPDX-|licensed under")


def read_shared_settings(project: Project, draft: Draft) -> None:
    """Add the settings that follow from all the locks together."""
    locks = [lock for draft_set in draft.sets for lock in draft_set.existing_locks]
    draft.shared.pop("align", None)
    if _share_versions(draft, locks):
        draft.shared["align"] = "all"
        project.evidence.guess('align = "all", since the locks were made together and have one version of each package')

    if any(draft_set.settings.get("hashes") == "all" for draft_set in draft.sets):
        for draft_set in draft.sets:
            draft_set.settings["hashes"] = "all"

    headers = {_license_header(project.tree.text(lock.path)) for lock in locks}
    if len(headers) == 1 and any(headers):
        draft.shared["header"] = headers.pop()
        project.evidence.fact(Origin(locks[0].path, 1), "the locks start with a license notice")


def _share_versions(draft: Draft, locks: list[ExistingLock]) -> bool:
    """Whether several sets were all made under constraints that are not in the project, and agree on every version."""
    missing = [set(draft_set.recipe.missing_files) for draft_set in draft.sets]
    if len(missing) < 2 or not set.intersection(*missing):
        return False
    pins = {(pin.name, pin.version) for lock in locks for pin in lock.pins}
    return len(pins) == len({name for name, _ in pins})


def _license_header(text: str) -> str:
    """The comments at the top of a lock, up to those that its tool wrote, if they are a license notice."""
    lines = text.split("\n")
    comments = itertools.takewhile(lambda line: line.startswith("#") and not TOOL_COMMENT.search(line), lines)
    header = "\n".join(comments).strip("#\n ")
    return f"# {header}" if _LICENSE.search(header) and header.replace("\n", "").isprintable() else ""
