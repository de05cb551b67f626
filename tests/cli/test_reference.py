"""docs/commands.md is generated from the parser, from its `updater` heading on. To update it:

bash tests/run.sh -n 0 tests/cli/test_reference.py --inline-snapshot=fix
"""

import argparse

from inline_snapshot import external_file

from tests.support.project import REPOSITORY
from updater.cli.arguments import parsers_below
from updater.cli.main import full_parser
from updater.cli.output import escape_markdown

PAGE = REPOSITORY / "docs/commands.md"
# The top of the page explains these once.
SHARED_OPTIONS = {"help", "verbose", "config", "format"}


def sub_commands(parser):
    """Return the summary of each, by its full name."""
    return {
        f"{parser.prog} {choice.dest}": choice.help
        for action in parser._actions
        if isinstance(action, argparse._SubParsersAction)
        for choice in action._choices_actions
    }


def spelling(action):
    value = action.metavar or action.dest.upper()
    if action.choices and not action.metavar:
        value = "\\|".join(action.choices)
    value = {0: "", "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def table(heading, rows):
    return "\n".join(
        [f"| {heading} | |", "|---|---|", *(f"| {name} | {escape_markdown(text)} |" for name, text in rows)]
    )


def section(parser, summary):
    parts = [f"## {parser.prog}", f"{summary[0].upper()}{summary[1:].rstrip('.')}."]
    commands = sub_commands(parser)
    if commands:
        rows = [(f"[`{name.split()[-1]}`](#{name.replace(' ', '-')})", text) for name, text in commands.items()]
        return "\n\n".join([*parts, table("Command", rows)])

    arguments = [action for action in parser._actions if action.dest not in SHARED_OPTIONS]
    arguments = [action for action in arguments if action.help != argparse.SUPPRESS]
    if arguments:
        assert all(action.help for action in arguments), f"an argument of {parser.prog} has no help"
        parts.append(table("Argument", [(f"`{spelling(action)}`", action.help % vars(action)) for action in arguments]))
    if not parser.get_default("format"):
        parts.append("It has no `--format`.")
    examples = [line.strip() for line in parser.epilog.splitlines()[1:]]
    return "\n\n".join([*parts, "\n".join(["```console", *examples, "```"])])


def test_the_page_has_every_command_and_flag():
    root = full_parser()
    summaries = {root.prog: root.description}
    sections = []
    for parser in parsers_below(root):
        summaries |= sub_commands(parser)
        sections.append(section(parser, summaries[parser.prog]))
    introduction = PAGE.read_text(encoding="utf-8").partition("## updater\n")[0]
    assert introduction + "\n\n".join(sections) + "\n" == external_file(PAGE, format=".txt")
