"""`updater cache info|clean`"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from rich.filesize import decimal

from updater.cli import arguments, output
from updater.commands.cache import CacheFolder, cache_folders, clean_cache
from updater.index.cache import cache_root
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the two sub-commands."""
    arguments.declare_group(parser, "updater cache info", "updater cache clean")
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    info = actions.add_parser("info", help="show where the cache is, and its size")
    arguments.declare(info, _run_info, "updater cache info")

    clean = actions.add_parser("clean", help="delete the cached pages, metadata and downloads")
    arguments.declare(clean, _run_clean, "updater cache clean")


def _run_info(options: argparse.Namespace) -> int:
    folders = cache_folders()
    lines = [f"{cache_root()} has {_total(folders)}."]
    if folders:
        rows = [(folder.path.name, count(folder.files, "file"), decimal(folder.size)) for folder in folders]
        lines.append(output.table(rows, "  "))
    return output.report([], options.format, text="\n".join(lines), data=_as_data(folders))


def _run_clean(options: argparse.Namespace) -> int:
    folders = clean_cache()
    text = f"Deleted {_total(folders)} from {cache_root()}."
    return output.report([], options.format, text=text, data=_as_data(folders))


def _total(folders: Sequence[CacheFolder]) -> str:
    files = sum(folder.files for folder in folders)
    size = sum(folder.size for folder in folders)
    return f"{count(files, 'file')} ({decimal(size)})"


def _as_data(folders: Sequence[CacheFolder]) -> dict[str, object]:
    return {
        "path": str(cache_root()),
        "folders": [{"name": folder.path.name, "files": folder.files, "bytes": folder.size} for folder in folders],
    }
