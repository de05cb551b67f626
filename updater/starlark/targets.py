"""The BUILD file whose targets run the tool."""

from __future__ import annotations

import re
from collections.abc import Iterator

from updater.formats.config_bazel import is_label
from updater.formats.config_wheel import read_wheel
from updater.model.lock import DEFAULT_SET
from updater.starlark.hubs import Layout
from updater.starlark.rules import TARGET_RULES
from updater.starlark.syntax import call, document, load

DEFAULT_WHEELS = "dist/*.whl"
# These tests read the workspace itself, so they run outside the sandbox and their results are never reused.
_TAGS = ["external", "local"]


def render_targets(layout: Layout) -> str:
    return document(
        load(f"//bazel:{TARGET_RULES}", "updater_binary", "updater_test"),
        _target(layout, "updater_binary", ["lock"], name="lock"),
        _target(layout, "updater_test", ["check"], name="check", size="small", tags=_TAGS),
        *_wheel_tests(layout),
    )


def _target(layout: Layout, rule: str, arguments: list[str], **attributes: object) -> str:
    updater, config = layout.settings.updater, layout.config.name
    return call(
        rule,
        anchor="BUILD.bazel",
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
            arguments = ["wheel", "test", f"--python={python}", *[f"--extra={extra}"] * bool(extra)]
            # Bazel cannot build a wheel that is named by its path, so `bazel test //...` leaves those tests out.
            tags = [*_TAGS, "requires-network", *["gpu"] * needs_gpu, *["manual"] * (not is_label(wheel))]
            yield _target(
                layout,
                "updater_test",
                [*arguments, *["--gpu=require"] * needs_gpu],
                name=re.sub(r"\W+", "_", f"wheel {python.slug(lock_set.free_threaded_suffix)} {extra} test"),
                size="large",
                tags=sorted(tags),
                **{"wheel" if is_label(wheel) else "wheel_pattern": wheel},
            )
