"""Splitting an input line by Python version, leaving the rest of its file as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

import tomli
from packaging.version import InvalidVersion, Version

from updater.model.dependency import InputLine, parse_dependency, parse_specifier
from updater.project.inputs.lines import logical_lines

# The line is taken apart by hand, since the parts that stay keep the user's spelling.
_NAME_BOUNDS_MARKER = re.compile(r"([\w.-]+\s*(?:\[[^\]]*\])?)([^;]*)(?:;(.*))?")
_TOML_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")


@dataclass(frozen=True)
class _Split:
    """The arguments of `split_line`."""

    line: InputLine
    version: Version
    minor: int
    other_minors: Collection[int]


def split_line(text: str, line: InputLine, version: Version, minor: int, others: Collection[int]) -> str | None:
    """Return a file in which `line` applies only to the Pythons in `others`, and a new line allows `version`.

    `minor` and `others` are minor versions of Python 3. Returns None if the line is not written as it was read,
    as for one that an extra of the project included under a marker.
    """
    split = _Split(line=line, version=version, minor=minor, other_minors=others)
    rows = text.split("\n")
    if line.path.endswith(".toml"):
        last_line = line.line
        new_rows = _split_toml_row(rows[line.line - 1], split)
    else:
        last_line = line.last_line
        new_rows = _split_statement(rows[line.line - 1 : last_line], split)
    if new_rows is None:
        return None
    rows[line.line - 1 : last_line] = new_rows
    return "\n".join(rows)


def _split_toml_row(row: str, split: _Split) -> list[str] | None:
    for literal in _TOML_STRING.finditer(row):
        try:
            requirement = tomli.loads(f"value = {literal[0]}")["value"]
            is_the_line = parse_dependency(requirement) == split.line.dependency
        except ValueError:
            continue
        requirements = _two_requirements(requirement, split) if is_the_line else None
        if requirements:
            kept, added = (json.dumps(text.replace('"', "'")) for text in requirements)
            before = row[: literal.start()]
            after = row[literal.end() :]
            if before.strip():
                return [f"{before}{kept}, {added}{after}"]
            return [f"{before}{kept},", f"{before}{added}{after}"]
    return None


def _split_statement(rows: list[str], split: _Split) -> list[str] | None:
    requirements = _two_requirements(next(logical_lines("\n".join(rows))).text, split)
    if requirements is None:
        return None
    kept, added = requirements
    indent = rows[0].removesuffix(rows[0].lstrip())
    comment = re.search(r"(?<!\s)\s+#.*", rows[-1])
    return [indent + kept + (comment[0] if comment else ""), indent + added]


def _two_requirements(requirement: str, split: _Split) -> tuple[str, str] | None:
    """Return the requirement for the other Pythons, and the one for the new Python."""
    parts = _NAME_BOUNDS_MARKER.fullmatch(requirement.strip())
    if not parts:
        return None
    name, bounds, marker = (part.strip() for part in parts.groups(default=""))
    is_spaced = parts[1] != name or parts[2].startswith(" ")
    space = " " if is_spaced else ""

    operator = _new_operator(split.line.dependency.specifier, split.version)
    # PEP 440 allows a local version only after == and !=.
    version = split.version if operator == "==" else split.version.public
    kept_marker, added_marker = _python_markers(marker, split)
    return f"{name}{space}{bounds}; {kept_marker}", f"{name}{space}{operator}{space}{version}; {added_marker}"


def _python_markers(marker: str, split: _Split) -> tuple[str, str]:
    if all(other < split.minor for other in split.other_minors):
        operators = "<", ">="
    elif all(other > split.minor for other in split.other_minors):
        operators = ">", "<="
    else:
        operators = "!=", "=="
    if re.search(r"\bor\b", marker):
        marker = f"({marker})"
    prefix = f"{marker} and " if marker else ""
    kept, added = (f'{prefix}python_version {operator} "3.{split.minor}"' for operator in operators)
    return kept, added


def _new_operator(specifier: str, version: Version) -> str:
    """A pin stays a pin of the same kind. A range is opened on the side where the version lies."""
    clauses = list(parse_specifier(specifier))
    if len(clauses) == 1 and not clauses[0].version.endswith("*"):
        if clauses[0].operator in ("==", "==="):
            return "=="
        if clauses[0].operator == "~=" and len(version.release) > 1:
            return "~="
    try:
        bounds = [Version(clause.version.removesuffix(".*")) for clause in clauses]
    except InvalidVersion:
        # Only `===` takes any text.
        return "=="
    return "<=" if all(version < bound for bound in bounds) else ">="
