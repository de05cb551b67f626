"""`updater lock --tracked`: finding the files of ours that a commit would leave out."""

from __future__ import annotations

from collections.abc import Iterable

from updater.bazel import generate as bazel
from updater.locking.kept_files import kept_files
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.project.config.loader import Config
from updater.system import git


def find_untracked(config: Config, locks: Iterable[Lock]) -> list[Finding]:
    """Return an error for each lock and generated file on disk that git neither tracks nor ignores."""
    paths = {spec.path for spec in config.locks} | set(bazel.generated_paths(config)) | kept_files(locks).keys()
    return [
        Finding(code=Code.UNTRACKED_FILE, summary="git does not track this file", fix="git add it", path=path)
        for path in git.untracked_files(config.root, sorted(paths))
    ]
