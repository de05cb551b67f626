"""`updater python add|remove|list`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.cli.summary import conclude
from updater.commands.python import plan_add, plan_remove
from updater.lockfile.diff import builds_from_source
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.lock import Lock
from updater.model.target import Target, TargetId
from updater.model.wording import count
from updater.project.config.sets import LockSpec

_EXAMPLES = "updater python add 3.14", "updater python remove 3.10", "updater python list"


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.declare_group(parser, *_EXAMPLES)
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add = actions.add_parser(
        "add", help="lock a new Python from its nearest sibling's pins, or list all that blocks it"
    )
    remove = actions.add_parser("remove", help="drop a Python, its locks and its Bazel stanzas")
    for each in add, remove:
        each.add_argument("python", metavar="V", type=arguments.python_version, help="such as 3.14, 3.14t or 3.14.2")
        each.add_argument(
            "--set",
            dest="sets",
            metavar="NAME",
            action="append",
            default=[],
            help="only this set (default: the top-level list, and so the sets that inherit it)",
        )
        each.add_argument("--dry-run", action="store_true", help="report, and write nothing")
    add.add_argument("--fix", action="store_true", help="split the input lines that block it, and raise rules-python")
    arguments.declare(add, _add, "updater python add 3.14 --dry-run", "updater python add 3.14 --fix")
    arguments.declare(remove, _remove, _EXAMPLES[1])
    listing = actions.add_parser("list", help="show each lock, and what each target installs from")
    arguments.add_selection(listing)
    arguments.declare(listing, _list, _EXAMPLES[2])


def _add(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        edited, plan = plan_add(config, options.python, options.sets, fix=options.fix)
        specs = select_locks(edited, options.sets, [options.python])
        return conclude(edited, plan, specs, options, f"Python {options.python} cannot be added.")


def _remove(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        edited, plan = plan_remove(config, options.python, options.sets)
        return conclude(edited, plan, [], options, f"Python {options.python} cannot be removed.")


def _list(options: argparse.Namespace) -> int:
    workspace = load_workspace(arguments.config_of(options))
    specs = select_locks(workspace.config, options.sets, options.pythons)
    rows, locks, grids = [], [], []
    installs: dict[TargetId, dict[str, str]] = {}
    for spec in specs:
        lock = workspace.locks.get(spec)
        for target, label in zip(spec.targets, spec.target_ids, strict=True):
            installs[label] = _installs(lock, target)
        built = sorted(
            {name for label in spec.target_ids for name, kind in installs[label].items() if kind == "source"}
        )
        pins = count(len(lock.pins), "pin") if lock else "not locked"
        rows.append((str(spec.python), spec.path, pins, f"from source: {', '.join(built)}" if built else ""))
        facts = {"set": spec.set_name, "python": str(spec.python), "path": spec.path, "targets": spec.target_ids}
        locks.append({**facts, "pins": len(lock.pins) if lock else None, "source_builds": built})
    for name in dict.fromkeys(spec.set_name for spec in specs):
        grids.append(_grid(name, [spec for spec in specs if spec.set_name == name], installs))
    text = "\n\n".join(filter(None, [output.table(rows), *grids]))
    return output.report([], options.format, text=text, data={"locks": locks, "targets": installs})


def _installs(lock: Lock | None, target: Target) -> dict[str, str]:
    pins = lock.pins_for(target) if lock else {}
    return {
        name: "source" if builds_from_source(pin, target) else "wheel" if pin.sealed else "unverified"
        for name, pin in pins.items()
    }


def _grid(set_name: str, specs: list[LockSpec], installs: dict[TargetId, dict[str, str]]) -> str:
    """One table for each platform, so that none is wider than a terminal."""
    by_platform: dict[str, dict[str, dict[str, str]]] = {}
    for spec in specs:
        for target, label in zip(spec.targets, spec.target_ids, strict=True):
            by_platform.setdefault(target.platform.name, {})[str(target.python)] = installs[label]
    names = sorted({name for spec in specs for label in spec.target_ids for name in installs[label]})
    shared: dict[str, list[str]] = {}
    for platform, columns in by_platform.items():
        rows = [("", *columns), *((name, *(kinds.get(name, "-") for kinds in columns.values())) for name in names)]
        shared.setdefault(output.table(rows, "  "), []).append(platform)
    tables = [
        f"{set_name} set on {', '.join(platforms)} (- is not needed)\n{table}" for table, platforms in shared.items()
    ]
    return "\n\n".join(tables) if names else ""
