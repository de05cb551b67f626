"""`updater audit`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.commands.audit.advisories import audit
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser)
    arguments.declare(parser, run, "updater audit")


def run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    result = audit(load_workspace(config), select_locks(config, options.sets, options.pythons))
    ignored = sum(bool(advisory["ignored"]) for advisory in result.advisories)
    text = (
        f"Asked OSV about {count(result.asked, 'pin')}: {len(result.advisories) - ignored} to mend, {ignored} ignored."
    )
    return output.report(result.findings, options.format, text=text, data={"advisories": result.advisories})
