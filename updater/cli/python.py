"""`updater python add|remove|list`"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from updater.cli import arguments, output
from updater.cli.reports.summary import write_and_report
from updater.commands.python.add import plan_add
from updater.commands.python.listing import LockSummary, summarize_locks
from updater.commands.python.remove import plan_remove
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the three sub-commands."""
    arguments.declare_group(parser, "updater python add 3.14", "updater python remove 3.10", "updater python list")
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    add = actions.add_parser("add", help="lock a new Python from the nearest one's pins, or list all that blocks it")
    _add_edit_options(add)
    add.add_argument("--fix", action="store_true", help="split the input lines that block it, and raise rules-python")
    arguments.declare(add, _run_add, "updater python add 3.14 --dry-run", "updater python add 3.14 --fix")

    remove = actions.add_parser("remove", help="drop a Python, its locks and its Bazel stanzas")
    _add_edit_options(remove)
    arguments.declare(remove, _run_remove, "updater python remove 3.10")

    listing = actions.add_parser("list", help="show each lock, and what each target installs from")
    arguments.add_selection(listing)
    arguments.declare(listing, _run_list, "updater python list")


def _add_edit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("python", metavar="V", type=arguments.python_version, help="such as 3.14, 3.14t or 3.14.2")
    parser.add_argument(
        "--set",
        dest="sets",
        metavar="NAME",
        action="append",
        default=[],
        help="only this set (default: the top-level list, and so the sets that inherit it)",
    )
    parser.add_argument("--dry-run", action="store_true", help="report, and write nothing")


def _run_add(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        edited, plan = plan_add(config, options.python, options.sets, fix=options.fix)
        specs = select_locks(edited, options.sets, [options.python])
        return write_and_report(edited, plan, specs, options, f"Python {options.python} cannot be added.")


def _run_remove(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        edited, plan = plan_remove(config, options.python, options.sets)
        return write_and_report(edited, plan, [], options, f"Python {options.python} cannot be removed.")


def _run_list(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    summaries = summarize_locks(load_workspace(config), select_locks(config, options.sets, options.pythons))

    tables = [output.table(map(_lock_row, summaries))]
    for set_name in dict.fromkeys(summary.spec.set_name for summary in summaries):
        tables += _package_tables(set_name, [summary for summary in summaries if summary.spec.set_name == set_name])
    data = {
        "locks": [_lock_as_dict(summary) for summary in summaries],
        "targets": {target_id: kinds for summary in summaries for target_id, kinds in summary.installs.items()},
    }
    return output.report([], options.format, text=output.paragraphs(*tables), data=data)


def _lock_row(summary: LockSummary) -> tuple[str, str, str, str]:
    pins = "not locked" if summary.pin_count is None else count(summary.pin_count, "pin")
    source_builds = f"from source: {', '.join(summary.source_builds)}" if summary.source_builds else ""
    return str(summary.spec.python), summary.spec.path, pins, source_builds


def _lock_as_dict(summary: LockSummary) -> dict[str, object]:
    return {
        "set": summary.spec.set_name,
        "python": str(summary.spec.python),
        "path": summary.spec.path,
        "targets": summary.spec.target_ids,
        "pins": summary.pin_count,
        "source_builds": summary.source_builds,
    }


def _package_tables(set_name: str, summaries: Sequence[LockSummary]) -> list[str]:
    """One table for each platform, so that none is wider than a terminal. Equal tables are printed once."""
    columns_by_platform: dict[str, dict[str, dict[str, str]]] = {}
    packages: set[str] = set()
    for summary in summaries:
        for target_id, kinds in summary.installs.items():
            columns_by_platform.setdefault(target_id.platform, {})[str(target_id.python)] = kinds
            packages.update(kinds)
    if not packages:
        return []

    platforms_by_table: dict[str, list[str]] = {}
    for platform, columns in columns_by_platform.items():
        rows = [["", *columns]]
        for package in sorted(packages):
            rows.append([package, *(kinds.get(package, "-") for kinds in columns.values())])
        platforms_by_table.setdefault(output.table(rows, "  "), []).append(platform)
    return [
        f"{set_name} set on {', '.join(platforms)} (- is not needed)\n{table}"
        for table, platforms in platforms_by_table.items()
    ]
