"""The BUILD file whose targets run the tool."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from updater.bazel.context import Context
from updater.bazel.hubs import Statements, with_repository_rule
from updater.bazel.rules import TARGET_RULES_FILE
from updater.bazel.syntax import call, document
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
_GPU_TAGS = ["gpu", "requires-gpu-nvidia"]


def render_targets(context: Context, test_files: Sequence[str]) -> str:
    """Return the targets `lock` and `check`, and a wheel test for each Python and extra."""
    targets = [
        _target(context, "updater_binary", ["lock"], name="lock"),
        _target(context, "updater_test", ["check"], name="check", size="small", tags=_IN_WORKSPACE_TAGS),
    ]
    if context.settings.wheel or "wheel" in context.config.table:
        needs_gpu = _needs_gpu_by_extra(read_wheel(context.config.table))
        for python in context.config.sets[DEFAULT_SET].pythons:
            targets += [_wheel_test(context, python, test_files, extra, needs_gpu[extra]) for extra in needs_gpu]
    return document(call("load", f"//bazel:{TARGET_RULES_FILE}", "updater_binary", "updater_test"), *targets)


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
    return with_repository_rule(context, TEST_FILES, call(TEST_FILES, name=TEST_FILES, paths=test_files))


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


def _target(context: Context, rule: str, arguments: list[str], **attributes: object) -> str:
    if context.config.name != "pyproject.toml":
        arguments = ["--config", context.config.name, *arguments]
    updater = context.settings.updater
    if is_label(updater[0]):
        attributes["tool"] = updater[0]
    else:
        attributes["command"] = updater
    if "workspace" not in attributes:
        attributes["anchor"] = "BUILD.bazel"
    return call(rule, arguments=arguments, **attributes)


def _wheel_test(context: Context, python: Python, test_files: Sequence[str], extra: str, needs_gpu: bool) -> str:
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
    return _target(context, "updater_test", arguments, name=name, size="large", tags=sorted(tags), **attributes)
