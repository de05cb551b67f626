"""Where pip would refuse a lock's text, or read it differently than we do.

pip's own parser is private, and importing it takes longer than the rest of `check`. A test compares the two.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from updater.lockfile.statements import Statement, without_comment
from updater.model.lock import SyntaxProblem
from updater.project.inputs.lines import declares_other_encoding

_BAD_TEXT = {
    r"\\\r\r": "it ends in two carriage returns",
    r"[\ud800-\udfff]": "it has a byte that is not UTF-8",
    # pip splits a file with str.splitlines, for which these end a line too.
    r"[\v\f\x1c-\x1e\x85\u2028\u2029][ \t]*[^\s#]": "it has a character that pip takes for a line break",
}
# Printable ASCII with no comment, and a backslash only between a space and the end of a row.
_AS_WRITTEN = re.compile(r"[ -\"$-\[\]-~]*(?: \\\n[ -\"$-\[\]-~]*)*")
_UNUSUAL_SPACE = re.compile(r"[^\S \t]")


def find_text_problems(text: str) -> Iterator[SyntaxProblem]:
    """Yield the problems of a lock's encoding and line endings. `text` has the line endings of the file."""
    if not text.replace("\n", "").isprintable():
        for pattern, reason in _BAD_TEXT.items():
            found = re.search(pattern, text)
            if found:
                yield SyntaxProblem(text.count("\n", 0, found.start()) + 1, reason)
    for number, line in enumerate(text.split("\n", 2)[:2], 1):
        if declares_other_encoding(line):
            yield SyntaxProblem(number, "pip takes it for the declaration of an encoding other than UTF-8")


def find_statement_problems(statements: Iterable[Statement]) -> Iterator[SyntaxProblem]:
    """Yield a problem for each statement that pip would not split into the same requirement and options."""
    for statement in statements:
        problem = None if _AS_WRITTEN.fullmatch("\n".join(statement.rows)) else _find_problem(statement)
        if problem:
            yield problem


def _find_problem(statement: Statement) -> SyntaxProblem | None:
    for number, row in enumerate(statement.rows, statement.line):
        code = without_comment(row)
        if _UNUSUAL_SPACE.search(code):
            return SyntaxProblem(number, "it has white space other than spaces and tabs")
        if code.rstrip().endswith("\\") and not code.endswith("\\"):
            return SyntaxProblem(number, "its backslash is not the last character")
        if code != row and row.rstrip().endswith("\\"):
            return SyntaxProblem(number, "its backslash is inside a comment")
        if code != row and code.endswith("\\"):
            return SyntaxProblem(number, "a comment follows its backslash")

    # pip joins the rows with nothing between them, and starts the options only after a space.
    joined = without_comment("".join(row.removesuffix("\\") for row in statement.rows))
    if joined.split() != statement.text.split():
        return SyntaxProblem(statement.line, "there is no space around a backslash")
    requirement = joined.strip().partition(" -")[0]
    if "\t-" in requirement and not requirement.startswith("-"):
        return SyntaxProblem(statement.line, "its first option follows a tab, where pip needs a space")
    return None
