"""The texts of inputs that `init` writes, for a project that has none that `lock` can read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.tree import Tree
from updater.model.dependency import Dependency
from updater.system.secrets import without_credentials

STARTER = "# What the project itself imports, one requirement on a line. Then run: updater lock\n"


def input_from_lock(tree: Tree, lock: ExistingLock) -> str:
    """Return an input that leads to every pin of a lock."""
    if lock.is_hand_written:
        # Its versions and comments are intent.
        return tree.text(lock.path) or STARTER

    parents = {pin.name: lock.parents(pin.name) for pin in lock.pins}
    direct = {name for name in parents if not parents[name] or any(map(_names_an_input, lock.via(name)))}
    direct |= set(parents) - lock.with_dependencies(direct)
    lines = []
    for pin in lock.pins:
        if pin.name in direct and (pin.source.url or pin.name not in lock.direct_urls):
            dependency = Dependency(pin.name, pin.extras, marker=pin.marker, url=pin.source.url)
            if pin.version.is_prerelease and not pin.source.url:
                dependency = replace(dependency, specifier=f">={pin.version.public}")
            lines.append(f"{dependency}\n")
    with_url = {pin.name for pin in lock.pins if pin.source.url and pin.name in direct}
    lines += [
        f"{name} @ {without_credentials(url)}\n" for name, url in lock.direct_urls.items() if name not in with_url
    ]
    return f"# Taken from {lock.path}. Keep only what the project itself imports.\n" + "".join(dict.fromkeys(lines))


def input_from_lists(source: str, lists: Mapping[str, list[str]]) -> str:
    """Return an input with lists of requirements, each under its name as a heading. A name may be empty."""
    sections = [f"# Taken from {source}.\n"]
    for name, requirements in lists.items():
        if requirements:
            heading = f"# {' '.join(name.split())}\n" if name else ""
            sections.append(heading + "".join(f"{' '.join(text.split())}\n" for text in requirements))
    return "\n".join(sections)


def _names_an_input(via_entry: str) -> bool:
    return bool(re.match(r"-r |.*\(", via_entry))
