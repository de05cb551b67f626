"""The end of a command that locks: write the plan, then say what it did."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from updater.cli import changes, output
from updater.model.errors import Refusal
from updater.model.finding import has_errors
from updater.model.wording import count
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.resolver.plan import LockPlan
from updater.system.transaction import commit


def conclude(
    config: Config, plan: LockPlan, specs: Sequence[LockSpec], options: argparse.Namespace, refusal: str = ""
) -> int:
    """`specs` are the locks to list, and `refusal` leads the last line if the plan has errors."""
    if has_errors(plan.findings):
        raise Refusal.from_findings(plan.findings, f"{refusal} Nothing was changed.".strip())
    dry_run = getattr(options, "dry_run", False)
    if not dry_run:
        commit(config.root, plan.files)

    def state(path: str) -> str:
        if path not in plan.files:
            return "up to date"
        verb = "deleted" if plan.files[path] is None else "written"
        return f"would be {verb}" if dry_run else verb

    locks = [
        (spec.path, str(spec.python), _platforms(spec), count(len(plan.locks[spec].pins), "pin"), state(spec.path))
        for spec in specs
    ]
    others = [(path, "", "", "", state(path)) for path in sorted(plan.files.keys() - {spec.path for spec in specs})]
    labels = [label for spec in specs for label in spec.target_ids]
    files = output.table([*locks, *others])
    return output.report(
        plan.findings,
        options.format,
        text="\n\n".join(filter(None, [changes.as_text(plan.changes, plan.held, labels), files])),
        markdown=changes.as_markdown(plan.changes, plan.held, labels),
        data={**changes.as_data(plan.changes, plan.held), "files": sorted(plan.files), "dry_run": dry_run},
    )


def _platforms(spec: LockSpec) -> str:
    platforms = spec.header.platforms
    return ", ".join(map(str, platforms)) if len(platforms) < 3 else count(len(platforms), "platform")
