"""The arguments that pip.parse and pip_parse have in common."""

from __future__ import annotations

from collections.abc import Mapping

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse.indexes import find_indexes
from updater.bazel.pip_parse.lock_copies import lock_label
from updater.bazel.pip_parse.packages import package_arguments
from updater.bazel.pip_parse.platforms import platform_names
from updater.bazel.syntax import comment
from updater.system.secrets import VARIABLE, without_credentials

_LOCK_ATTRIBUTES = {"linux": "requirements_linux", "darwin": "requirements_darwin", "win32": "requirements_windows"}


def parse_arguments(context: Context, python_locks: PythonLocks, cycles: Mapping[str, list[str]]) -> dict[str, object]:
    """Return the arguments for one Python of one hub. The user's `pip-parse` is applied last."""
    pins = python_locks.pins
    indexes = find_indexes(context, python_locks)
    pip_args = [f"--index-url={indexes.default}"] if indexes.default else []
    pip_args += [f"--extra-index-url={url}" for url in indexes.extra]

    arguments = _lock_arguments(context, python_locks)
    arguments["envsubst"] = sorted(set(VARIABLE.findall(" ".join(pip_args))))
    if python_locks.python.free_threaded:
        # pip runs on the interpreter with the GIL, so it must be told which wheels to take.
        pip_args.append(f"--abi={python_locks.python.abi}")
        arguments["download_only"] = True
    arguments["extra_pip_args"] = pip_args
    if context.is_bzlmod and context.release.since(rules_python.TARGET_PLATFORMS):
        arguments["target_platforms"] = sorted(platform_names(context, python_locks).values())
    if context.is_bzlmod and context.release.since(rules_python.DOWNLOADER):
        arguments["experimental_index_url_overrides"] = indexes.by_package
        arguments["simpleapi_skip"] = sorted({pin.name for pin in pins if pin.source.folder})
    arguments |= package_arguments(context, pins)
    arguments = {name: value for name, value in arguments.items() if value}
    for set_name in python_locks.set_names:
        arguments = _merge(arguments, context.settings.pip_parse[set_name])
    # The user's own groups are among these already.
    arguments["experimental_requirement_cycles"] = cycles or None
    return arguments


def login_comment(context: Context) -> str:
    """Return a comment on where logins come from, or nothing if no index has one in its URL."""
    urls = [index.url for lock_set in context.sets for index in (lock_set.index, *lock_set.bound_indexes)]
    if all(url == without_credentials(url) for url in urls):
        return ""
    return comment("Logins are left out of the indexes' addresses. Bazel and pip read them from netrc.")


def _merge(generated: Mapping[str, object], configured: Mapping[str, object]) -> dict[str, object]:
    """Lists and dictionaries are joined. For anything else, the user's value wins."""
    merged = dict(generated)
    for name, value in configured.items():
        current = merged.get(name)
        if isinstance(current, dict) and isinstance(value, dict):
            merged[name] = _merge(current, value)
        elif isinstance(current, list) and isinstance(value, list):
            merged[name] = current + [item for item in value if item not in current]
        else:
            merged[name] = value
    return merged


def _lock_arguments(context: Context, python_locks: PythonLocks) -> dict[str, object]:
    labels = {
        target.platform: lock_label(context, lock)
        for spec, lock in python_locks.locks.items()
        for target in spec.targets
    }
    names = platform_names(context, python_locks)
    outputs = [context.config.sets[set_name].output for set_name in python_locks.set_names]
    if not names or (len(outputs) == 1 and "{platform}" not in outputs[0]):
        return {"requirements_lock": next(iter(labels.values()))}
    if not context.release.since(rules_python.BY_PLATFORM):
        return {_LOCK_ATTRIBUTES[platform.system]: labels[platform] for platform in names}
    names_by_label: dict[str, list[str]] = {}
    for platform, name in names.items():
        names_by_label.setdefault(labels[platform], []).append(name)
    return {"requirements_by_platform": {label: ",".join(names) for label, names in names_by_label.items()}}
