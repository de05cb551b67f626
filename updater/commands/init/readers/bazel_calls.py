"""Running a project's Bazel files, to collect the calls that concern Python."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from updater.commands.init.evidence import Evidence, Origin
from updater.commands.init.readers.tree import Tree
from updater.starlark.calls import Call, Query
from updater.starlark.files import MODULE_FILE, WORKSPACE_FILES, StarlarkFiles
from updater.starlark.operations import Struct, Unknown
from updater.starlark.scanner import Scanner
from updater.system.paths import is_inside_workspace

RULES_PYTHON = "rules_python"
HUB_CALLS = "pip.parse", "pip_parse", "pip_install", "multi_pip_parse", "python_init_repositories"
COMPILE_RULES = "compile_pip_requirements", "pip_compile"
GAZELLE_MANIFEST = "gazelle_python_manifest"

_OTHER_CALLS = {
    *("module", "include", "load", "bazel_dep", "use_extension", "use_repo", "package_annotation", "install_deps"),
    *("python_register_toolchains", "python_register_multi_toolchains", GAZELLE_MANIFEST),
}
_LOCK_SUFFIXES = ".txt", ".lock", ".toml"
# Many BUILD files load a hub's requirements.bzl, which declares no target.
_MAY_COMPILE = re.compile(
    r"(?<!execution_)(?!(?<=//:)requirements\.bzl)requirements|pip_compile|gazelle_python_manifest|\block\s*\("
)
_BZLMOD_OFF = re.compile(r"(?m)^\s*(common|build)\s[^#\n]*--(noenable_bzlmod|enable_bzlmod=(false|0|no))\b")


@dataclass(frozen=True, kw_only=True)
class BazelCalls:
    """The calls about Python in the files that Bazel builds with."""

    mode: str
    """`bzlmod` or `workspace`."""
    path: str
    """MODULE.bazel or the WORKSPACE file."""
    calls: list[Call]
    """Those that `path` leads to."""
    build_calls: list[Call]
    """Those that BUILD files lead to."""
    unused_calls: list[Call]
    """In a project with both MODULE.bazel and a WORKSPACE, those that the other file leads to."""
    files: StarlarkFiles
    is_bzlmod_off: bool
    """Whether .bazelrc turns bzlmod off, so that a build with no flag does not read MODULE.bazel."""

    def named(self, *names: str) -> list[Call]:
        """Return the calls of some functions, outside BUILD files."""
        return [call for call in self.calls if call.name in names]

    def path_of(self, label: Any, call: Call) -> str | None:
        """Return the file in this project that a label in a call names."""
        path = self.files.resolve(label, call.entry) if isinstance(label, str) else None
        return path if path and is_inside_workspace(path) else None

    def extension_of(self, tag: Call) -> Call | None:
        """Return the `use_extension` that a tag such as `pip.parse` belongs to, if a variable holds it."""
        tree = self.files.parse(tag.span.path)
        variables = {
            node.func.value.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and node.lineno == tag.span.line
            if isinstance(node.func, ast.Attribute) and isinstance(node.func.value, ast.Name)
        }
        lines = {
            node.lineno
            for node in tree.body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in variables
        }
        uses = [call for call in self.named("use_extension") if call.span.path == tag.span.path]
        return next((call for call in uses if call.statement.line in lines), None)

    def is_dev(self, tag: Call) -> bool:
        """Return whether a tag counts only while its module is the root."""
        extension = self.extension_of(tag)
        return bool(extension and extension.keywords.get("dev_dependency") is True)


def read_bazel_calls(tree: Tree, evidence: Evidence) -> BazelCalls | None:
    """Return the calls, or None if the project has no MODULE.bazel or WORKSPACE."""
    files = StarlarkFiles(tree.root)
    workspace = next(filter(tree.exists, WORKSPACE_FILES), None)
    scanners = {}
    if tree.exists(MODULE_FILE):
        scanners[MODULE_FILE] = _scan(files, filter(tree.exists, [MODULE_FILE, "WORKSPACE.bzlmod"]))
    if workspace:
        scanners[workspace] = _scan(files, [workspace])
    if not scanners:
        return None

    is_bzlmod_off = bool(workspace and _BZLMOD_OFF.search(tree.text(".bazelrc")))
    path = _file_to_follow(scanners, workspace if is_bzlmod_off else None)
    for other, scanner in scanners.items():
        evidence.unreadable(scanner.errors)
        hubs = [call for call in scanner.calls if call.name in HUB_CALLS]
        if other != path and hubs:
            summary = f"{other} declares hubs too. {path} is followed, and these calls stay as they are"
            evidence.disagreement(origin_of(hubs[0]), summary)

    build_scanner = _scan(files, [build for build in _build_files(tree) if _MAY_COMPILE.search(tree.text(build))])
    evidence.unreadable(build_scanner.errors)
    for gap in *scanners[path].gaps, *build_scanner.gaps:
        evidence.unevaluated(Origin(gap.path, gap.line or None), gap.reason)
    return BazelCalls(
        mode="bzlmod" if path == MODULE_FILE else "workspace",
        path=path,
        calls=scanners[path].calls,
        build_calls=build_scanner.calls,
        unused_calls=[call for other, scanner in scanners.items() if other != path for call in scanner.calls],
        files=files,
        is_bzlmod_off=is_bzlmod_off,
    )


def origin_of(call: Call, keyword: str = "") -> Origin:
    """Return where a call, or one of its keywords, is written."""
    return Origin(call.span.path, call.line_of(keyword))


def is_constant(value: Any, depth: int = 0) -> bool:
    """Return whether a value is wholly known, and can be written in TOML."""
    if isinstance(value, Unknown | Struct) or depth > 3:
        return False
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_constant(item, depth + 1) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(is_constant(item, depth + 1) for item in value)
    return isinstance(value, str | int)


def strings(value: Any) -> list[str]:
    """Return the known strings of a value that is a string or a list."""
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, str)]


def possible_locks(call: Call) -> list[str]:
    """Return the labels in a call's keywords that are named as a lock could be."""
    labels = []
    for value in call.keywords.values():
        labels += strings([*value, *value.values()] if isinstance(value, dict) else value)
    return [label for label in labels if label.endswith(_LOCK_SUFFIXES)]


