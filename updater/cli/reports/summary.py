"""The end of a command that locks: write the plan, then say what it did."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from updater.cli import output
from updater.cli.reports import changes
from updater.locking.plan import LockPlan
from updater.model.errors import Refusal
from updater.model.finding import has_errors
from updater.model.wording import count
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.system.transaction import commit

_MOST_PLATFORMS_NAMED = 2


def write_and_report(
    config: Config, plan: LockPlan, specs: Sequence[LockSpec], options: argparse.Namespace, refusal: str = ""
) -> int:
    """Do `write_plan` and then `report_plan`."""
    write_plan(config, plan, options, refusal)
    return report_plan(plan, specs, options)


def write_plan(config: Config, plan: LockPlan, options: argparse.Namespace, refusal: str = "") -> None:
    """Write the plan's files, unless this is a dry run. If it has errors, raise a Refusal headed by `refusal`."""
    if has_errors(plan.findings):
        raise Refusal.from_findings(plan.findings, f"{refusal} Nothing was changed.".strip())
    if not options.dry_run:
        commit(config.root, plan.files)


def report_plan(plan: LockPlan, specs: Sequence[LockSpec], options: argparse.Namespace) -> int:
    """Print what a plan did, and return the exit code. `specs` are the locks to list even if they did not change."""
    target_ids = [target_id for spec in specs for target_id in spec.target_ids]
    text = output.paragraphs(
        changes.as_text(plan.changes, plan.held_back, target_ids),
        _files_table(plan, specs, dry_run=options.dry_run),
    )
    return output.report(
        plan.findings,
        options.format,
        text=text,
        markdown=changes.as_markdown(plan.changes, plan.held_back, target_ids),
        data={**changes.as_data(plan.changes, plan.held_back), "files": sorted(plan.files), "dry_run": options.dry_run},
        pull_request_body=True,
    )


def _files_table(plan: LockPlan, specs: Sequence[LockSpec], *, dry_run: bool) -> str:
    rows = []
    # Several Pythons may share a file.
    specs_by_path = {spec.path: spec for spec in specs}
    for path, spec in specs_by_path.items():
        pythons = ", ".join(map(str, spec.header.pythons))
        pins = count(len(plan.locks[spec].pins), "pin")
        rows.append((path, pythons, _platforms(spec), pins, _file_state(plan, path, dry_run)))
    for path in sorted(plan.files.keys() - specs_by_path.keys()):
        rows.append((path, "", "", "", _file_state(plan, path, dry_run)))
    return output.table(rows)


def _file_state(plan: LockPlan, path: str, dry_run: bool) -> str:
    if path not in plan.files:
        return "up to date"
    verb = "deleted" if plan.files[path] is None else "written"
    return f"would be {verb}" if dry_run else verb


def _platforms(spec: LockSpec) -> str:
    platforms = spec.header.platforms
    if len(platforms) > _MOST_PLATFORMS_NAMED:
        return count(len(platforms), "platform")
    return ", ".join(map(str, platforms))
