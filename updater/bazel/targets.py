"""The BUILD file whose targets run the tool."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from updater.bazel.context import Context
from updater.bazel.hubs import Statements, declare_repository
from updater.bazel.rules import REPOSITORY_RULES_LABEL, TARGET_RULES_FILE
from updater.bazel.syntax import Expression, Load, call, document
from updater.bazel.user_module import workspace_file
from updater.locking.kept_files import kept_files
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.bazel_packages import is_label
from updater.project.config.wheel import VenvSettings, WheelSettings, read_wheel
from updater.project.policy import read_policy
from updater.system.paths import is_inside_workspace, workspace_path

DEFAULT_WHEELS = "dist/*.whl"
TEST_FILES = "updater_files"
"""The name of the repository that has the files of a wheel test, and of its rule."""

# A test that reads the workspace itself runs on this host, outside the sandbox, and its result is never reused.
_IN_WORKSPACE_TAGS = ["external", "local"]
_BZLMOD_GUARD = "ONLY_WITH_BZLMOD"
_GPU_TAGS = ["gpu", "requires-gpu-nvidia"]


@dataclass
class _Tool:
    """Writes the targets that run the tool, and collects the interpreters that they need."""

    context: Context
    module_label: str | None
    interpreters: dict[str, str] = field(default_factory=dict)
    """The target of each, by its name."""

    @property
    def needs_bzlmod_guard(self) -> bool:
        """Whether the project also builds with a WORKSPACE of its own, which lacks the tool's module."""
        return bool(self.module_label and self.context.is_bzlmod and workspace_file(self.context.config))

    def target(self, rule: str, arguments: list[str], pythons: Iterable[Python] = (), **attributes: object) -> str:
        if self.context.config.name != "pyproject.toml":
            arguments = ["--config", self.context.config.name, *arguments]
        command = self.context.settings.updater or ("updater",)
        if self.module_label or is_label(command[0]):
            attributes["tool"] = self.module_label or command[0]
        else:
            attributes["command"] = command
        if self.needs_bzlmod_guard:
            attributes["target_compatible_with"] = Expression(_BZLMOD_GUARD)
        if "workspace" not in attributes:
            attributes["anchor"] = "BUILD.bazel"
        labels = sorted({label for label in map(self.interpreter, pythons) if label})
        return call(rule, arguments=arguments, other_pythons=labels or None, **attributes)

    def interpreter(self, python: Python | None) -> str | None:
        """Return the label of a Python's interpreter or, for None, of the build's own. A WORKSPACE has only that."""
        if not self.module_label:
            return None
        version = python.version if python and self.context.is_bzlmod else None
        name = f"python_{version.replace('.', '_')}" if version else "python"
        self.interpreters[name] = call("updater_python", name=name, tags=["manual"], version=version)
        return f":{name}"


def render_targets(context: Context, module_label: str | None, test_files: Sequence[str]) -> str:
    """Return the targets that run the tool, with a wheel test for each Python and extra.

    `module_label` is the tool's own label, if Bazel builds it. Then the Pythons that it needs come from Bazel too.
    """
    tool = _Tool(context, module_label)
    # Only the metadata of a source archive needs the Python that is being locked.
    builders = [python for lock_set in context.sets if lock_set.allow_sdist.patterns for python in lock_set.pythons]
    targets = [
        tool.target("updater_binary", ["lock"], builders, name="lock"),
        tool.target("updater_test", ["check"], name="check", size="small", tags=_IN_WORKSPACE_TAGS),
        tool.target("updater_binary", ["archive", "sync"], name="sync"),
        tool.target("updater_binary", ["venv"], name="venv", python=tool.interpreter(None)),
    ]
    if context.settings.wheel or "wheel" in context.config.table:
        needs_gpu = _needs_gpu_by_extra(read_wheel(context.config.table))
        for python in context.config.sets[DEFAULT_SET].pythons:
            targets += [_wheel_test(tool, python, test_files, extra, needs_gpu[extra]) for extra in needs_gpu]
    rules = ["updater_binary", *(["updater_python"] if tool.interpreters else []), "updater_test"]
    rules[:0] = [_BZLMOD_GUARD] if tool.needs_bzlmod_guard else []
    load = call("load", f"//bazel:{TARGET_RULES_FILE}", *rules)
    package = call("package", default_visibility=["//:__subpackages__"])
    return document(load, package, *targets, *tool.interpreters.values())


