"""Another set's lock as an input: each of its pins becomes a requirement or a constraint."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from updater.model.dependency import Dependency, InputLine
from updater.model.lock import Lock
from updater.model.target import Target


def lines_of_lock(lock: Lock, target: Target, *, constraint: bool) -> list[InputLine]:
    """Return the lines that ask for a lock's pins on a target.

    Hashes are left out: the set that builds on the lock may have other platforms, and so need other files.
    """
    lines = []
    for pin in lock.as_source.pins_for(target).values():
        url = pin.source.url or pin.source.git
        dependency = Dependency(
            name=pin.name,
            # pip refuses a constraint with extras, but here they only say what the other set uses.
            extras=frozenset() if constraint else pin.extras,
            specifier="" if url else f"=={pin.version}",
            url=url,
        )
        line = InputLine(dependency, lock.path, pin.line, constraint=constraint, from_lock=True)
        if pin.source.git:
            # A branch may have another commit by now.
            lines.append(replace(line, hashes=frozenset(file.sha256 for file in pin.files)))
        elif pin.source.folder:
            paths = [posixpath.normpath(f"{pin.source.folder}/{file.name}") for file in pin.files]
            lines += [replace(line, local_path=path) for path in paths]
        else:
            lines.append(line)
    return lines
