"""Poetry's constraints on versions, in the form of PEP 440."""

from __future__ import annotations

from packaging.version import Version


def poetry_specifier(constraint: str) -> str:
    """Return the PEP 440 form of one of Poetry's constraints. `||` has none, so it allows any version."""
    if "|" in constraint:
        return ""
    specifiers = []
    for part in constraint.replace(", ", ",").replace("= ", "=").replace("> ", ">").replace("< ", "<").split():
        specifiers += [_poetry_clause(clause) for clause in part.split(",") if clause not in ("", "*")]
    return ",".join(specifiers)


def _poetry_clause(clause: str) -> str:
    if clause[0].isdigit():
        return f"=={clause}"
    if clause[0] not in "^~" or clause.startswith("~="):
        return clause
    release = Version(clause[1:]).release
    if clause[0] == "^":
        kept = next((position for position, number in enumerate(release) if number), len(release) - 1)
    else:
        kept = min(1, len(release) - 1)
    upper = [*release[:kept], release[kept] + 1]
    return f">={clause[1:]},<{'.'.join(map(str, upper))}"
