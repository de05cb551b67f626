"""An archive together with its record: all that a Bazel stanza needs."""

from __future__ import annotations

from dataclasses import dataclass

from updater.archives.lock import GOOD, ArchiveRecord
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
    archive: Archive
    record: ArchiveRecord

    @property
    def urls(self) -> list[str]:
        good = [mirror for mirror in self.archive.mirrors if self.record.mirrors.get(mirror.url) == GOOD]
        return [*(mirror.url_of(self.archive.url) for mirror in good), self.archive.url]

    @property
    def strip_prefix(self) -> str:
        if self.archive.strip_prefix is not None:
            return self.archive.strip_prefix
        release = None if self.record.verified else RulesRelease.named_by(self.archive.url)
        return f"{RULES_PYTHON}-{release}" if release else self.record.strip_prefix

    @property
    def type(self) -> str:
        """Empty where Bazel can tell it from the first URL."""
        kind = self.record.type
        is_plain = self.urls[0].endswith(_SUFFIXES.get(kind, f".{kind}")) and "?" not in self.urls[0]
        return self.archive.type or ("" if is_plain else kind)