def is_about_rules_python(call: Call) -> bool:
    """Return whether a call declares or overrides the rules_python repository."""
    return RULES_PYTHON in (call.string("name"), call.string("module_name"))


def is_compile_rule(call: Call) -> bool:
    """Return whether a call declares a target that writes a lock."""
    return call.last_name in COMPILE_RULES or (call.name == "lock" and "uv" in call.origin)


def _scan(files: StarlarkFiles, paths: Iterable[str]) -> Scanner:
    scanner = Scanner(files, Query(matches=_concerns_python, is_clue=lambda word: word in HUB_CALLS))
    for path in paths:
        scanner.run(path)
    return scanner


def _concerns_python(call: Call) -> bool:
    if call.name in HUB_CALLS or call.name in _OTHER_CALLS or is_compile_rule(call):
        return True
    return call.name.startswith(("pip.", "python.")) or is_about_rules_python(call) or bool(possible_locks(call))


def _file_to_follow(scanners: dict[str, Scanner], chosen_by_bazelrc: str | None) -> str:
    """A project on its way to bzlmod has both files. The one that says more about Python decides."""
    weights = {path: _weight(scanner.calls) for path, scanner in scanners.items()}
    path = max(scanners, key=weights.__getitem__)
    has_hubs, _ = weights[path]
    return chosen_by_bazelrc if chosen_by_bazelrc and not has_hubs else path


def _weight(calls: list[Call]) -> tuple[bool, bool]:
    return any(call.name in HUB_CALLS for call in calls), any(map(is_about_rules_python, calls))


def _build_files(tree: Tree) -> list[str]:
    """Bazel ignores a BUILD beside a BUILD.bazel."""
    by_folder = {posixpath.dirname(path): path for path in sorted(tree.build_files)}
    return list(by_folder.values())
