"""The stand-in releases that an engine sees in place of the real ones.

Each candidate appears as one py3-none-any wheel, with the target's markers and the overrides already applied to its
dependencies. So an engine on any host and any Python gives the answer for the target.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
from urllib.parse import quote

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.dependency import Dependency, with_extras
from updater.model.release import Release, public_version
from updater.resolver.candidates import Candidates
from updater.resolver.target_index import Rejection

# A package with no versions. Depending on it rules out a release whose metadata turns out to be unacceptable.
_IMPOSSIBLE = "hermetic-updater-impossible"
# PEP 685. uv refuses other names, and pip only warns that the release does not declare them.
_VALID_EXTRA = re.compile("[a-z0-9]+(-[a-z0-9]+)*")


class StandIns:
    """The pages, metadata and wheels for one run of an engine."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._problem = candidates.problem

    def requirements(self) -> list[str]:
        """Return the problem's requirements. Its constraints are applied by leaving versions off the pages."""
        return [self._plain(line.dependency) for line in self._problem.lines if not line.constraint]

    def page(self, name: str) -> bytes:
        """Return a project page in the JSON form of PEP 691."""
        files = []
        if name != _IMPOSSIBLE:
            for version in self._candidates.versions(name):
                filename = f"{_stem(name, version)}-py3-none-any.whl"
                files.append({"filename": filename, "url": quote(filename), "hashes": {}, "core-metadata": True})
        return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()

    def metadata(self, name: str, version: Version) -> bytes:
        """Return the core metadata of a stand-in."""
        fields = ["Metadata-Version: 2.3", f"Name: {name}", f"Version: {version}"]
        release = self._candidates.release(name, version)
        if isinstance(release, Rejection):
            fields.append(f"Requires-Dist: {_IMPOSSIBLE}")
        else:
            fields += [f"Provides-Extra: {extra}" for extra in sorted(release.extras)]
            for dependency, extra in self._active_dependencies(release):
                marker = f'; extra == "{extra}"' if extra else ""
                fields.append(f"Requires-Dist: {self._plain(dependency)}{marker}")
        return "\n".join([*fields, ""]).encode()

    def wheel(self, name: str, version: Version) -> bytes:
        """Return a stand-in's wheel, which contains only its metadata."""
        folder = f"{_stem(name, version)}.dist-info"
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(f"{folder}/METADATA", self.metadata(name, version))
            archive.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{folder}/RECORD", "")
        return buffer.getvalue()

    def _active_dependencies(self, release: Release) -> list[tuple[Dependency, str]]:
        """Each dependency that counts on the target, with the extra that it needs, or "" if it needs none."""
        target = self._problem.target
        overrides = self._problem.overrides
        always = active_dependencies(release.requires, target, (), overrides)
        active = [(dependency, "") for dependency in always]
        for extra, declared in sorted(_dependencies_by_extra(release).items()):
            for dependency in active_dependencies(declared, target, [extra], overrides):
                if dependency not in always:
                    active.append((dependency, extra))
        return active

    def _plain(self, dependency: Dependency) -> str:
        """A dependency with no URL and no marker, in a form that both engines read alike."""
        name = with_extras(dependency.name, filter(_VALID_EXTRA.fullmatch, dependency.extras))
        if "===" not in dependency.specifier:
            return name + dependency.specifier
        # PEP 440: `===` compares text, so it matches one version at most, and none of that one's local versions.
        versions = list(self._candidates.versions(dependency.name))
        match = next(filter(dependency.allows, versions), None)
        if match is None:
            return _IMPOSSIBLE
        local_versions = [version for version in versions if version != match and public_version(version) == match]
        return f"{name}=={match}" + "".join(f",!={version}" for version in local_versions)


def _dependencies_by_extra(release: Release) -> dict[str, list[Dependency]]:
    """What each extra may bring. A release can have a hundred extras, too many to try each on every marker."""
    by_extra: dict[str, list[Dependency]] = {}
    for dependency in release.requires:
        if "extra" in dependency.marker:
            for extra in release.extras & (dependency.marker_extras or release.extras):
                by_extra.setdefault(extra, []).append(dependency)
    return by_extra


def _stem(name: str, version: Version) -> str:
    return f"{name.replace('-', '_')}-{version}"
