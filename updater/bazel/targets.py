"""The BUILD file whose targets run the tool."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from updater.bazel.context import Context
from updater.bazel.rules import TARGET_RULES_FILE
from updater.bazel.syntax import call, document
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.bazel_packages import is_label
from updater.project.config.wheel import read_wheel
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
        extras = read_wheel(context.config.table).extras
        for python in context.config.sets[DEFAULT_SET].pythons:
            targets.append(_wheel_test(context, python, test_files))
            for extra, extra_settings in extras.items():
                targets.append(_wheel_test(context, python, test_files, extra, bool(extra_settings.gpu_smoke)))
    return document(call("load", f"//bazel:{TARGET_RULES_FILE}", "updater_binary", "updater_test"), *targets)


def wheel_test_files(context: Context) -> list[str]:
    """Return the files and folders that a wheel test takes to another host, or none if it must run in the workspace."""
    if not is_label(context.settings.wheel):
        return []
    config = context.config
    lock_set = config.sets[DEFAULT_SET]
    wheel_settings = read_wheel(config.table)
    inputs = read_policy(config, lock_set).inputs

    paths = {config.name, wheel_settings.imports_file, *inputs.paths, *inputs.folders}
    paths.update(spec.path for spec in lock_set.locks)
    paths.update(line.local_path for line in inputs.lines)
    test_patterns = list(wheel_settings.pytest)
    for extra_settings in wheel_settings.extras.values():
        test_patterns += extra_settings.pytest
    for pattern in test_patterns:
        tests = _before_wildcard(workspace_path(config.root, pattern))
        paths.update([tests, posixpath.join(posixpath.dirname(tests), "conftest.py")])
    paths.discard("")
    return sorted(paths) if all(map(is_inside_workspace, paths)) else []


def declare_test_files(test_files: Sequence[str]) -> str:
    """Return the call that gathers `wheel_test_files` into a repository."""
    return call(TEST_FILES, name=TEST_FILES, paths=test_files)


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


def _wheel_test(
    context: Context, python: Python, test_files: Sequence[str], extra: str = "", needs_gpu: bool = False
) -> str:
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
    name = re.sub(r"\W+", "_", f"wheel {slug} {extra} test")
    return _target(context, "updater_test", arguments, name=name, size="large", tags=sorted(tags), **attributes)
