"""Writing Starlark in buildifier's layout."""

from __future__ import annotations

import keyword
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# buildifier puts these arguments first, and the rest in alphabetical order.
_LEADING_ARGUMENTS = ("name", "module_name", "size", "timeout")


@dataclass(frozen=True)
class Expression:
    """Starlark source, such as a variable's name. A plain string is always written as a string literal."""

    text: str


class Load(NamedTuple):
    """A symbol that a file loads."""

    label: str
    symbol: str
    alias: str = ""


class Extension(NamedTuple):
    """A module's use of a module extension."""

    label: str
    name: str
    variable: str
    dev_dependency: bool

    def declaration(self) -> str:
        """Return the statement that binds the variable."""
        statement = call("use_extension", self.label, self.name, dev_dependency=self.dev_dependency or None)
        return f"{self.variable} = {statement}"

    def tag(self, name: str, /, **attributes: object) -> str:
        """Return a tag, such as `pip.parse(...)`."""
        return call(f"{self.variable}.{name}", **attributes)

    def use_repo(self, /, *names: str, **renamed: str) -> str:
        """Return the statement that makes some of its repositories visible."""
        return call("use_repo", Expression(self.variable), *names, **renamed)


def literal(value: object) -> str:
    """Return the Starlark for a string, number, boolean, list or dictionary. Dictionaries are sorted by key."""
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, str):
        return '"' + re.sub(r'[\\"\x00-\x1f\x7f]', _escape, value) + '"'
    if isinstance(value, Mapping):
        entries = [f"{literal(key)}: {literal(value[key])}" for key in sorted(value)]
        return _one_per_line("{", entries, "}")
    if isinstance(value, list | tuple):
        items = [literal(item) for item in value]
        return f"[{items[0]}]" if len(items) == 1 else _one_per_line("[", items, "]")
    return repr(value)


def call(function: str, /, *positional: object, **keywords: object) -> str:
    """Return a call of a function, rule or tag. A keyword whose value is None is left out."""
    names = sorted((name for name, value in keywords.items() if value is not None), key=_argument_order)
    arguments = [literal(value) for value in positional]
    arguments += [f"{name} = {literal(keywords[name])}" for name in names if _is_identifier(name)]
    # A repository's name is a keyword of use_repo, and may have a dash.
    others = {name: keywords[name] for name in names if not _is_identifier(name)}
    if others:
        arguments.append(f"**{literal(others)}")
    is_short = bool(positional) or len(arguments) < 2
    if is_short and not any("\n" in argument for argument in arguments):
        return f"{function}({', '.join(arguments)})"
    return function + _one_per_line("(", arguments, ")")


def load_statements(loads: Iterable[Load]) -> str:
    """Return one `load` for each label, those of other repositories first."""
    by_label: dict[str, set[Load]] = {}
    for load in loads:
        by_label.setdefault(load.label, set()).add(load)
    statements = []
    for label in sorted(by_label, key=_label_order):
        symbols = sorted(load.symbol for load in by_label[label] if not load.alias)
        aliases = {load.alias: load.symbol for load in by_label[label] if load.alias}
        statements.append(call("load", label, *symbols, **aliases))
    return "\n".join(statements)


def bazel_dep(module: str, version: str = "", *, dev_dependency: bool = False) -> str:
    """Return the statement that depends on a module. One that is overridden needs no version."""
    arguments = {"name": module, "version": version, "dev_dependency": dev_dependency}
    return f"bazel_dep({', '.join(f'{name} = {literal(value)}' for name, value in arguments.items() if value)})"


def use_repo_rule(variable: str, label: str, rule: str) -> str:
    """Return the statement that makes a repository rule callable in MODULE.bazel."""
    return f"{variable} = {call('use_repo_rule', label, rule)}"


def function(name: str, docstring: str, statements: Iterable[str]) -> str:
    """Return the definition of a function with no parameters."""
    body = "\n\n".join(statements)
    separator = "\n\n" if body.startswith("#") else "\n"
    definition = f"def {name}():\n" + indent(f'"""{docstring}"""{separator}{body}').rstrip()
    if re.search(r"(?m)^native\.", body):
        return f"# buildifier: disable=unnamed-macro\n{definition}"
    return definition


def indent(text: str) -> str:
    """Indent every line that is not empty by one level."""
    return re.sub(r"(?m)^(?=.)", "    ", text)


def comment(text: str) -> str:
    """Return a comment, wrapped at 100 columns."""
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def lines(*statements: str) -> str:
    """Join statements with no blank line between them. Empty ones are left out."""
    return "\n".join(statement for statement in statements if statement)


def document(*sections: str) -> str:
    """Join sections into a file, with a blank line between them. Empty ones are left out."""
    return "\n\n".join(section.strip("\n") for section in sections if section) + "\n"


def _escape(character: re.Match[str]) -> str:
    return _ESCAPES.get(character[0], f"\\{ord(character[0]):03o}")


def _is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name != "load"


def _argument_order(name: str) -> tuple[int, str]:
    if name in _LEADING_ARGUMENTS:
        return _LEADING_ARGUMENTS.index(name), name
    return len(_LEADING_ARGUMENTS), name


def _label_order(label: str) -> tuple[bool, list[str]]:
    return not label.startswith("@"), label.split(":")


def _one_per_line(opening: str, items: list[str], closing: str) -> str:
    if not items:
        return opening + closing
    return "\n".join([opening, *(f"{indent(item)}," for item in items), closing])
