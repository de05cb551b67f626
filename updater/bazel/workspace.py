"""The files that a WORKSPACE loads. Each step loads from a repository that the one before made."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel.pip_parse import arguments as hubs
from updater.bazel import rules_python as releases
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.http_archives import HTTP_RULES, http_archive
from updater.bazel.pip_parse.arguments import Entry, Layout
from updater.bazel.rules import REPOSITORY_RULES
from updater.bazel.syntax import Name, call, document, function, indent, literal, load
from updater.bazel.targets import TEST_FILES, gather_test_files
from updater.model.target import Python
from updater.project.config.sets import LockSet

STEPS = "python_repositories", "python_toolchains", "python_hubs", "python_packages"
_SELECTED = load("@python_version//:version.bzl", "PYTHON")


def workspace_lines(steps: Sequence[str]) -> list[str]:
    return [line for step in steps for line in (load(f"//bazel:{step}.bzl", step), f"{step}()")]


def render_archives(archives: Sequence[PinnedArchive]) -> str:
    summary = "Declares the archives, each with its verified mirrors first."
    return _step("archives", summary, [load(HTTP_RULES, "http_archive")], [http_archive(each) for each in archives])


def render_workspace(layout: Layout, archives: Sequence[PinnedArchive]) -> dict[str, str]:
    texts = _repositories(layout), _toolchains(layout), _hubs(layout), _packages(layout)
    steps = {f"{step}.bzl": text for step, text in zip(STEPS, texts, strict=True)}
    return {"archives.bzl": render_archives(archives), **steps}


def _step(name: str, summary: str, loads: Sequence[str], statements: Sequence[str]) -> str:
    ordered = sorted(filter(None, loads), key=lambda line: (not line.startswith('load("@'), line.replace(":", "\0")))
    body = function(name, summary, filter(None, statements))
    return document(f'"""The WORKSPACE step {name}."""', "\n".join(ordered), body)


def _by_python(layout: Layout, statements: Callable[[Python], list[str]]) -> str:
    if len(layout.pythons) == 1:
        return "\n".join(statements(layout.pythons[0]))
    branches = [
        f"if PYTHON == {literal(str(python))}:\n" + indent("\n".join(statements(python))) for python in layout.pythons
    ]
    return "\nel".join(branches)


def _repositories(layout: Layout) -> str:
    copies = hubs.lock_copies(layout)
    rules = ["select_python", *["locks_with_local_wheels"] * bool(copies), *[TEST_FILES] * bool(layout.test_files)]
    select = call(
        "select_python",
        name="python_version",
        default=str(layout.default_python),
        versions=[str(python) for python in layout.pythons],
    )
    return _step(
        "python_repositories",
        "Declares the archives, and picks the Python that HERMETIC_PYTHON_VERSION names.",
        [load("//bazel:archives.bzl", "archives"), load(f"//bazel:{REPOSITORY_RULES}", *rules)],
        ["archives()", select, copies, gather_test_files(layout)],
    )


def _toolchains(layout: Layout) -> str:
    def register(python: Python) -> list[str]:
        return [call("python_register_toolchains", name="python", **hubs.toolchain_arguments(layout, python))]

    guard = "# This stops a build whose py_freethreaded flag disagrees with the selected lock.\n"
    guard += call("native.register_toolchains", "@python_version//:other_abi")
    return _step(
        "python_toolchains",
        "Registers the toolchain of the selected Python, as @python.",
        [
            _SELECTED * (len(layout.pythons) > 1),
            load("@rules_python//python:repositories.bzl", "py_repositories", "python_register_toolchains"),
        ],
        [
            "py_repositories()",
            guard * any(python.free_threaded for python in layout.pythons),
            _by_python(layout, register),
        ],
    )


def _entry(layout: Layout, lock_set: LockSet, python: Python) -> Entry | None:
    """The lock of a bare minor holds for each of its patches."""
    fits = [each for each in layout.entries(lock_set) if each.python.sort_key == python.sort_key]
    return next((each for each in fits if each.python.patch in (None, python.patch)), None)


def _hubs(layout: Layout) -> str:
    has_host = layout.release.since(releases.HOST_INTERPRETER)

    def parse(lock_set: LockSet, python: Python) -> str:
        if not (entry := _entry(layout, lock_set, python)):
            reason = f"The set {lock_set.name} has no lock for Python {python}."
            return call("hub_without_lock", name=layout.hub(lock_set), reason=reason)
        return call(
            "pip_parse",
            name=layout.hub(lock_set),
            python_interpreter_target="@python_host//:python" if has_host else Name("interpreter"),
            incompatible_generate_aliases=None if layout.release.since(releases.HUB_ALIASES) else True,
            **hubs.pip_arguments(layout, entry, cycle_groups(entry.locks.items())),
        )

    sets = layout.config.sets.values()
    entries = [_entry(layout, lock_set, python) for lock_set in sets for python in layout.pythons]
    body = _by_python(layout, lambda python: [parse(lock_set, python) for lock_set in sets])
    return _step(
        "python_hubs",
        "Declares a hub for each set, from its lock for the selected Python.",
        [
            load("@python//:defs.bzl", "interpreter") * (any(entries) and not has_host),
            _SELECTED * (len(layout.pythons) > 1),
            load("@rules_python//python:pip.bzl", "pip_parse") * any(entries),
            load(f"//bazel:{REPOSITORY_RULES}", "hub_without_lock") * (not all(entries)),
        ],
        [f"{note}\n{body}" if (note := hubs.login_comment(layout)) else body],
    )


def _packages(layout: Layout) -> str:
    names = [layout.hub(lock_set) for lock_set in layout.config.sets.values()]
    loads = [call("load", f"@{name}//:requirements.bzl", **{f"install_{name}": "install_deps"}) for name in names]
    calls = "\n".join(f"install_{name}()" for name in names)
    return _step("python_packages", "Declares a repository for each locked package.", loads, [calls])
