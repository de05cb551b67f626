"""`updater lock --tracked`: finding the files of ours that a commit would leave out."""

from __future__ import annotations

from updater.bazel import generate as bazel
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.loader import Config
from updater.system import git


def find_untracked(config: Config) -> list[Finding]:
    """Return an error for each lock and generated file on disk that git neither tracks nor ignores."""
    paths = {spec.path for spec in config.locks} | set(bazel.generated_paths(config))
    return [
        Finding(code=Code.UNTRACKED_FILE, summary="git does not track this file", fix="git add it", path=path)
        for path in git.untracked_files(config.root, sorted(paths))
    ]
