"""What pip.parse and pip_parse cannot do at all. Each of these is an error."""

from __future__ import annotations

from collections.abc import Iterator

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.rules_python import Feature
from updater.model.target import Python
from updater.project.config.bazel import pip_parse_tables
from updater.project.config.bazel_attributes import PIP_PARSE, Attribute
from updater.system.secrets import VARIABLE, without_credentials

_PATCHES = Attribute("string_list", bzlmod=rules_python.PATCHES, workspace=None)


def config_features(context: Context) -> Iterator[Feature]:
    """Yield what the sets' settings need of rules_python."""
    if _has_lock_for_each_cpu(context):
        yield Feature.since(rules_python.BY_PLATFORM, "cannot take a lock for each processor")
    for lock_set in context.sets:
        urls = [without_credentials(index.url) for index in (lock_set.index, *lock_set.bound_indexes)]
        if any(VARIABLE.search(url) for url in urls):
            yield Feature.since(rules_python.ENVSUBST, "cannot fill in a variable in an index's address")
    for table in pip_parse_tables(context.config.table).values():
        yield from rules_python.table_features(context, table.table("pip-parse"), PIP_PARSE)
    for name, package in context.settings.packages.items():
        if package.aliases:
            aliases = PIP_PARSE["extra_hub_aliases"]
            yield rules_python.attribute_feature(context, aliases, f"the aliases of {name}", package.line)
        if package.patches:
            yield rules_python.attribute_feature(context, _PATCHES, f"the patches of {name}", package.line)


def _has_lock_for_each_cpu(context: Context) -> bool:
    """Whether a hub has different locks for one Python on two CPUs of one operating system."""
    seen: dict[tuple[str, Python, str], tuple[str, str]] = {}
    for lock_set in context.sets:
        for spec in lock_set.locks:
            for target in spec.targets:
                key = context.settings.hubs[lock_set.name], target.python, target.platform.system
                path, machine = seen.setdefault(key, (spec.path, target.platform.machine))
                if path != spec.path and machine != target.platform.machine:
                    return True
    return False


def lock_features(context: Context) -> Iterator[Feature]:
    """Yield what the pins need of rules_python."""
    if context.release.since(rules_python.MARKERS):
        return
    with_marker = [pin.name for lock in context.locks.values() for pin in lock.pins if pin.marker]
    if with_marker:
        yield Feature.since(rules_python.MARKERS, f"cannot read a marker in a lock, as {min(with_marker)} has")
    for python_locks in context.all_locks:
        for members in cycle_groups(context, [python_locks]).values():
            yield Feature.since(rules_python.CYCLES, f"cannot build the dependency cycle of {', '.join(members)}")
