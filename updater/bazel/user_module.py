"""What the user's own MODULE.bazel and WORKSPACE files say."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from updater.bazel.generated_files import MODULE, GeneratedFiles
from updater.model.errors import UsageError
from updater.project.config.bazel import RULES_PYTHON, BazelSettings
from updater.project.config.loader import Config
from updater.starlark.calls import Call, Query
from updater.starlark.files import StarlarkFiles
from updater.starlark.scanner import Scanner

_FUNCTIONS = "module", "bazel_dep", "include", "pip.parse", "python.toolchain"


@dataclass(frozen=True)
class UserModule:
    """The calls in MODULE.bazel, and in the files that it includes, that the generated statements must agree with."""

    calls: list[Call] = field(default_factory=list)
    variables: frozenset[str] = frozenset()
    """The names that MODULE.bazel itself binds. Bazel refuses a file that binds one twice."""

    def calls_of(self, function: str) -> list[Call]:
        """Return the calls of `pip.parse`, for example, whatever the extension's variable is called."""
        return [call for call in self.calls if call.name == function]

    def includes(self, filename: str) -> bool:
        """Return whether an `include` names a file in bazel/."""
        labels = [label for call in self.calls_of("include") for label in (*call.arguments, *call.keywords.values())]
        return f"//bazel:{filename}" in labels

    @property
    def name(self) -> str:
        """The module's name, or nothing if it has none."""
        return next((call.string("name") or "" for call in self.calls_of("module")), "")

    @property
    def repositories(self) -> set[str]:
        """The names under which the module sees those that it depends on."""
        return {call.string("repo_name") or call.string("name") or "" for call in self.calls_of("bazel_dep")}

    @property
    def rules_python(self) -> Call | None:
        """The bazel_dep on rules_python."""
        return self.bazel_dep(RULES_PYTHON)

    def bazel_dep(self, module: str) -> Call | None:
        """Return the bazel_dep on a module, if there is one."""
        return next((call for call in self.calls_of("bazel_dep") if call.string("name") == module), None)

    def repository_of(self, module: str) -> str | None:
        """Return the name under which this module sees another, or None if it does not depend on that."""
        bazel_dep = self.bazel_dep(module)
        return (bazel_dep.string("repo_name") or module) if bazel_dep else None


def workspace_file(config: Config) -> str | None:
    """Return the name of the user's WORKSPACE file, if there is one."""
    return next((name for name in ("WORKSPACE.bazel", "WORKSPACE") if (config.root / name).is_file()), None)


def uses_module_file(config: Config, settings: BazelSettings) -> bool:
    """Return whether to write for bzlmod. With archives and no bazel table, the user's files decide."""
    if settings.mode:
        return settings.mode == "bzlmod"
    return (config.root / MODULE).exists() or workspace_file(config) is None


def read_user_module(generated: GeneratedFiles) -> UserModule:
    """Read MODULE.bazel without the generated statements. Raises UsageError if it is not valid Starlark."""
    files = _UserModuleFiles(generated)
    scanner = Scanner(files, Query(matches=lambda call: call.name in _FUNCTIONS, is_clue=lambda word: False))
    if not files.exists(MODULE):
        return UserModule()
    scanner.run(MODULE)
    if scanner.errors:
        raise UsageError.from_findings(scanner.errors)
    targets = [target for node in files.parse(MODULE).body if isinstance(node, ast.Assign) for target in node.targets]
    variables = {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
    return UserModule(scanner.calls, frozenset(variables))


class _UserModuleFiles(StarlarkFiles):
    """Hides what was generated, and the .bzl files: they cannot add to the module, and take long to run."""

    def __init__(self, generated: GeneratedFiles) -> None:
        super().__init__(generated.config.root)
        self._generated = generated

    def read(self, path: str) -> str | None:
        if path == MODULE:
            return self._generated.user_module_text()
        if path.endswith(".bzl"):
            return ""
        text = self._generated.config.drafts.get(path, super().read(path))
        return "" if text and self._generated.banner in text else text
