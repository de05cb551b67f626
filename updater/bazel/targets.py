"""The BUILD file whose targets run the tool."""

from __future__ import annotations

import re
from collections.abc import Iterator

from updater.bazel.pip_parse.arguments import Layout
from updater.bazel.syntax import call, document, load
from updater.bazel.target_rules import TARGET_RULES
from updater.model.target import DEFAULT_SET
from updater.project.config.bazel import is_label
from updater.project.config.wheel import read_wheel

DEFAULT_WHEELS = "dist/*.whl"
TEST_FILES = "updater_files"
# A test that reads the workspace itself runs on this host, outside the sandbox, and its result is never reused.
_IN_WORKSPACE = ["external", "local"]
_ON_GPU = ["gpu", "requires-gpu-nvidia"]


def render_targets(layout: Layout) -> str:
    return document(
        load(f"//bazel:{TARGET_RULES}", "updater_binary", "updater_test"),
        _target(layout, "updater_binary", ["lock"], name="lock"),
        _target(layout, "updater_test", ["check"], name="check", size="small", tags=_IN_WORKSPACE),
        *_wheel_tests(layout),
    )


def gather_test_files(layout: Layout) -> str:
    """The call that lets wheel tests run on other hosts, where they can."""
    return call(TEST_FILES, name=TEST_FILES, paths=layout.test_files) if layout.test_files else ""


def _target(layout: Layout, rule: str, arguments: list[str], **attributes: object) -> str:
    updater, config = layout.settings.updater, layout.config.name
    return call(
        rule,
        anchor=None if attributes.get("workspace") else "BUILD.bazel",
        arguments=[*["--config", config] * (config != "pyproject.toml"), *arguments],
        **{"tool": updater[0]} if is_label(updater[0]) else {"command": updater},
        **attributes,
    )


def _wheel_tests(layout: Layout) -> Iterator[str]:
    if not layout.settings.wheel and "wheel" not in layout.config.table:
        return
    wheel = layout.settings.wheel or DEFAULT_WHEELS
    extras = read_wheel(layout.config.table).extras
    lock_set = layout.config.sets[DEFAULT_SET]
    for python in lock_set.pythons:
        for extra in "", *extras:
            needs_gpu = bool(extra and extras[extra].gpu_smoke)
            choice = ["--only-extras", f"--extra={extra}"] if extra else ["--no-extras"]
            # Bazel cannot build a wheel that is named by its path, so `bazel test //...` leaves those tests out.
            tags = ["requires-network", *_ON_GPU * needs_gpu, *["manual"] * (not is_label(wheel))]
            yield _target(
                layout,
                "updater_test",
                ["wheel", "test", f"--python={python}", *choice, *["--gpu=require"] * needs_gpu],
                name=re.sub(r"\W+", "_", f"wheel {python.slug(lock_set.free_threaded_suffix)} {extra} test"),
                exec_properties=(needs_gpu and layout.settings.gpu_exec_properties) or None,
                size="large",
                tags=sorted(tags if layout.test_files else [*tags, *_IN_WORKSPACE]),
                workspace=f"@{TEST_FILES}//:files" if layout.test_files else None,
                **{"wheel" if is_label(wheel) else "wheel_pattern": wheel},
            )
