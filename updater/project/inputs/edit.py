"""Splitting an input line by Python version, leaving the rest of its file as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

import tomli
from packaging.version import Version

from updater.model.dependency import InputLine, parse_dependency
from updater.project.inputs.requirements_file import logical_lines

_PARTS = re.compile(r"([\w.-]+\s*(?:\[[^\]]*\])?)([^;]*)(?:;(.*))?")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")


def split_line(text: str, line: InputLine, version: Version, minor: int, others: Collection[int]) -> str | None:
    """The file with the line kept for the minors in `others`, and a line that admits `version` for `minor`.

    None where the line cannot be found as it was read, which is so for one that a project's own extra brought in.
    """
    rows = text.split("\n")
    row = rows[line.line - 1]
    if line.path.endswith(".toml"):
        for found in _STRING.finditer(row):
            if _is_spelling_of(value := tomli.loads(f"x = {found[0]}")["x"], line):
                old, new = (json.dumps(each.replace('"', "'")) for each in _halves(value, line, version, minor, others))
                before = row[: found.start()]
                joint = ", " if before.strip() else f",\n{before}"
                rows[line.line - 1] = f"{before}{old}{joint}{new}{row[found.end() :]}"
                return "\n".join(rows)
        return None
    (*_, statement), *_ = logical_lines("\n".join(rows[line.line - 1 : line.last_line]))
    old, new = _halves(statement, line, version, minor, others)
    comment = re.search(r"\s+#.*", rows[line.last_line - 1])
    indent = row[: len(row) - len(row.lstrip())]
    rows[line.line - 1 : line.last_line] = [indent + old + (comment[0] if comment else ""), indent + new]
    return "\n".join(rows)


def _is_spelling_of(text: str, line: InputLine) -> bool:
    try:
        return parse_dependency(text) == line.dependency
    except ValueError:
        return False


def _halves(statement: str, line: InputLine, version: Version, minor: int, others: Collection[int]) -> tuple[str, str]:
    parts = _PARTS.fullmatch(statement.strip())
    assert parts
    name, bounds, marker = parts[1].strip(), parts[2].strip(), (parts[3] or "").strip()
    if all(other < minor for other in others):
        operators = "<", ">="
    else:
        operators = (">", "<=") if all(other > minor for other in others) else ("!=", "==")
    prefix = f"({marker}) and " if re.search(r"\bor\b", marker) else f"{marker} and " if marker else ""
    old, new = (f'{prefix}python_version {operator} "3.{minor}"' for operator in operators)
    specifier = line.dependency.specifier
    if re.fullmatch(r"(==|~=)[^,*]+", specifier) and (specifier[0] == "=" or len(version.release) > 1):
        operator = specifier[:2]
    else:
        is_lower = all(version < Version(bound) for bound in re.findall(r"[=<>~]+([^,*]*[^,*.])", specifier))
        operator = "<=" if is_lower else ">="
    space = " " * (parts[1] != name or parts[2].startswith(" "))
    allowed = version if operator == "==" else version.public
    return f"{name}{space}{bounds}; {old}", f"{name}{space}{operator}{space}{allowed}; {new}"
