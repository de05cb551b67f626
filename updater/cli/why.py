"""`updater why`"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from packaging.utils import canonicalize_name

from updater.cli import arguments, output
from updater.commands.why import Chain, Reasons, Step, why
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.errors import Refusal
from updater.model.wording import summarize_targets
from updater.project.config.table import suggest_spelling


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=canonicalize_name, help="a pinned package")
    arguments.add_selection(parser)
    arguments.declare(parser, run, "updater why urllib3")


def run(options: argparse.Namespace) -> int:
    workspace = load_workspace(arguments.config_of(options))
    groups = why(workspace, select_locks(workspace.config, options.sets, options.pythons), options.name)
    if groups[0].version is None:
        pinned = {pin.name for lock in workspace.locks.values() for pin in lock.pins} - {options.name}
        raise Refusal(
            f"{options.name} is not pinned", fix=suggest_spelling(options.name, pinned) if pinned else "updater lock"
        )
    data = [
        {**asdict(group), "version": group.version and str(group.version), "targets": group.targets} for group in groups
    ]
    text = "\n\n".join(_draw(options.name, group) for group in groups)
    return output.report([], options.format, text=text, data={"package": options.name, "pins": data})


def _draw(name: str, group: Reasons) -> str:
    if group.version is None:
        return f"{name} is not needed for {summarize_targets(group.targets)}"
    lines = list(_tree(group.chains, 1)) or ["  no recorded chain leads to it: run updater check"]
    return "\n".join([f"{name} {group.version} for {summarize_targets(group.targets)}", *lines])


def _tree(chains: Sequence[Chain], depth: int) -> Iterator[str]:
    branches: dict[Step, list[Chain]] = {}
    for first, *rest in chains:
        branches.setdefault(first, []).extend([tuple(rest)] if rest else [])
    for step, below in branches.items():
        verb = "constrains it to" if step.constraint else "asks for" if depth == 1 else "requires"
        yield f"{'  ' * depth}{step.origin} {verb} {step.requirement}"
        yield from _tree(below, depth + 1)
