"""`updater audit`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.commands.audit.advisories import audit
from updater.commands.audit.vulnerability import Vulnerability
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    arguments.add_selection(parser)
    arguments.declare(parser, _run, "updater audit")


def _run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    result = audit(load_workspace(config), select_locks(config, options.sets, options.pythons))
    ignored = sum(vulnerability.ignored for vulnerability in result.vulnerabilities)
    remaining = len(result.vulnerabilities) - ignored
    noun = "vulnerability" if remaining == 1 else "vulnerabilities"
    return output.report(
        result.findings,
        options.format,
        text=f"Asked OSV about {count(result.pins_queried, 'pin')}: {remaining} {noun}, {ignored} ignored.",
        data={"advisories": [_as_dict(vulnerability) for vulnerability in result.vulnerabilities]},
    )


def _as_dict(vulnerability: Vulnerability) -> dict[str, object]:
    return {
        "id": vulnerability.id,
        "aliases": vulnerability.aliases,
        "package": vulnerability.package,
        "version": str(vulnerability.version),
        "fixed": str(vulnerability.fixed_in) if vulnerability.fixed_in else None,
        "ignored": vulnerability.ignored,
        "targets": [use.target_id for use in vulnerability.uses],
        "severity": vulnerability.severity or None,
        "malware": vulnerability.is_malware,
    }
