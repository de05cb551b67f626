"""The files that are copied into a workspace's bazel/hermetic as they are. The tool itself imports none of them."""

from __future__ import annotations

from importlib import resources


def rule_files() -> dict[str, str]:
    """Return the text of each file, by name."""
    files = [file for file in resources.files(__name__).iterdir() if file.name.endswith((".bzl", ".py"))]
    texts = {file.name: file.read_text(encoding="utf-8") for file in files if file.name != "__init__.py"}
    return dict(sorted(texts.items()))
