"""The sources of uv and Poetry that are followed as they are: folders, files, URLs and git repositories."""

from __future__ import annotations

import posixpath
from collections import deque
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.project.config.table import ListItem
from updater.project.inputs.members import MemberReader
from updater.project.inputs.other_sources import OtherSource, OtherSources
from updater.project.inputs.requirement import read_requirement
from updater.system.paths import workspace_path


def follow_sources(root: Path, other: OtherSources, members: MemberReader) -> tuple[list[InputLine], OtherSources]:
    """Return a constraint for each source that names a file or a repository, and the sources that are left.

    A folder becomes a member, whose own sources are followed in turn. A source that cannot be followed is left with
    its problem, which matters only if the package is needed.
    """
    constraints = []
    left = []
    seen = set()
    queue = deque(other.sources)
    while queue or members.other_sources.sources:
        if not queue:
            queue.extend(members.other_sources.sources)
            members.other_sources.sources.clear()
        source = queue.popleft()
        if source in seen:
            continue
        seen.add(source)
        if source.in_workspace:
            members.depend_on(source.package)
        if not (source.local_path or source.url) or members.is_replaced(source.package):
            left.append(source)
            continue
        try:
            line = _as_line(root, source)
            if line.member_folder:
                members.read_folder(line.member_folder, ListItem("", line.path, line.line))
            else:
                constraints.append(replace(line, constraint=True))
        except UsageError as error:
            left.append(replace(source, problem=error.findings[0]))
    return constraints, OtherSources(list(dict.fromkeys([*other.indexes, *members.other_sources.indexes])), left)


def _as_line(root: Path, source: OtherSource) -> InputLine:
    path = workspace_path(root, source.local_path, posixpath.dirname(source.path))
    location = source.url or f"file:{quote(path)}"
    marker = f" ; {source.marker}" if source.marker else ""
    return read_requirement(root, f"{source.package} @ {location}{marker}", source.path, source.line or 1)
