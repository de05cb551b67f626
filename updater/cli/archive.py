"""`updater archive`"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from updater.cli import arguments, output
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import has_errors, merge_findings
from updater.model.wording import count
from updater.project.config.archives import REPOSITORY_NAME, parse_checksum, parse_url

if TYPE_CHECKING:
    from updater.commands.archive import Outcome


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "example:\n  updater archive verify WORKSPACE"
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    add = command("add", "download an archive, try its mirrors, and write its stanza")
    add.add_argument("name", metavar="NAME", type=_name, help="the repository's name in Bazel")
    add.add_argument("url", metavar="URL", type=_url, help="the archive's origin")
    add.add_argument("--sha256", metavar="HEX", type=_sha256, help="the checksum to expect")
    add.add_argument("--strip-prefix", metavar="FOLDER", help="(default: the one folder that holds everything)")
    add.add_argument("--sync", action="store_true", help="also upload it to the mirrors that lack it")
    arguments.declare(add, run_add, "updater archive add zlib https://zlib.example/zlib-1.3.1.tar.gz")

    verify = command("verify", "try every URL of the pinned archives, or of hand-written Starlark")
    verify.add_argument("files", metavar="FILE", nargs="*", help="a WORKSPACE, MODULE.bazel or .bzl file, or a folder")
    verify.add_argument("--offline", action="store_true", help="list the URLs, and try none")
    arguments.declare(verify, run_verify, "updater archive verify", "updater archive verify WORKSPACE third_party")

    sync = command("sync", "upload verified archives to the mirrors that lack them")
    arguments.declare(sync, run_sync, "updater archive sync")


def _name(text: str) -> str:
    if not REPOSITORY_NAME.fullmatch(text):
        raise argparse.ArgumentTypeError("a name starts with a letter, and has only letters, digits, . - and _")
    return text


def _url(text: str) -> str:
    try:
        return parse_url(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _sha256(text: str) -> str:
    try:
        algorithm, digest = parse_checksum(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if algorithm != "sha256":
        raise argparse.ArgumentTypeError(f"this is a {algorithm}")
    return digest


def run_add(options: argparse.Namespace) -> int:
    from updater.commands.archive import add

    given = {"url": options.url, "sha256": options.sha256, "strip-prefix": options.strip_prefix}
    values = {key: value for key, value in given.items() if value is not None}
    with arguments.editing(options) as config:
        return _conclude(config.root, add(config, options.name, values, fill_mirrors=options.sync), options.format)


def run_sync(options: argparse.Namespace) -> int:
    from updater.commands.archive import sync

    with arguments.editing(options) as config:
        return _conclude(config.root, sync(config), options.format)


def _conclude(root: Path, outcome: Outcome, form: str) -> int:
    from updater.system.transaction import commit

    if has_errors(outcome.findings):
        raise Refusal.from_findings(outcome.findings, "No file in the workspace was changed.")
    written = commit(root, outcome.files)
    pins = [
        (each.archive.name, f"sha256:{each.record.sha256}", count(len(each.urls) - 1, "verified mirror"))
        for each in outcome.pinned
    ]
    files = [(path, "deleted" if outcome.files[path] is None else "written") for path in written]
    archives = [{"name": each.archive.name, "sha256": each.record.sha256, "urls": each.urls} for each in outcome.pinned]
    text = "\n\n".join(filter(None, [output.table(pins), output.table(files)]))
    return output.report(outcome.findings, form, text=text, data={"archives": archives, "files": written})


def run_verify(options: argparse.Namespace) -> int:
    from updater.archives import verify as archive_verify

    if options.files:
        stanzas, left_out = archive_verify.written_stanzas(Path.cwd(), options.files), set[str]()
    else:
        stanzas, left_out = archive_verify.configured_stanzas(arguments.config_of(options))
    rows = archive_verify.try_urls(stanzas, offline=options.offline)
    findings = merge_findings(archive_verify.judge(rows, left_out))
    cells = [(row.state, row.stanza.place, row.stanza.name, row.url or row.detail) for row in rows]
    states = ", ".join(f"{number} {state}" for state, number in Counter(row.state for row in rows).items())
    tally = f"{count(len(stanzas), 'archive')}: {states}." if rows else "No archive is declared there."
    keys = "state", "path", "line", "name", "url"
    data = [(row.state, row.stanza.path, row.stanza.line, row.stanza.name, row.url or None) for row in rows]
    code = output.report(
        findings,
        options.format,
        text=f"{output.table(cells)}\n{tally}".lstrip(),
        markdown=f"{output.markdown_table(('State', 'Where', 'Archive', 'URL'), cells)}\n\n{tally}",
        data={"urls": [dict(zip(keys, each, strict=True)) for each in data]},
    )
    return EnvironmentFailure.exit_code if archive_verify.only_the_network_failed(findings) else code
