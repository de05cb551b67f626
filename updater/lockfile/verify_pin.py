"""Whether one sealed pin still fits the rules on one target."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.lock import Pin
from updater.model.markers import supports_python
from updater.model.release import File, files_for, is_wheel, wheels_for
from updater.model.target import Target
from updater.project.policy import Policy


def find_pin_problem(
    pin: Pin, target: Target, policy: Policy, lines: Sequence[InputLine], digests: Mapping[str, str]
) -> tuple[Code, str] | None:
    """A code and a sentence. `lines` are the pin's own, and `digests` are those of the workspace's wheels."""
    sources = policy.sources(pin.name, lines)
    if pin.source not in sources:
        wanted = sources[0] if sources else "a --find-links folder"
        return Code.WRONG_SOURCE, f"{pin.name} is locked from {pin.source}, and must come from {wanted}"
    if pin.source.folder and (fault := _local_fault(pin, target, policy, lines, digests)):
        return Code.LOCAL_FILE, fault
    files = files_for(target, pin.files)
    if not files:
        return Code.NO_WHEEL, f"{pin} lists no file that installs"
    if not is_wheel(files[0].name) and not policy.allows_sdist(pin.name):
        return Code.NO_WHEEL, f"{pin} builds from source, which allow-sdist does not allow"
    if is_wheel(files[0].name) and policy.inputs.source_only(pin.name):
        return Code.WRONG_SOURCE, f"{pin} is locked as a wheel, and --no-binary asks for its source"
    if pin.yanked and pin.name not in policy.lock_set.allow_yanked:
        return Code.YANKED, f"{pin} was yanked, and allow-yanked does not name it"
    if not supports_python(pin.requires_python, target.python):
        return Code.REQUIRES_PYTHON, f"{pin} needs Python {pin.requires_python}"
    for line in lines:
        own = line.dependency.url == pin.source.url and line.dependency.allows(pin.version)
        covered = [file for file in files if posixpath.basename(line.local_path) in ("", file.name)]
        if line.hashes and own and not {file.sha256 for file in covered} <= line.hashes:
            return Code.WRONG_HASH, f"{pin} is locked with a hash that {line.location} does not give"
    return None


def local_path(pin: Pin, file: File) -> str:
    return posixpath.normpath(f"{pin.source.folder}/{file.name}")


def _local_fault(
    pin: Pin, target: Target, policy: Policy, lines: Sequence[InputLine], digests: Mapping[str, str]
) -> str:
    offered = policy.direct_files(pin.name, lines)
    for file in files_for(target, pin.files):
        if (path := local_path(pin, file)) not in offered:
            return f"{path} is locked, and the inputs no longer offer it"
        if digests.get(path) != file.sha256:
            return f"{path} has changed since it was locked"
    named = [File(line.local_path, "") for line in lines if line.local_path and line.dependency.allows(pin.version)]
    fitting = [file.name for file in wheels_for(target, named)]
    if fitting and not {local_path(pin, file) for file in pin.files} & set(fitting):
        return f"{fitting[0]} is not in the lock"
    return ""
