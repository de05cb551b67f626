"""What the user's own part of MODULE.bazel says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from updater.project.config.bazel import RULES_PYTHON


@dataclass(frozen=True)
class UserModule:
    """The facts that the generated statements must agree with."""

    name: str
    rules_python: str | None
    """The version in its bazel_dep on rules_python, which may be empty. None if it has no such bazel_dep."""


def read_user_module(text: str) -> UserModule:
    """Read the module's name and its dependency on rules_python."""
    name = next(_calls(text, "module"), {}).get("name", "")
    for arguments in _calls(text, "bazel_dep"):
        if arguments.get("name") == RULES_PYTHON:
            return UserModule(name, arguments.get("version", ""))
    return UserModule(name, None)


def _calls(text: str, function: str) -> Iterator[dict[str, str]]:
    """The string arguments of each call. No parser is used, so a mistake elsewhere in the file does not stop a lock."""
    code = re.sub(r"#.*", "", text)
    for arguments in re.findall(rf"(?m)^{function}\s*\(([^()]*)\)", code):
        yield dict(re.findall(r"""(\w+)\s*=\s*["']([\w.-]*)["']""", arguments))
