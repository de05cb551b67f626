"""What pip.parse and pip_parse cannot do, or get wrong."""

from __future__ import annotations

from collections.abc import Iterator

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.pip_parse.platforms import known_platforms
from updater.bazel.rules_python import Feature
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import is_wheel
from updater.system.secrets import VARIABLE, without_credentials


def config_features(context: Context) -> Iterator[Feature]:
    """Yield what the sets' settings need of rules_python."""
    for lock_set in context.sets:
        systems = {platform.system for platform in lock_set.platforms}
        machines = {(platform.system, platform.machine) for platform in lock_set.platforms}
        if "{platform}" in lock_set.output and len(machines) > len(systems):
            yield Feature.since(rules_python.BY_PLATFORM, "cannot take a lock for each processor")
        urls = [without_credentials(index.url) for index in (lock_set.index, *lock_set.bound_indexes)]
        if any(VARIABLE.search(url) for url in urls):
            yield Feature.since(rules_python.ENVSUBST, "cannot fill in a variable in an index's address")


def lock_features(context: Context) -> Iterator[Feature]:
    """Yield what the pins need of rules_python."""
    if context.release.since(rules_python.MARKERS):
        return
    with_marker = [pin.name for lock in context.locks.values() for pin in lock.pins if pin.marker]
    if with_marker:
        yield Feature.since(rules_python.MARKERS, f"cannot read a marker in a lock, as {min(with_marker)} has")
    for lock_set in context.sets:
        for python_locks in context.locks_by_python(lock_set):
            for members in cycle_groups([python_locks]).values():
                yield Feature.since(rules_python.CYCLES, f"cannot build the dependency cycle of {', '.join(members)}")


def lock_warnings(context: Context) -> Iterator[Finding]:
    """Yield a warning wherever Bazel will get less than the locks contain."""
    for spec, lock in context.locks.items():
        lock_set = context.config.sets[spec.set_name]
        platform = spec.header.platforms[0]
        if "{platform}" in lock_set.output and platform not in known_platforms(context, lock_set):
            summary = f"rules_python {context.release} has no platform for {platform}, so Bazel does not use its locks"
            yield _warning(Code.BAZEL_UNUSED_LOCK, summary, spec.path)
        if spec.python.free_threaded:
            for pin in lock.pins:
                if not any(is_wheel(file.name) for file in pin.files):
                    summary = f"{pin} has no wheel, and Bazel cannot build one for a free-threaded Python"
                    yield _warning(Code.BAZEL_SDIST, summary, spec.path, pin.name)


def _warning(code: Code, summary: str, path: str, package: str | None = None) -> Finding:
    return Finding(code=code, summary=summary, path=path, package=package, severity="warning", in_lock=True)
