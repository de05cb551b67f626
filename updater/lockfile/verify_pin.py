"""Whether one sealed pin still fits the policy on one target."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from updater.lockfile.local_files import local_path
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
    """Return the code and summary of the first reason why the pin may not be installed, or None.

    `lines` are the input lines for the pin's package. `digests` has the sha256 of local files, by path.
    """
    sources = policy.sources(pin.name, lines, target)
    if pin.source not in sources:
        wanted = sources[0] if sources else "a --find-links folder"
        return Code.WRONG_SOURCE, f"{pin.name} is locked from {pin.source}, and must come from {wanted}"
    if pin.source.folder:
        problem = _find_local_file_problem(pin, target, policy, lines, digests)
        if problem:
            return Code.LOCAL_FILE, problem

    declared = policy.lock_set.declared_metadata(pin.name, pin.version)
    if pin.declared_metadata != (declared.checksum if declared else ""):
        return Code.STALE_SETTINGS, f"dependency-metadata for {pin} has changed since it was locked"

    files = files_for(target, pin.files)
    if not files:
        return Code.NO_WHEEL, f"{pin} lists no file that installs"
    if len(files) > 1 and files[0].name == files[1].name:
        return Code.NAME_CLASH, f"{files[0].name} is locked with two hashes, so an installer may take either file"
    installs_wheel = is_wheel(files[0].name)
    if not installs_wheel and not policy.allows_sdist(pin.name):
        return Code.NO_WHEEL, f"{pin} builds from source, which allow-sdist does not allow"
    if not installs_wheel and pin.build_settings != policy.lock_set.build_settings(pin.name).metadata_checksum:
        return Code.STALE_SETTINGS, f"the settings for the build of {pin} have changed since it was locked"
    if installs_wheel and policy.inputs.source_only(pin.name):
        return Code.WRONG_SOURCE, f"{pin} is locked as a wheel, and --no-binary asks for its source"
    if pin.yanked and pin.name not in policy.lock_set.allow_yanked:
        return Code.YANKED, f"{pin} was yanked, and allow-yanked does not name it"
    if not supports_python(pin.requires_python, target.python):
        return Code.REQUIRES_PYTHON, f"{pin} needs Python {pin.requires_python}"
    for line in lines:
        if _rejects_a_hash(line, pin, files):
            return Code.WRONG_HASH, f"{pin} is locked with a hash that {line.location} does not give"
    return None


def _rejects_a_hash(line: InputLine, pin: Pin, files: list[File]) -> bool:
    """Return whether the line has `--hash` options for these files, and one of the files is not among them."""
    if not line.hashes:
        return False
    if line.dependency.url != (pin.source.url or pin.source.git) or not line.dependency.allows(pin.version):
        return False
    if line.local_path:
        files = [file for file in files if file.name == posixpath.basename(line.local_path)]
    return any(file.sha256 not in line.hashes for file in files)


def _find_local_file_problem(
    pin: Pin, target: Target, policy: Policy, lines: Sequence[InputLine], digests: Mapping[str, str]
) -> str | None:
    allowed_paths = policy.direct_files(pin.name, lines)
    for file in files_for(target, pin.files):
        path = local_path(pin, file)
        if path not in allowed_paths and not pin.source.git:
            return f"{path} is locked, and the inputs no longer provide it"
        if path not in digests:
            return f"{path} is locked, and is missing"
        if digests[path] != file.sha256:
            return f"{path} has changed since it was locked"

    named_files = [
        File(name=line.local_path, sha256="")
        for line in lines
        if line.local_path and line.dependency.allows(pin.version)
    ]
    named_wheels = [file.name for file in wheels_for(target, named_files)]
    locked_paths = {local_path(pin, file) for file in pin.files}
    if named_wheels and locked_paths.isdisjoint(named_wheels):
        return f"{named_wheels[0]} is not in the lock"
    return None
