"""The lines to delete from and add to a project's own Bazel files."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
from collections.abc import Iterator

from updater.bazel import syntax
from updater.bazel.render import setup_lines
from updater.commands.init.bazel.hubs import is_pip_extension
from updater.commands.init.bazel.replacement import CannotReplace, Replacement
from updater.commands.init.draft import Draft
from updater.commands.init.readers.bazel_calls import BazelCalls, is_about_rules_python, is_constant, origin_of
from updater.commands.init.readers.project import Project
from updater.starlark.calls import Call, Span

_CONTEXT_LINES = 2


class _FileEdit:
    """Whole statements of one file that are deleted or replaced, and text that is added after some."""

    def __init__(self, path: str, text: str, tree: ast.Module) -> None:
        self.path = path
        self.tree = tree
        self._text = text
        self._statements = {
            (node.lineno, _last_line(node)): node for node in ast.walk(tree) if isinstance(node, ast.stmt)
        }
        self._replaced: dict[ast.stmt, str] = {}
        self._added: dict[int, list[str]] = {}

    def statement_at(self, span: Span) -> ast.stmt:
        return self._statements[span.line, span.end_line]

    def replace(self, span: Span, text: str = "") -> None:
        self._replaced[self.statement_at(span)] = text

    def add_after(self, line: int | None, text: str) -> None:
        """With no line, add at the end."""
        self._added.setdefault(line or len(self._text.rstrip("\n").split("\n")), []).append(text)

    def diff(self) -> str:
        self._delete_unused_definitions()
        self._fill_empty_blocks()
        old_lines = re.findall(r"[^\n]*\n|[^\n]+", self._text)
        lines = difflib.unified_diff(
            old_lines, self._new_lines(old_lines), f"a/{self.path}", f"b/{self.path}", n=_CONTEXT_LINES
        )
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def _new_lines(self, old_lines: list[str]) -> list[str]:
        deleted = self._deleted_lines(old_lines)
        replacements = {node.lineno: " " * node.col_offset + text for node, text in self._replaced.items() if text}
        lines: list[str] = []
        for number, line in enumerate(old_lines or [""], 1):
            follows_blank = not lines or not lines[-1].strip()
            if number in replacements:
                lines += f"{replacements[number]}\n".splitlines(keepends=True)
            elif number not in deleted and not (number - 1 in deleted and follows_blank and not line.strip()):
                lines += [line] if line else []
            for text in self._added.get(number, []):
                if lines and lines[-1].strip():
                    lines[-1:] = [lines[-1].removesuffix("\n") + "\n", "\n"]
                lines += f"{text}\n".splitlines(keepends=True)
        while len(old_lines) in deleted and lines and not lines[-1].strip():
            lines.pop()
        return lines

    def _deleted_lines(self, old_lines: list[str]) -> set[int]:
        """The numbers of the lines of deleted and replaced statements, and of the comments that go with them."""
        deleted = {number for node in self._replaced for number in range(node.lineno, _last_line(node) + 1)}
        replaced = {node.lineno for node, text in self._replaced.items() if text}
        return deleted | _comments_of_deleted(old_lines, deleted - replaced)

    def _delete_unused_definitions(self) -> None:
        """Delete the loads and variables that only the deleted statements used. A .bzl file exports its variables."""
        used_before = set(_used_names(self.tree, set()))
        used_by_new_text = set(re.findall(r"\w+", " ".join(self._replaced.values())))
        while True:
            used = {*_used_names(self.tree, set(self._replaced)), *used_by_new_text}
            unused = []
            for node in self.tree.body:
                names = _defined_names(node)
                is_exported = isinstance(node, ast.Assign) and self.path.endswith(".bzl")
                if node not in self._replaced and names & used_before and not names & used and not is_exported:
                    unused.append(node)
            if not unused:
                return
            self._replaced |= dict.fromkeys(unused, "")

    def _fill_empty_blocks(self) -> None:
        for node in self._statements.values():
            for block in getattr(node, "body", []), getattr(node, "orelse", []):
                if block and all(self._replaced.get(child) == "" for child in block):
                    self._replaced[block[0]] = "pass"


class _Edits:
    """The edits to all files."""

    def __init__(self, bazel: BazelCalls) -> None:
        self._bazel = bazel
        self._files: dict[str, _FileEdit] = {}

    def file(self, path: str) -> _FileEdit:
        if path not in self._files:
            files = self._bazel.files
            self._files[path] = _FileEdit(path, files.read(path) or "", files.parse(path))
        return self._files[path]

    def diff(self) -> str:
        return "".join(self._files[path].diff() for path in sorted(self._files))


def render_patch(project: Project, draft: Draft, replacement: Replacement | None) -> str:
    """Return a unified diff of the edits. With no replacement, only the targets that wrote the locks go.

    Raises CannotReplace if a replaced call cannot be separated from one that stays.
    """
    bazel = project.bazel
    assert bazel
    edits = _Edits(bazel)
    if replacement and bazel.mode == "bzlmod":
        _delete_calls(bazel, replacement.calls, edits)
        _edit_use_repo(bazel, replacement, edits)
        own_lines = [call.statement.end_line for call in replacement.calls if call.span.path == bazel.path]
        if replacement.module_lines:
            edits.file(bazel.path).add_after(max(own_lines, default=None), replacement.module_lines)
        if not replacement.bazel.get("library"):
            edits.file(bazel.path).add_after(max(own_lines, default=None), *setup_lines(bazel.mode))
    elif replacement:
        _edit_workspace(bazel, replacement, edits)
    _delete_compile_rules(project, draft, edits)
    return edits.diff()


def _delete_calls(bazel: BazelCalls, calls: list[Call], edits: _Edits) -> None:
    """A comprehension may also make calls that stay. Those are written out in its place."""
    for statement in dict.fromkeys(call.statement for call in calls):
        file = edits.file(statement.path)
        others = [call for call in bazel.calls if call.statement == statement and call not in calls]
        others = [call for call in others if call.name != "package_annotation"]
        for call in others:
            if call.callers or not is_constant(dict(call.keywords)) or call.arguments:
                raise CannotReplace(origin_of(call), "this call must stay, and shares a statement with one that cannot")
        texts = [syntax.call(ast.unparse(_call_node(file, call).func), **call.keywords) for call in others]
        file.replace(statement, "\n".join(texts))


def _edit_use_repo(bazel: BazelCalls, replacement: Replacement, edits: _Edits) -> None:
    """Bazel refuses a second import of a name."""
    prefixes = tuple(f"{name}_3" for name in replacement.repositories)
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
        node = _call_node(file, call)
        if not (isinstance(statement, ast.Expr) and statement.value is node):
            raise CannotReplace(origin_of(call), "this use_repo is part of a larger statement")
        names = [name for name in call.arguments[1:] if name not in replacement.repositories]
        aliases = {alias: name for alias, name in call.keywords.items() if name not in replacement.repositories}
        file.replace(call.statement, _use_repo_text(ast.unparse(node.args[0]), names, aliases))
        internal = [name for name in (*names, *aliases.values()) if name.startswith(prefixes)]
        if internal:
            summary = f"rules_python names {internal[0]} and the like after the lock and its platforms, so check them"
            replacement.evidence.note(origin_of(call), summary, "use the hub's own labels where you can")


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


def _edit_workspace(bazel: BazelCalls, replacement: Replacement, edits: _Edits) -> None:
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


def _declares_only(file: _FileEdit, call: Call) -> bool:
    """Whether a call names its repository outright, and so is not a helper for many."""
    node = _call_node(file, call)
    values = [*node.args, *(keyword.value for keyword in node.keywords)]
    return any(isinstance(value, ast.Constant) and value.value == call.string("name") for value in values)


def _line_in_workspace(bazel: BazelCalls, call: Call) -> int | None:
    """The last line of the WORKSPACE statement that led to a call."""
    outermost = call.callers[0] if call.callers else call
    return outermost.statement.end_line if outermost.statement.path == bazel.path else None


def _delete_compile_rules(project: Project, draft: Draft, edits: _Edits) -> None:
    """Their tests would fail on a lock that they did not write."""
    adopted = {lock.path for draft_set in draft.sets for lock in draft_set.existing_locks}
    kept = {rule.call.statement for rule in project.compile_rules if rule.lock_path not in adopted}
    for rule in project.compile_rules:
        call = rule.call
        if rule.lock_path not in adopted:
            continue
        if call.callers or call.statement in kept:
            summary = f"this declares a target that writes {rule.lock_path}, and whose test will fail"
            project.evidence.not_adopted(origin_of((*call.callers, call)[0]), summary, "remove that target")
        else:
            edits.file(call.span.path).replace(call.statement)


def _comments_of_deleted(lines: list[str], deleted: set[int]) -> set[int]:
    """The numbers of the comment lines in each paragraph that has nothing else left. The first may be a license."""
    numbered = itertools.groupby(enumerate(lines, 1), key=lambda entry: bool(entry[1].strip()))
    comments: set[int] = set()
    for _, paragraph in itertools.islice(numbered, 1, None):
        is_comment = {number: line.lstrip().startswith("#") for number, line in paragraph}
        code = {number for number in is_comment if not is_comment[number]}
        if code and code <= deleted:
            comments |= is_comment.keys()
    return comments


def _call_node(file: _FileEdit, call: Call) -> ast.Call:
    nodes = [node for node in ast.walk(file.statement_at(call.statement)) if isinstance(node, ast.Call)]
    on_its_lines = [node for node in nodes if (node.lineno, node.end_lineno) == (call.span.line, call.span.end_line)]
    return next((node for node in on_its_lines if ast.unparse(node.func).endswith(call.last_name)), on_its_lines[0])


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _used_names(node: ast.AST, skipped: set[ast.stmt]) -> Iterator[str]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node.id
        pending += [child for child in ast.iter_child_nodes(node) if child not in skipped]


def _defined_names(node: ast.stmt) -> set[str]:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return {name}
        case ast.Expr(value=ast.Call(func=ast.Name(id="load"), args=[_, *symbols], keywords=aliases)):
            names = {str(symbol.value) for symbol in symbols if isinstance(symbol, ast.Constant)}
            return names | {str(alias.arg) for alias in aliases}
    return set()