def wheel_test_files(context: Context) -> list[str]:
    """Return the files and folders that a wheel test takes to another host, or none if it must run in the workspace."""
    if not is_label(context.settings.wheel):
        return []
    config = context.config
    lock_set = config.sets[DEFAULT_SET]
    wheel_settings = read_wheel(config.table)
    inputs = read_policy(config, lock_set).inputs

    paths = {config.name, *inputs.paths, *inputs.folders}
    paths.update(spec.path for spec in lock_set.locks)
    paths.update(kept_files(lock for spec, lock in context.locks.items() if spec.set_name == DEFAULT_SET))
    paths.update(line.local_path for line in inputs.lines)
    paths.update(settings.imports_file for settings in (wheel_settings, *wheel_settings.packages.values()))
    for _, venv in _venvs(wheel_settings):
        for pattern in venv.pytest:
            tests = _before_wildcard(workspace_path(config.root, pattern))
            paths.update([tests, posixpath.join(posixpath.dirname(tests), "conftest.py")])
    paths.discard("")
    return sorted(paths) if all(map(is_inside_workspace, paths)) else []


def declare_test_files(context: Context, test_files: Sequence[str]) -> Statements:
    """Return the call that gathers `wheel_test_files` into a repository, or nothing if there are none."""
    if not test_files:
        return Statements()
    return declare_repository(context, Load(REPOSITORY_RULES_LABEL, TEST_FILES), name=TEST_FILES, paths=test_files)


def _venvs(wheel_settings: WheelSettings) -> Iterator[tuple[str, VenvSettings]]:
    """The tests for each extra of each package. The bare wheel's extra is empty."""
    for settings in wheel_settings, *wheel_settings.packages.values():
        yield "", settings.bare
        yield from settings.extras.items()


def _needs_gpu_by_extra(wheel_settings: WheelSettings) -> dict[str, bool]:
    needs_gpu: dict[str, bool] = {}
    for extra, venv in _venvs(wheel_settings):
        needs_gpu[extra] = needs_gpu.get(extra, False) or bool(venv.gpu_smoke)
    return needs_gpu


def _before_wildcard(pattern: str) -> str:
    """The longest path that contains every match of a pattern."""
    return re.sub(r"/?[^/]*[*?\[].*", "", pattern) or "."


def _wheel_test(tool: _Tool, python: Python, test_files: Sequence[str], extra: str, needs_gpu: bool) -> str:
    context = tool.context
    arguments = ["wheel", "test", f"--python={python}"]
    arguments += ["--only-extras", f"--extra={extra}"] if extra else ["--no-extras"]
    tags = ["requires-network"]
    attributes: dict[str, object] = {}
    if needs_gpu:
        arguments.append("--gpu=require")
        tags += _GPU_TAGS
        attributes["exec_properties"] = context.settings.gpu_exec_properties or None
    if is_label(context.settings.wheel):
        attributes["wheel"] = context.settings.wheel
    else:
        attributes["wheel_pattern"] = context.settings.wheel or DEFAULT_WHEELS
        # Bazel cannot build a wheel that is named by its path, so `bazel test //...` must leave the test out.
        tags.append("manual")
    if test_files:
        attributes["workspace"] = f"@{TEST_FILES}//:files"
    else:
        tags += _IN_WORKSPACE_TAGS
    slug = python.slug(context.config.sets[DEFAULT_SET].free_threaded_suffix)
    name = re.sub(r"\W+", "_", f"wheel {slug} {extra} test".replace("+", " plus "))
    return tool.target("updater_test", arguments, [python], name=name, size="large", tags=sorted(tags), **attributes)
