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
    from updater.archives.verify import UrlResult
    from updater.commands.archive import Outcome


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command and its arguments."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "example:\n  updater archive verify WORKSPACE"
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    add = command("add", "download an archive, try its mirrors, and write its http_archive")
    add.add_argument("name", metavar="NAME", type=_name, help="the repository's name in Bazel")
    add.add_argument("url", metavar="URL", type=_url, help="the archive's origin")
    add.add_argument("--sha256", metavar="HEX", type=_sha256, help="the checksum to expect")
    add.add_argument("--strip-prefix", metavar="FOLDER", help="(default: the one folder that contains everything)")
    add.add_argument("--sync", action="store_true", help="also upload it to the mirrors that do not have it")
    arguments.declare(add, _run_add, "updater archive add zlib https://zlib.example/zlib-1.3.1.tar.gz")

    verify = command("verify", "try every URL of the pinned archives, or of hand-written Starlark")
    verify.add_argument("files", metavar="FILE", nargs="*", help="a WORKSPACE, MODULE.bazel or .bzl file, or a folder")
    verify.add_argument("--offline", action="store_true", help="list the URLs, and try none")
    arguments.declare(verify, _run_verify, "updater archive verify", "updater archive verify WORKSPACE third_party")

    sync = command("sync", "upload verified archives to the mirrors that do not have them")
    arguments.declare(sync, _run_sync, "updater archive sync")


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


def _run_add(options: argparse.Namespace) -> int:
    from updater.commands.archive import add

    given = {"url": options.url, "sha256": options.sha256, "strip-prefix": options.strip_prefix}
    values = {key: value for key, value in given.items() if value is not None}
    with arguments.editing(options) as config:
        return _write(config.root, add(config, options.name, values, upload=options.sync), options.format)


def _run_sync(options: argparse.Namespace) -> int:
    from updater.commands.archive import sync

    with arguments.editing(options) as config:
        return _write(config.root, sync(config), options.format)


def _write(root: Path, outcome: Outcome, output_format: str) -> int:
    from updater.system.transaction import commit

    if has_errors(outcome.findings):
        raise Refusal.from_findings(outcome.findings, "No file in the workspace was changed.")
    written = commit(root, outcome.files)
    archive_rows = []
    archives = []
    for pinned in outcome.pinned:
        mirrors = count(len(pinned.urls) - 1, "verified mirror")
        archive_rows.append((pinned.archive.name, f"sha256:{pinned.record.sha256}", mirrors))
        archives.append({"name": pinned.archive.name, "sha256": pinned.record.sha256, "urls": pinned.urls})
    for file, urls in outcome.downloads.items():
        archives.append({"name": file.name, "sha256": file.sha256, "urls": urls})
    file_rows = [(path, "deleted" if outcome.files[path] is None else "written") for path in written]
    text = "\n\n".join(output.table(rows) for rows in (archive_rows, file_rows) if rows)
    if outcome.downloads:
        text += f"\n\n{count(len(outcome.downloads), 'file')} of the download lock verified on every mirror."
    return output.report(
        outcome.findings, output_format, text=text.lstrip(), data={"archives": archives, "files": written}
    )


def _run_verify(options: argparse.Namespace) -> int:
    from updater.archives.verify import only_the_network_failed, try_urls, verify_findings
    from updater.commands.archive import locked_downloads
    from updater.starlark.downloads import find_downloads

    unused_urls: set[str] = set()
    if options.files:
        root = Path.cwd()
        downloads = find_downloads(root, options.files)
    else:
        config = arguments.config_of(options)
        root = config.root
        downloads, unused_urls = locked_downloads(config)
    results = try_urls(root, downloads, offline=options.offline)
    findings = merge_findings(verify_findings(results, unused_urls))

    rows = [
        (result.state, result.download.location, result.download.name, result.url or result.detail)
        for result in results
    ]
    states = Counter(result.state for result in results)
    totals = ", ".join(f"{number} {state}" for state, number in states.items())
    summary = f"{count(len(downloads), 'archive')}: {totals}." if results else "No archive is declared there."
    exit_code = output.report(
        findings,
        options.format,
        text=f"{output.table(rows)}\n{summary}".lstrip(),
        markdown=f"{output.markdown_table(('State', 'Where', 'Archive', 'URL'), rows)}\n\n{summary}",
        data={"urls": [_result_json(result) for result in results]},
    )
    return EnvironmentFailure.exit_code if only_the_network_failed(findings) else exit_code


def _result_json(result: UrlResult) -> dict[str, object]:
    download = result.download
    return {
        "state": result.state,
        "path": download.path,
        "line": download.line,
        "name": download.name,
        "url": result.url or None,
    }
