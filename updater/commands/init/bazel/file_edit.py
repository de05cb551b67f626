"""Deleting, replacing and adding whole statements in a project's own Bazel files."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
import textwrap
from collections.abc import Iterator

from updater.bazel import syntax
from updater.starlark.calls import Call, Span
from updater.starlark.files import StarlarkFiles

_CONTEXT_LINES = 2


class FileEdit:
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
        """Return the statement that is on some lines."""
        return self._statements[span.line, span.end_line]

    def call_node(self, call: Call) -> ast.Call:
        """Return the syntax of a call."""
        nodes = [node for node in ast.walk(self.statement_at(call.statement)) if isinstance(node, ast.Call)]
        on_its_lines = [
            node for node in nodes if (node.lineno, node.end_lineno) == (call.span.line, call.span.end_line)
        ]
        return next((node for node in on_its_lines if ast.unparse(node.func).endswith(call.last_name)), on_its_lines[0])

    def replace(self, span: Span, text: str = "") -> None:
        """Put a text in the place of a statement. With none, delete it."""
        self._replaced[self.statement_at(span)] = text

    def add_after(self, line: int | None, text: str) -> None:
        """Add a paragraph after a line or, with none, at the end."""
        self._added.setdefault(line or len(self._text.rstrip("\n").split("\n")), []).append(text)

    def remaining_text(self) -> str:
        """Return the lines that stay as they are, each at its old number."""
        self._delete_unused_definitions()
        old_lines = _lines(self._text)
        deleted = self._deleted_lines(old_lines)
        return "".join("\n" if number in deleted else line for number, line in enumerate(old_lines, 1))

    def new_text(self) -> str:
        """Return the edited file."""
        self._delete_unused_definitions()
        self._fill_empty_blocks()
        return "".join(self._new_lines(_lines(self._text)))

    def diff(self) -> str:
        """Return the edit as a unified diff."""
        lines = difflib.unified_diff(
            _lines(self._text), _lines(self.new_text()), f"a/{self.path}", f"b/{self.path}", n=_CONTEXT_LINES
        )
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def _new_lines(self, old_lines: list[str]) -> list[str]:
        deleted = self._deleted_lines(old_lines)
        replacements = {
            node.lineno: textwrap.indent(text, " " * node.col_offset) for node, text in self._replaced.items() if text
        }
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
            unused = used_before - {*_used_names(self.tree, set(self._replaced)), *used_by_new_text}
            replaced: dict[ast.stmt, str] = {}
            for node in self.tree.body:
                names = _defined_names(node)
                is_exported = isinstance(node, ast.Assign) and self.path.endswith(".bzl")
                if node in self._replaced or is_exported or not names & unused:
                    continue
                if names <= unused:
                    replaced[node] = ""
                elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                    replaced[node] = _load_without(node.value, unused)
            if not replaced:
                return
            self._replaced |= replaced

    def _fill_empty_blocks(self) -> None:
        for node in self._statements.values():
            for block in getattr(node, "body", []), getattr(node, "orelse", []):
                if block and all(self._replaced.get(child) == "" for child in block):
                    self._replaced[block[0]] = "pass"


class Edits:
    """The edits to all files."""

    def __init__(self, files: StarlarkFiles) -> None:
        self._files = files
        self._edits: dict[str, FileEdit] = {}

    def file(self, path: str) -> FileEdit:
        """Return the edit of one file."""
        if path not in self._edits:
            self._edits[path] = FileEdit(path, self._files.read(path) or "", self._files.parse(path))
        return self._edits[path]

    def remaining_texts(self) -> dict[str, str]:
        """Return each edited file with blank lines in place of those that go, by path."""
        return {path: edit.remaining_text() for path, edit in self._edits.items()}

    def new_texts(self) -> dict[str, str]:
        """Return each edited file as it will be, by path."""
        return {path: edit.new_text() for path, edit in self._edits.items()}

    def diff(self) -> str:
        """Return all the edits as a unified diff."""
        return "".join(self._edits[path].diff() for path in sorted(self._edits))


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


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _load_without(node: ast.Call, unused: set[str]) -> str:
    """Return a `load` that lacks some of its symbols."""
    label, *symbols = map(ast.literal_eval, node.args)
    aliases = {str(alias.arg): ast.literal_eval(alias.value) for alias in node.keywords if alias.arg not in unused}
    return syntax.call("load", label, *(symbol for symbol in symbols if symbol not in unused), **aliases)
