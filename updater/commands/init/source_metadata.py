"""The dependencies of a source archive, as far as they are known with no build. `init` runs no package's code."""

from __future__ import annotations

from dataclasses import replace

from updater.commands.init.draft import Draft
from updater.index.client import BuildRequest, IndexClient
from updater.index.metadata import Metadata
from updater.model.dependency import Dependency
from updater.model.filenames import name_and_version


def metadata_without_a_build(draft: Draft, client: IndexClient, request: BuildRequest) -> Metadata:
    """Stand in for a build backend: return what PKG-INFO lists, with what the existing lock says the package needs."""
    in_file = client.metadata_in_file(request.link)
    if in_file and in_file.static_dependencies:
        return in_file

    draft_set = draft.set_named(request.policy.lock_set.name)
    draft_set.unbuilt.add(request.name)
    _, version = name_and_version(request.link.name) or ("", None)
    metadata = in_file or Metadata(request.name, version)
    extras = {extra for line in request.policy.inputs.lines for extra in line.dependency.extras}
    requires = list(metadata.requires)
    lock = draft_set.locks.get(request.target.python)
    if lock:
        listed = {dependency.name for dependency in requires}
        for name, pin in lock.pins_for(request.target).items():
            if name not in listed and request.name in lock.parents(name):
                requires.append(Dependency(name, pin.extras))
    return replace(metadata, requires=tuple(requires), extras=metadata.extras | extras)
