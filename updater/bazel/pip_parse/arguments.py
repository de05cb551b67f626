"""The arguments that pip.parse and pip_parse have in common."""

from __future__ import annotations

from collections.abc import Mapping

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse.lock_copies import lock_label
from updater.bazel.pip_parse.platforms import platform_names
from updater.bazel.syntax import comment
from updater.system.secrets import VARIABLE, without_credentials

_LOCK_ATTRIBUTES = {"linux": "requirements_linux", "darwin": "requirements_darwin", "win32": "requirements_windows"}


def parse_arguments(context: Context, python_locks: PythonLocks, cycles: Mapping[str, list[str]]) -> dict[str, object]:
    """Return the arguments for one Python of one set. Those that would be empty are left out."""
    lock_set = python_locks.lock_set
    pins = python_locks.pins
    used_indexes = {pin.source.index for pin in pins}
    bound_urls = {
        index.name: without_credentials(index.url) for index in lock_set.bound_indexes if index.name in used_indexes
    }
    pip_args = []
    if lock_set.index.url:
        pip_args.append(f"--index-url={without_credentials(lock_set.index.url)}")
    pip_args += [f"--extra-index-url={url}" for url in bound_urls.values()]

    arguments = _lock_arguments(context, python_locks)
    arguments["envsubst"] = sorted(set(VARIABLE.findall(" ".join(pip_args))))
    arguments["experimental_requirement_cycles"] = cycles
    if python_locks.python.free_threaded:
        # pip runs on the interpreter with the GIL, so it must be told which wheels to take.
        pip_args.append(f"--abi={python_locks.python.abi}")
        arguments["download_only"] = True
    arguments["extra_pip_args"] = pip_args
    if context.is_bzlmod and context.release.since(rules_python.TARGET_PLATFORMS):
        arguments["target_platforms"] = sorted(platform_names(context, python_locks).values())
    if context.is_bzlmod and context.release.since(rules_python.DOWNLOADER):
        arguments["experimental_index_url_overrides"] = {
            pin.name: bound_urls[pin.source.index] for pin in pins if pin.source.index in bound_urls
        }
        arguments["simpleapi_skip"] = sorted({pin.name for pin in pins if pin.source.folder})
    return {name: value for name, value in arguments.items() if value}


def login_comment(context: Context) -> str:
    """Return a comment on where logins come from, or nothing if no index has one in its URL."""
    urls = [index.url for lock_set in context.sets for index in (lock_set.index, *lock_set.bound_indexes)]
    if all(url == without_credentials(url) for url in urls):
        return ""
    return comment("Logins are left out of the indexes' addresses. Bazel and pip read them from netrc.")


def _lock_arguments(context: Context, python_locks: PythonLocks) -> dict[str, object]:
    labels = {spec.header.platforms[0]: lock_label(context, lock) for spec, lock in python_locks.locks.items()}
    names = {platform: name for platform, name in platform_names(context, python_locks).items() if platform in labels}
    if "{platform}" not in python_locks.lock_set.output or not names:
        return {"requirements_lock": next(iter(labels.values()))}
    if context.release.since(rules_python.BY_PLATFORM):
        return {"requirements_by_platform": {labels[platform]: name for platform, name in names.items()}}
    return {_LOCK_ATTRIBUTES[platform.system]: labels[platform] for platform in names}
