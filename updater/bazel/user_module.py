"""What the user's own MODULE.bazel and WORKSPACE files say."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from updater.bazel.generated_files import MODULE, GeneratedFiles
from updater.bazel.labels import label_path
from updater.project.config.bazel import RULES_PYTHON, BazelSettings
from updater.project.config.loader import Config


@dataclass(frozen=True)
class BazelDep:
    """The user's bazel_dep on rules_python."""

    path: str
    version: str
    """Empty if it has none, or none that is written as a string."""
    repo_name: str


@dataclass(frozen=True)
class UserModule:
    """The facts that the generated statements must agree with."""

    name: str
    rules_python: BazelDep | None


def workspace_file(config: Config) -> str | None:
    """Return the name of the user's WORKSPACE file, if there is one."""
    return next((name for name in ("WORKSPACE.bazel", "WORKSPACE") if (config.root / name).is_file()), None)


def uses_module_file(config: Config, settings: BazelSettings) -> bool:
    """Return whether to write for bzlmod. With archives and no bazel table, the user's files decide."""
    if settings.mode:
        return settings.mode == "bzlmod"
    return (config.root / MODULE).exists() or workspace_file(config) is None


def read_user_module(generated: GeneratedFiles) -> UserModule:
    """Read the module's name and its dependency on rules_python."""
    code_by_path = _read_with_includes(generated)
    name = next(_calls(code_by_path[MODULE], "module"), {}).get("name", "")
    for path, code in code_by_path.items():
        for arguments in _calls(code, "bazel_dep"):
            if arguments.get("name") == RULES_PYTHON:
                repo_name = arguments.get("repo_name") or RULES_PYTHON
                return UserModule(name, BazelDep(path, arguments.get("version", ""), repo_name))
    return UserModule(name, None)


def _read_with_includes(generated: GeneratedFiles) -> dict[str, str]:
    """The text of MODULE.bazel and of each file of the user's that it leads to, without comments."""
    code_by_path = {MODULE: _without_comments(generated.user_module_text())}
    pending = [MODULE]
    while pending:
        for label in re.findall(r"""\binclude\s*\(\s*(?:label\s*=\s*)?["']([^"']+)""", code_by_path[pending.pop()]):
            path = label_path(label)
            if path and path not in code_by_path:
                text = generated.read(path) or ""
                code_by_path[path] = "" if generated.banner in text else _without_comments(text)
                pending.append(path)
    return code_by_path


def _without_comments(text: str) -> str:
    return re.sub(r"#.*", "", text)


def _calls(code: str, function: str) -> Iterator[dict[str, str]]:
    """The string arguments of each call. No parser is used, so a mistake elsewhere in the file does not stop a lock."""
    for arguments in re.findall(rf"(?m)^{function}\s*\(((?:[^()]|\([^()]*\))*)\)", code):
        yield dict(re.findall(r"""(\w+)\s*=\s*["']([\w.-]*)["']\s*(?:,|$)""", arguments))
