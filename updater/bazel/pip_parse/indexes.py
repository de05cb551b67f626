"""The indexes that rules_python must be told about."""

from __future__ import annotations

from dataclasses import dataclass

from updater.bazel.context import Context, PythonLocks
from updater.system.secrets import without_credentials


@dataclass(frozen=True)
class Indexes:
    """The URLs of the indexes that one Python of a hub uses, without logins and with any `${VAR}` unexpanded."""

    default: str
    """Empty for the public index."""
    extra: list[str]
    by_package: dict[str, str]
    """The index of each package that does not come from the default one."""


def find_indexes(context: Context, python_locks: PythonLocks) -> Indexes:
    """Return the indexes that the pins come from."""
    default = without_credentials(context.config.sets[python_locks.set_names[0]].index.url)
    extra: dict[tuple[str, str], str] = {}
    by_package = {}
    for spec, lock in python_locks.locks.items():
        lock_set = context.config.sets[spec.set_name]
        for target in spec.targets:
            for pin in lock.pins_for(target).values():
                if pin.source.folder or pin.source.url:
                    continue
                index = lock_set.index_named(pin.source.index)
                url = without_credentials(index.url)
                if index.name or url != default:
                    by_package[pin.name] = extra[index.name, url] = url or public_index_url()
    return Indexes(default, [extra[key] for key in sorted(extra)], by_package)


def public_index_url() -> str:
    """Return the index that pip and rules_python use unless they are told otherwise."""
    from pip._internal.models.index import PyPI

    return PyPI.simple_url
