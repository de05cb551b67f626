"""Whether one sealed pin still fits the rules on one target."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from updater.model.dependency import InputLine
from updater.model.lock import Pin
from updater.model.markers import supports
from updater.model.release import File, files_for, is_wheel, wheels_for
from updater.model.target import Target
from updater.project.policy import Rules


def pin_fault(
    pin: Pin, target: Target, rules: Rules, lines: Sequence[InputLine], digests: Mapping[str, str]
) -> tuple[str, str] | None:
    """A code and a sentence. `lines` are the pin's own, and `digests` are those of the workspace's wheels."""
    sources = rules.sources(pin.name, lines)
    if pin.source not in sources:
        wanted = sources[0] if sources else "a --find-links folder"
        return "wrong-source", f"{pin.name} is locked from {pin.source}, and must come from {wanted}"
    if pin.source.folder and (fault := _local_fault(pin, target, rules, lines, digests)):
        return "local-file", fault
    files = files_for(target, pin.files)
    if not files:
        return "no-wheel", f"{pin} lists no file that installs"
    if not is_wheel(files[0].name) and not rules.allows_sdist(pin.name):
        return "no-wheel", f"{pin} builds from source, which allow-sdist does not allow"
    if is_wheel(files[0].name) and rules.inputs.source_only(pin.name):
        return "wrong-source", f"{pin} is locked as a wheel, and --no-binary asks for its source"
    if pin.yanked and pin.name not in rules.lock_set.allow_yanked:
        return "yanked", f"{pin} was yanked, and allow-yanked does not name it"
    if not supports(pin.requires_python, target.python):
        return "requires-python", f"{pin} needs Python {pin.requires_python}"
    for line in lines:
        own = line.dependency.url == pin.source.url and line.dependency.admits(pin.version)
        covered = [file for file in files if posixpath.basename(line.local_path) in ("", file.name)]
        if line.hashes and own and not {file.sha256 for file in covered} <= line.hashes:
            return "wrong-hash", f"{pin} is locked with a hash that {line.place} does not give"
    return None


def local_path(pin: Pin, file: File) -> str:
    return posixpath.normpath(f"{pin.source.folder}/{file.name}")


def _local_fault(pin: Pin, target: Target, rules: Rules, lines: Sequence[InputLine], digests: Mapping[str, str]) -> str:
    offered = rules.direct_files(pin.name, lines)
    for file in files_for(target, pin.files):
        if (path := local_path(pin, file)) not in offered:
            return f"{path} is locked, and the inputs no longer offer it"
        if digests.get(path) != file.sha256:
            return f"{path} has changed since it was locked"
    named = [File(line.local_path, "") for line in lines if line.local_path and line.dependency.admits(pin.version)]
    fitting = [file.name for file in wheels_for(target, named)]
    if fitting and not {local_path(pin, file) for file in pin.files} & set(fitting):
        return f"{fitting[0]} is not in the lock"
    return ""
