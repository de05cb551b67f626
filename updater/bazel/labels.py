"""Labels that name files of the workspace."""

from __future__ import annotations

import posixpath
import re

_LOCAL_LABEL = re.compile(r"@{0,2}//(?P<package>(?:\w[\w.+@-]*(?:/\w[\w.+@-]*)*)?):(?P<name>.+)")


def label_package(label: str) -> str | None:
    """Return the folder of a label's package, or None unless the label is like `//package:name`."""
    found = _LOCAL_LABEL.fullmatch(label)
    return found["package"] if found else None


def label_path(label: str) -> str | None:
    """Return the path of the file that a label would name in this workspace, or None if it names none."""
    found = _LOCAL_LABEL.fullmatch(label)
    if not found or ".." in found["name"].split("/"):
        return None
    return posixpath.join(found["package"], found["name"].lstrip("/"))
