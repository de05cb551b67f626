"""Copies of the locks that rules_python cannot read as they are. Bazel makes them as it loads the hubs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple
from urllib.parse import quote

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.hubs import Statements, declare_repository
from updater.bazel.pip_parse.platforms import known_platforms
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Load
from updater.lockfile.local_files import local_path
from updater.model.lock import Lock, Pin
from updater.model.target import Platform, Target

_RULE = "lock_copies"
REPOSITORY = "updater_locks"


class _Copy(NamedTuple):
    name: str
    lock: Lock
    markers: list[str] | None = None
    """For a copy with the pins of one target, the markers that are true there."""


def lock_labels(context: Context, python_locks: PythonLocks) -> dict[Platform, str]:
    """Return the label of the file that rules_python must read on each platform: the lock, or a copy of it."""
    labels = {}
    for platform, lock, copy in _files_to_read(context, python_locks):
        labels[platform] = f"@{REPOSITORY}//:{copy.name}" if copy else context.lock_labels[lock.path]
    return labels


def is_read_by_platform(context: Context, python_locks: PythonLocks) -> bool:
    """Return whether rules_python gets a file for each platform, rather than one file for any."""
    outputs = [context.config.sets[set_name].output for set_name in python_locks.set_names]
    if len(outputs) > 1 or "{platform}" in outputs[0]:
        return True
    has_several_platforms = len(known_platforms(context, python_locks)) > 1
    return has_several_platforms and any(_misreads_markers(context, lock) for lock in python_locks.locks.values())


def declare_copies(context: Context) -> Statements:
    """Return the call that makes the copies, or nothing if no lock needs one."""
    copies = {
        copy.name: copy
        for python_locks in context.all_locks
        for _, _, copy in _files_to_read(context, python_locks)
        if copy
    }
    if not copies:
        return Statements()
    locks = {copy.lock.path: copy.lock for copy in copies.values()}
    local_pins = [pin for lock in locks.values() for pin in lock.pins if _is_named_by_path(pin)]
    folders = {folder for lock in locks.values() for folder in lock.folders}
    if rules_python.drops_url_pins(context):
        folders.update(pin.source.folder for pin in local_pins)
    return declare_repository(
        context,
        Load(REPOSITORY_RULES_LABEL, _RULE),
        name=REPOSITORY,
        copies={name: copy.lock.path for name, copy in copies.items()},
        folders=sorted(map(quote, folders)) or None,
        local_files={_quoted_path(pin): _absolute_requirement(context, pin) for pin in local_pins} or None,
        locks={context.lock_labels[path]: path for path in locks},
        markers=_markers_by_copy(copies.values()) or None,
    )


def _markers_by_copy(copies: Iterable[_Copy]) -> dict[str, list[str]]:
    return {copy.name: copy.markers for copy in copies if copy.markers is not None}


def _quoted_path(pin: Pin) -> str:
    return quote(local_path(pin, pin.files[0]), safe="/+!")


def _absolute_requirement(context: Context, pin: Pin) -> str:
    """The template for a local file's line in a copy. rules_python cannot read a relative path."""
    if rules_python.drops_url_pins(context):
        return f"{pin.name}{{extras}}=={pin.version}"
    return f"{pin.name}{{extras}} @ {{root}}{_quoted_path(pin)}"


def _files_to_read(context: Context, python_locks: PythonLocks) -> Iterator[tuple[Platform, Lock, _Copy | None]]:
    for spec, lock in python_locks.locks.items():
        misreads_markers = _misreads_markers(context, lock)
        has_local_files = bool(lock.folders) or any(map(_is_named_by_path, lock.pins))
        for target in spec.targets:
            if misreads_markers:
                yield target.platform, lock, _copy_for_target(lock, target)
            else:
                yield target.platform, lock, _Copy(lock.path, lock) if has_local_files else None


def _copy_for_target(lock: Lock, target: Target) -> _Copy:
    markers = {pin.marker for pin in lock.pins_for(target).values() if pin.marker}
    return _Copy(f"{target.python.slug()}/{target.platform.slug}/{lock.path}", lock, sorted(markers))


def _is_named_by_path(pin: Pin) -> bool:
    return bool(pin.source.folder and pin.files) and not pin.find_links


def _misreads_markers(context: Context, lock: Lock) -> bool:
    """Whether rules_python would pick the wrong pins from a lock, so that each target needs a copy with its own."""
    marked = [pin for pin in lock.pins if pin.marker]
    if not marked:
        return False
    markers = " ".join({pin.marker for pin in marked})
    # rules_python calls the machines of Windows x86_64 and aarch64.
    if "AMD64" in markers or "ARM64" in markers:
        return True
    # These releases take the host's OS and CPU from Java, and do not know its names for them, such as amd64.
    if not context.is_bzlmod and context.release.since(rules_python.WORKSPACE_HOST_MARKERS):
        return "sys_platform" in markers
    return any(_drops_a_line(context, lock.pins_named(name)) for name in {pin.name for pin in marked})


def _drops_a_line(context: Context, pins: list[Pin]) -> bool:
    """Whether rules_python takes two lines of one package for duplicates before it looks at their markers."""
    for first, second in combinations(pins, 2):
        only_versions_differ = first.version != second.version and first.extras == second.extras
        fixed_in = rules_python.TWO_VERSIONS if only_versions_differ else rules_python.TWO_EXTRAS
        if not context.release.since(fixed_in):
            return True
    return False
