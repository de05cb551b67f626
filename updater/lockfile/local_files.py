"""How a lock names a wheel or source archive that is in the workspace.

With `name==1.0` and `--find-links`, an installer also asks the index, and may prefer the file that it finds
there. A path leaves it no choice. But a path is one file, so targets that install different files get a pin each.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from updater.model.dependency import Dependency, parse_dependency, with_extras
from updater.model.filenames import name_and_version
from updater.model.lock import Pin
from updater.model.markers import marker_for, marker_matches
from updater.model.release import File, files_for
from updater.model.target import Target

_WHEEL_PATH = re.compile(r"\./([\w./+!%-]+\.whl)\s*(\[[^\]]*\])?\s*(;.*)?")


def local_path(pin: Pin, file: File) -> str:
    """Return the workspace path of a file of a pin that comes from a folder."""
    return posixpath.normpath(f"{pin.source.folder}/{file.name}")


def split_by_file(pin: Pin, targets: Sequence[Target]) -> list[Pin]:
    """Return the pins to write for a local pin in a lock with these targets: one for each file that is installed.

    Where no marker can choose between the files, as between glibc and musl, the pin is left to `--find-links`.
    """
    targets_by_file: dict[File, list[Target]] = {}
    for target in targets:
        files = files_for(target, pin.files)
        if files and marker_matches(pin.marker, target):
            targets_by_file.setdefault(files[0], []).append(target)

    pins = []
    for file, chosen in targets_by_file.items():
        marker = marker_for(chosen, targets) if len(targets_by_file) > 1 else pin.marker
        if chosen != [target for target in targets if marker_matches(marker, target)]:
            return [replace(pin, find_links=True)]
        pins.append(replace(pin, files=(file,), marker=marker, find_links=False))
    return pins or [replace(pin, find_links=True)]


def render_path(pin: Pin) -> str:
    """Return the requirement, without its marker, that names a pin's one file."""
    path = local_path(pin, pin.files[0])
    quoted = quote(path, safe="/+!")
    # Only a wheel's file name tells an installer which package it is.
    if quoted == path and path.endswith(".whl"):
        return with_extras(f"./{path}", pin.extras)
    return f"{with_extras(pin.name, pin.extras)} @ file:{quoted}"


def parse_wheel_path(requirement: str) -> Dependency | None:
    """Read `./PATH.whl[EXTRAS] ; MARKER` as `NAME[EXTRAS] @ file:PATH.whl`. Return None for any other form."""
    found = _WHEEL_PATH.fullmatch(requirement)
    if not found:
        return None
    path, extras, marker = found.groups(default="")
    parsed = name_and_version(posixpath.basename(path))
    if not parsed:
        return None
    return parse_dependency(f"{parsed[0]}{extras} @ file:{quote(path, safe='/+!')} {marker}")


def folder_of(url: str) -> str:
    """Return the folder of a relative `file:` URL, or nothing for any other URL."""
    if not url.startswith("file:") or url.startswith("file:/"):
        return ""
    return posixpath.dirname(unquote(url.removeprefix("file:"))) or "."
