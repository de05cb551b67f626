"""The texts of inputs that `init` writes, for a project that has none that `lock` can read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from updater.commands.init.existing_locks import ExistingLock
from updater.commands.init.readers.requirement_locks import RequirementLock
from updater.commands.init.readers.tree import Tree
from updater.model.dependency import Dependency

STARTER = "# What the project itself imports, one requirement on a line. Then run: updater lock\n"


def input_from_lock(tree: Tree, lock: ExistingLock) -> str:
    """Return an input that leads to every pin of a lock."""
    content = lock.content
    if isinstance(content, RequirementLock) and not content.is_generated:
        # A person wrote this, so its versions and comments are intent.
        return tree.text(lock.path) or STARTER

    parents = {pin.name: lock.parents(pin.name) for pin in lock.pins}
    via = content.via if isinstance(content, RequirementLock) else {}
    direct = {name for name in parents if not parents[name] or any(map(_names_an_input, via.get(name, [])))}
    direct |= set(parents) - lock.with_dependencies(direct)
    lines = []
    for pin in lock.pins:
        if pin.name in direct:
            dependency = Dependency(pin.name, pin.extras, marker=pin.marker, url=pin.source.url)
            if pin.version.is_prerelease and not pin.source.url:
                dependency = replace(dependency, specifier=f">={pin.version.public}")
            lines.append(f"{dependency}\n")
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
