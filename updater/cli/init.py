"""`updater init`"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from updater.cli import arguments, output
from updater.commands.init.options import InitOptions
from updater.commands.init.plan import InitPlan, plan_init
from updater.model.codes import Code
from updater.model.target import PLATFORMS
from updater.system.paths import workspace_path
from updater.system.transaction import commit, lock_folder


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("--input", metavar="FILE", action="append", default=[], help="a requirements file; may be repeated")
    add("--output", metavar="PATH", help="where the locks are, with {python} for 3_12")
    add("--python", metavar="V", type=arguments.python_version, action="append", default=[], help="may be repeated")
    add(
        "--platform",
        metavar="NAME",
        type=arguments.platform_name,
        choices=PLATFORMS,
        action="append",
        default=[],
        help="may be repeated",
    )
    add("--apply", action="store_true", help="also edit the Bazel files and lock, all together or not at all")
    add("--prune", action="store_true", help="go on although the existing locks have pins that no input needs")
    add("--offline", action="store_true", help="do not ask the index, and do not try the first lock")
    add("--dry-run", action="store_true", help="print the configuration, and write nothing")
    example = "updater init --input build/requirements.in --output 'build/lock_{python}.txt'"
    arguments.declare(parser, _run, "updater init --apply", example)


def _run(options: argparse.Namespace) -> int:
    file = Path(options.config or "pyproject.toml").absolute()
    root = file.parent.resolve()
    init_options = InitOptions(
        inputs=[workspace_path(root, path) for path in options.input],
        output=options.output and workspace_path(root, options.output),
        pythons=options.python,
        platforms=options.platform,
        offline=options.offline,
        prune=options.prune,
        apply=options.apply,
    )
    with lock_folder(root):
        plan = plan_init(root, file.name, init_options)
        if plan.files and not options.dry_run:
            commit(root, plan.files)

    facts = sorted(plan.evidence.facts, key=lambda fact: (fact.origin.path, fact.origin.line or 0))
    text = output.paragraphs(
        _section("Read", [f"{fact.origin}: {fact.text}" for fact in facts]),
        _section("Guessed", plan.evidence.guesses),
        plan.table.rstrip(),
        _next_steps(plan, dry_run=options.dry_run) if plan.files else _why_nothing_was_written(plan),
    )
    data = {
        "facts": [{"path": fact.origin.path, "line": fact.origin.line, "text": fact.text} for fact in facts],
        "guesses": plan.evidence.guesses,
        "configuration": plan.table,
        "files": sorted(plan.files),
        "next": plan.lock_command,
        "bazel_patch": plan.takeover.patch,
        "afterwards": plan.takeover.commands,
        "dry_run": options.dry_run,
    }
    return output.report(plan.findings, options.format, text=text, data=data)


def _section(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines]) if lines else ""


def _next_steps(plan: InitPlan, *, dry_run: bool) -> str:
    verb = "Would write" if dry_run else "Wrote"
    patch = plan.takeover.patch.removesuffix("\n")
    afterwards = "\n".join(f"Afterwards: {command}" for command in plan.takeover.commands)
    if plan.is_applied:
        written = _section(verb, sorted(path for path, content in plan.files.items() if content is not None))
        return output.paragraphs(patch and f"The edits to your Bazel files\n\n{patch}", written, afterwards)
    lines = [
        f"{verb} {', '.join(plan.files)}. Next: {output.with_config_option(shlex.join(plan.lock_command))}",
        afterwards,
    ]
    if patch:
        when = "Before that," if plan.is_patch_first else "Then"
        lines.append(f"{when} edit your Bazel files, by hand or with git apply:\n\n{patch}")
    return "\n".join(filter(None, lines))


def _why_nothing_was_written(plan: InitPlan) -> str:
    if all(finding.code == Code.DROPPED_PIN for finding in plan.findings if finding.severity == "error"):
        return "Nothing was written, because pins would be lost. If they are no longer needed, --prune goes on."
    return (
        "Nothing was written, because the first lock would fail. Correct the errors and run init again,\n"
        "or copy this configuration and correct them in it."
    )
