"""The targets that write locks: compile_pip_requirements, rules_uv's pip_compile, and rules_python's uv `lock`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from updater.commands.init.evidence import Evidence
from updater.commands.init.readers.bazel_calls import BazelCalls, is_compile_rule, is_constant, origin_of, strings
from updater.commands.init.readers.recipe import Recipe, parse_platform, parse_python, read_arguments
from updater.commands.init.readers.tree import Tree
from updater.starlark.calls import Call

_INPUT_KEYWORDS = "srcs", "src", "requirements_in"
_OUTPUT_KEYWORDS = "requirements_txt", "out"
_PLATFORM_KEYWORDS = "requirements_linux", "requirements_darwin", "requirements_windows"
_ARGUMENT_KEYWORDS = "args", "extra_args"
_FILE_KEYWORDS = {
    "constraints": "constraints",
    "build_constraints": "build_constraints",
    "requirements_overrides": "overrides",
}
_LOCATION = re.compile(r"\$\(\w+ +(\S+)\)")


@dataclass(frozen=True)
class LockWriter:
    """A call that declares a target to write locks, and the paths of the files that it is known to read and write."""

    call: Call
    inputs: list[str]
    outputs: list[str]


@dataclass(frozen=True)
class CompileRule:
    """A target that writes a lock. One that writes a lock for each platform gives one of these for each."""

    lock_path: str
    recipe: Recipe
    call: Call


def read_lock_writers(tree: Tree, bazel: BazelCalls, evidence: Evidence) -> list[LockWriter]:
    """Return the calls in BUILD files that declare a target to write a lock."""
    calls = [call for call in bazel.build_calls if is_compile_rule(call)]
    wrappers = {caller for call in calls for caller in call.callers}
    writers = []
    for call in calls:
        if call in wrappers:
            continue
        for keyword in *_INPUT_KEYWORDS, *_OUTPUT_KEYWORDS, *_PLATFORM_KEYWORDS, *_ARGUMENT_KEYWORDS:
            if call.keywords.get(keyword) is not None and not is_constant(call.keywords[keyword]):
                evidence.unevaluated(origin_of(call, keyword), f"{keyword} of {call.name} has no constant value")
        inputs = [bazel.path_of(label, call) for label in _input_labels(tree, bazel, call)]
        outputs = [bazel.path_of(label, call) for label in _outputs(call)]
        writers.append(LockWriter(call, list(filter(None, inputs)), list(filter(None, outputs))))
    return writers


def compile_rules(tree: Tree, bazel: BazelCalls, writers: list[LockWriter]) -> list[CompileRule]:
    """Return a rule for each lock in pip's format that is known to be written."""
    return [
        CompileRule(path, _read_recipe(tree, bazel, writer.call, path), writer.call)
        for writer in writers
        for path in writer.outputs
        if not path.endswith(".toml") and path not in tree.project_locks
    ]


def _outputs(call: Call) -> Iterator[str]:
    for keyword in *_OUTPUT_KEYWORDS, *_PLATFORM_KEYWORDS:
        yield from strings(call.keywords.get(keyword))
    if not any(call.keywords.get(keyword) for keyword in _OUTPUT_KEYWORDS):
        name = call.string("name") or next(iter(strings(call.arguments)), None)
        if "rules_uv" in call.origin:
            yield "//:requirements.txt"
        elif name:
            yield f"{name}.txt"


def _input_labels(tree: Tree, bazel: BazelCalls, call: Call) -> list[str]:
    given = [call.keywords[keyword] for keyword in _INPUT_KEYWORDS if call.keywords.get(keyword)]
    if given:
        return strings(given[0])
    if "rules_uv" in call.origin:
        return ["//:requirements.in"]
    # The default was NAME.in in early releases of rules_python.
    old_default = f"{call.string('name')}.in"
    return [old_default if tree.exists(bazel.path_of(old_default, call) or "") else "pyproject.toml"]


def _read_recipe(tree: Tree, bazel: BazelCalls, call: Call, lock_path: str) -> Recipe:
    def locate_label(label: str) -> str | None:
        path = bazel.path_of(label, call)
        return path if path and tree.exists(path) else None

    def locate_argument(mention: str) -> str | None:
        location = _LOCATION.fullmatch(mention)
        return locate_label(location[1]) if location else tree.locate(mention, lock_path)

    # A macro's caller is where a person would look.
    recipe = Recipe(origin=origin_of(call.callers[0] if call.callers else call))
    for label in _input_labels(tree, bazel, call):
        recipe.add_file(recipe.inputs, label, locate_label(label))
    for keyword, recipe_field in _FILE_KEYWORDS.items():
        for label in strings(call.keywords.get(keyword)):
            recipe.add_file(getattr(recipe, recipe_field), label, locate_label(label))
    recipe.python = parse_python(call.string("python_version") or "")
    recipe.platform = parse_platform(call.string("python_platform") or "")
    recipe.universal = call.keywords.get("universal") is True
    for keyword in _ARGUMENT_KEYWORDS:
        read_arguments(recipe, strings(call.keywords.get(keyword)), locate_argument)
    return recipe
