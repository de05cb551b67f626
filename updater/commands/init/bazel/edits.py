"""The lines that the generated files take the place of, in a project's MODULE.bazel or WORKSPACE."""

from __future__ import annotations

import ast

from updater.bazel import syntax
from updater.bazel.render import setup_lines
from updater.commands.init.bazel.file_edit import Edits, FileEdit
from updater.commands.init.bazel.hubs import is_pip_extension
from updater.commands.init.bazel.replacement import CannotReplace, Replacement
from updater.commands.init.readers.bazel_calls import BazelCalls, is_about_rules_python, is_constant, origin_of
from updater.starlark.calls import Call


def edit_setup(bazel: BazelCalls, replacement: Replacement) -> Edits:
    """Delete the replaced calls, and add the lines that use the generated files.

    Raises CannotReplace if a replaced call cannot be separated from one that stays.
    """
    edits = Edits(bazel.files)
    if bazel.mode == "workspace":
        _edit_workspace(bazel, replacement, edits)
        return edits
    _delete_calls(bazel, replacement.calls, edits)
    if replacement.repositories:
        _edit_use_repo(bazel, replacement, edits)
    own_lines = [call.statement.end_line for call in replacement.calls if call.span.path == bazel.path]
    if replacement.module_lines:
        edits.file(bazel.path).add_after(max(own_lines, default=None), replacement.module_lines)
    if replacement.has_hubs and not replacement.bazel.get("library"):
        edits.file(bazel.path).add_after(max(own_lines, default=None), *setup_lines(bazel.mode))
    return edits


def _delete_calls(bazel: BazelCalls, calls: list[Call], edits: Edits) -> None:
    """A comprehension may also make calls that stay. Those are written out in its place."""
    for statement in dict.fromkeys(call.statement for call in calls):
        file = edits.file(statement.path)
        others = [call for call in bazel.calls if call.statement == statement and call not in calls]
        others = [call for call in others if call.name != "package_annotation"]
        for call in others:
            if call.callers or not is_constant(dict(call.keywords)) or call.arguments:
                raise CannotReplace(origin_of(call), "this call must stay, and shares a statement with one that cannot")
        texts = [syntax.call(ast.unparse(file.call_node(call).func), **call.keywords) for call in others]
        file.replace(statement, "\n".join(texts))


def _edit_use_repo(bazel: BazelCalls, replacement: Replacement, edits: Edits) -> None:
    """Bazel refuses a second import of a name."""
    for call in bazel.named("use_repo"):
        if not call.arguments or not is_pip_extension(call.arguments[0]):
            continue
        all_names = [*call.arguments[1:], *call.keywords.values()]
        if not all(isinstance(name, str) for name in all_names):
            raise CannotReplace(origin_of(call), "the repositories of this use_repo are not known")
        if replacement.repositories.isdisjoint(all_names):
            continue
        file = edits.file(call.span.path)
        statement = file.statement_at(call.statement)
        node = file.call_node(call)
        if not (isinstance(statement, ast.Expr) and statement.value is node):
            raise CannotReplace(origin_of(call), "this use_repo is part of a larger statement")
        names = [name for name in call.arguments[1:] if name not in replacement.repositories]
        aliases = {alias: name for alias, name in call.keywords.items() if name not in replacement.repositories}
        file.replace(call.statement, _use_repo_text(ast.unparse(node.args[0]), names, aliases))


def _use_repo_text(extension: str, names: list[str], aliases: dict[str, str]) -> str:
    """Return the call as buildifier would write it, or nothing if it imports nothing."""
    if not names and not aliases:
        return ""
    arguments = [extension, *map(syntax.literal, names)]
    arguments += [f"{alias} = {syntax.literal(name)}" for alias, name in aliases.items()]
    if len(arguments) <= 2:
        return f"use_repo({', '.join(arguments)})"
    one_per_line = "".join(f"    {argument},\n" for argument in arguments)
    return f"use_repo(\n{one_per_line})"


def _edit_workspace(bazel: BazelCalls, replacement: Replacement, edits: Edits) -> None:
    """The first step takes the place of rules_python's archive, and the others that of the first hub."""
    workspace = edits.file(bazel.path)
    archives = [call for call in replacement.calls if is_about_rules_python(call)]
    calls = [call for call in replacement.calls if call not in archives]
    for call in archives:
        if _declares_only(edits.file(call.span.path), call):
            calls.append(call)
        else:
            summary = "the generated files declare rules_python too, and this code declares more than it"
            replacement.evidence.not_adopted(origin_of(call), summary, "take rules_python out of its list")
    _delete_calls(bazel, calls, edits)

    lines = setup_lines("workspace")
    hubs = [call for call in calls if "pip" in call.name] or [call for call in calls if call not in archives]
    first_step_line = _line_in_workspace(bazel, archives[0]) if archives else None
    other_steps_line = _line_in_workspace(bazel, hubs[0]) if hubs else None
    workspace.add_after(first_step_line or other_steps_line, "\n\n".join(lines[:2]))
    workspace.add_after(other_steps_line, "\n\n".join(lines[2:]))


def _declares_only(file: FileEdit, call: Call) -> bool:
    """Whether a call names its repository outright, and so is not a helper for many."""
    node = file.call_node(call)
    values = [*node.args, *(keyword.value for keyword in node.keywords)]
    return any(isinstance(value, ast.Constant) and value.value == call.string("name") for value in values)


def _line_in_workspace(bazel: BazelCalls, call: Call) -> int | None:
    """The last line of the WORKSPACE statement that led to a call."""
    outermost = call.callers[0] if call.callers else call
    return outermost.statement.end_line if outermost.statement.path == bazel.path else None
