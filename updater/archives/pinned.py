"""An archive together with its record: all that its http_archive call needs."""

from __future__ import annotations

from dataclasses import dataclass

from updater.archives.lock import ArchiveRecord
from updater.archives.states import GOOD
from updater.project.config.archives import Archive
from updater.project.config.bazel import RULES_PYTHON, RulesRelease

_SUFFIXES = {
    "zip": (".zip", ".jar", ".war", ".aar"),
    "tar.gz": (".tar.gz", ".tgz"),
    "tar.xz": (".tar.xz", ".txz"),
    "tar.zst": (".tar.zst", ".tzst"),
    "ar": (".ar", ".deb"),
}


@dataclass(frozen=True)
class PinnedArchive:
    """An archive as it is configured, and as it is locked."""

    archive: Archive
    record: ArchiveRecord

    @property
    def urls(self) -> list[str]:
        """The copies on the verified mirrors, then the origin."""
        verified = [mirror for mirror in self.archive.mirrors if self.record.mirrors.get(mirror.url) == GOOD]
        return [*(mirror.url_of(self.archive.mirror_path) for mirror in verified), self.archive.url]

    @property
    def strip_prefix(self) -> str:
        """The declared prefix, or else the detected one. That of a rules_python release is known without a download."""
        if self.archive.strip_prefix is not None:
            return self.archive.strip_prefix
        release = RulesRelease.named_by(self.archive.url)
        if release and not self.record.verified:
            return f"{RULES_PYTHON}-{release}"
        return self.record.strip_prefix

    @property
    def type(self) -> str:
        """The `type` attribute. Empty if Bazel can tell the type from the first URL."""
        if self.archive.type:
            return self.archive.type
        detected = self.record.type
        first_url = self.urls[0]
        if first_url.endswith(_SUFFIXES.get(detected, f".{detected}")) and "?" not in first_url:
            return ""
        return detected
