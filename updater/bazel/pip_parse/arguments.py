"""The arguments that pip.parse and pip_parse have in common."""

from __future__ import annotations

from collections.abc import Mapping

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse.downloader import turns_downloader_on, uses_downloader
from updater.bazel.pip_parse.indexes import Indexes, find_indexes
from updater.bazel.pip_parse.lock_copies import is_read_by_platform, lock_labels
from updater.bazel.pip_parse.packages import package_arguments
from updater.bazel.pip_parse.platforms import needs_abi3t, platform_names
from updater.bazel.syntax import comment
from updater.project.config.indexes import public_index
from updater.system.secrets import VARIABLE, without_credentials

_LOCK_ATTRIBUTES = {"linux": "requirements_linux", "darwin": "requirements_darwin", "win32": "requirements_windows"}


def parse_arguments(context: Context, python_locks: PythonLocks, cycles: Mapping[str, list[str]]) -> dict[str, object]:
    """Return the arguments for one Python of one hub. The user's `pip-parse` is applied last."""
    indexes = find_indexes(context, python_locks)
    pip_args = _pip_args(python_locks, indexes)
    arguments = _lock_arguments(context, python_locks)
    arguments["extra_pip_args"] = pip_args
    arguments["envsubst"] = _variables(context, python_locks, pip_args)
    arguments["download_only"] = python_locks.python.free_threaded
    if context.is_bzlmod and context.release.since(rules_python.TARGET_PLATFORMS):
        arguments["target_platforms"] = sorted(platform_names(context, python_locks).values())
    if uses_downloader(context, python_locks):
        arguments |= _downloader_arguments(context, python_locks, indexes)
    arguments |= package_arguments(context, python_locks.pins)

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


def _pip_args(python_locks: PythonLocks, indexes: Indexes) -> list[str]:
    pip_args = [f"--index-url={indexes.default}"] if indexes.default else []
    pip_args += [f"--extra-index-url={url}" for url in indexes.extra]
    pip_args += [f"--find-links={url}" for url in indexes.flat]
    # Every file is still checked against its hash.
    pip_args += [f"--trusted-host={host}" for host in indexes.untrusted_hosts]
    if python_locks.python.free_threaded:
        # pip runs on the interpreter with the GIL, so it must be told which wheels to take, and cannot build any.
        pip_args.append(f"--abi={python_locks.python.abi}")
        if needs_abi3t(python_locks):
            pip_args.append("--abi=abi3t")
    return pip_args


def _variables(context: Context, python_locks: PythonLocks, pip_args: list[str]) -> list[str]:
    """The environment variables that rules_python must expand. pip expands those in a pin's URL by itself."""
    texts = list(pip_args)
    if context.is_bzlmod and context.release.since(rules_python.DOWNLOADER):
        texts += [pin.source.url for pin in python_locks.pins]
    return sorted(set(VARIABLE.findall(" ".join(texts))))


def _downloader_arguments(context: Context, python_locks: PythonLocks, indexes: Indexes) -> dict[str, object]:
    arguments: dict[str, object] = {"experimental_index_url_overrides": indexes.by_package}
    if turns_downloader_on(context, python_locks):
        arguments["experimental_index_url"] = indexes.default or public_index()
    if context.release.since(rules_python.SIMPLEAPI_SKIP):
        local_packages = {pin.name for pin in python_locks.pins if pin.source.folder}
        arguments["simpleapi_skip"] = sorted(local_packages | indexes.flat_packages)
    return arguments


def _lock_arguments(context: Context, python_locks: PythonLocks) -> dict[str, object]:
    labels = lock_labels(context, python_locks)
    names = platform_names(context, python_locks)
    if not names or not is_read_by_platform(context, python_locks):
        return {"requirements_lock": labels[next(iter(names or labels))]}
    if not context.release.since(rules_python.BY_PLATFORM):
        return {_LOCK_ATTRIBUTES[platform.system]: labels[platform] for platform in names}
    names_by_label: dict[str, list[str]] = {}
    for platform, name in names.items():
        names_by_label.setdefault(labels[platform], []).append(name)
    return {"requirements_by_platform": {label: ",".join(names) for label, names in names_by_label.items()}}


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
