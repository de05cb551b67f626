"""`updater why`"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from packaging.utils import canonicalize_name

from updater.cli import arguments, output
from updater.commands.why import Chain, Explanation, Step, why
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.wording import summarize_targets

_Tree = dict[Step, "_Tree"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("name", metavar="NAME", type=canonicalize_name, help="a pinned package")
    arguments.add_selection(parser)
    arguments.declare(parser, _run, "updater why urllib3")


def _run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    explanations = why(load_workspace(config), select_locks(config, options.sets, options.pythons), options.name)
    text = output.paragraphs(*(_as_text(options.name, explanation) for explanation in explanations))
    data = {"package": options.name, "pins": [_as_dict(explanation) for explanation in explanations]}
    return output.report([], options.format, text=text, data=data)


def _as_dict(explanation: Explanation) -> dict[str, object]:
    return {
        "version": str(explanation.version) if explanation.version else None,
        "chains": [[asdict(step) for step in chain] for chain in explanation.chains],
        "targets": explanation.targets,
        "removed_by": explanation.removed_by,
        "member": explanation.member,
        "source": explanation.source,
    }


def _as_text(name: str, explanation: Explanation) -> str:
    targets = summarize_targets(explanation.targets)
    if explanation.removed_by:
        heading = f"{name} is left out for {targets} by {explanation.removed_by}"
        return "\n".join([heading, *_tree_lines(explanation.chains)])
    if explanation.member:
        heading = f"{name} is the member in {explanation.member}, for {targets}"
        return "\n".join([heading, *_tree_lines(explanation.chains)])
    if explanation.version is None:
        return f"{name} is not needed for {targets}"
    lines = list(_tree_lines(explanation.chains)) or ["  no recorded chain leads to it: run updater check"]
    source = f" ({explanation.source})" if explanation.source else ""
    return "\n".join([f"{name} {explanation.version}{source} for {targets}", *lines])


def _tree_lines(chains: Sequence[Chain]) -> Iterator[str]:
    """Draw the chains with their common starts merged. A chain can be longer than Python's recursion limit."""
    tree: _Tree = {}
    for chain in chains:
        branch = tree
        for step in chain:
            branch = branch.setdefault(step, {})

    pending = [(1, step, branch) for step, branch in reversed(tree.items())]
    while pending:
        depth, step, branch = pending.pop()
        yield "  " * depth + _describe(step, is_input=depth == 1)
        pending += [(depth + 1, child, below) for child, below in reversed(branch.items())]


def _describe(step: Step, *, is_input: bool) -> str:
    if step.constraint:
        return f"{step.origin} constrains it to {step.requirement}"
    if step.overridden and is_input:
        return f"{step.origin} overrides an input's {step.overridden} with {step.requirement}"
    if step.overridden:
        return f"{step.origin} requires {step.overridden}, overridden by {step.requirement}"
    verb = "asks for" if is_input else "requires"
    return f"{step.origin} {verb} {step.requirement}"
