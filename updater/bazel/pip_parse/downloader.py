"""Who fetches the wheels: pip, which takes the host's, or Bazel's downloader, which takes the target platform's."""

from __future__ import annotations

from collections.abc import Iterable

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse.indexes import find_indexes
from updater.bazel.pip_parse.platforms import known_platforms, needs_abi3t, needs_musl
from updater.model.lock import Pin
from updater.model.release import is_wheel


def uses_downloader(context: Context, python_locks: PythonLocks) -> bool:
    """Return whether rules_python reads the index itself and has Bazel download the files."""
    if not context.is_bzlmod:
        return False
    if context.release.since(rules_python.DOWNLOADER):
        return True
    if context.configured_attribute(python_locks, "experimental_index_url"):
        return True
    return turns_downloader_on(context, python_locks)


def turns_downloader_on(context: Context, python_locks: PythonLocks) -> bool:
    """Return whether to set experimental_index_url, on a release where pip would give a cross build wrong wheels."""
    release = context.release
    is_optional = release.since(rules_python.OPTIONAL_DOWNLOADER) and not release.since(rules_python.DOWNLOADER)
    if not context.is_bzlmod or not is_optional:
        return False
    if context.configured_attribute(python_locks, "experimental_index_url") is not None:
        return False
    if not can_cross_build(context, python_locks) or not platform_specific(python_locks.pins):
        return False
    # pip can handle these, and the downloader of these releases cannot.
    if needs_musl(context, python_locks) or needs_abi3t(python_locks):
        return False
    indexes = find_indexes(context, python_locks)
    # Before simpleapi_skip, the downloader looks every package up on a simple index, and fails for one that is not.
    has_other_sources = bool(indexes.flat) or any(pin.source.folder or pin.source.url for pin in python_locks.pins)
    return not indexes.plain_http and (release.since(rules_python.SIMPLEAPI_SKIP) or not has_other_sources)


def can_cross_build(context: Context, python_locks: PythonLocks) -> bool:
    """Return whether a host may build for another locked platform, with no `--platform` of the user's to steer pip."""
    pip_args = context.configured_attribute(python_locks, "extra_pip_args")
    if isinstance(pip_args, list) and any(argument.startswith("--platform") for argument in pip_args):
        return False
    return len(known_platforms(context, python_locks)) > 1


def platform_specific(pins: Iterable[Pin]) -> set[str]:
    """Return the names of the pins that have a wheel for a particular platform."""
    return {
        pin.name
        for pin in pins
        if any(is_wheel(file.name) and not file.name.endswith("-any.whl") for file in pin.files)
    }
