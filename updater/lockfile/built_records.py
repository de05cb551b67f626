"""The records of a pin whose wheel `updater build` made."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from packaging.version import Version

from updater.model.builds import BuildTool, BuiltFrom
from updater.model.lock import Pin
from updater.model.release import File, Source

BUILD_RECORDS = r"""
      built-from \s+ \S+ \s+ sha256:[0-9a-f]{64} \s+ settings:[0-9a-f]{8}
    | source-(index|url|folder) \s .+
    | built-with \s+ [a-z0-9-]+==[0-9]{1,18}(\.[0-9]{1,18})*[\w.!+]* (\s+ pinned:[0-9a-f]{12})?
    | was-built
"""
"""A verbose pattern for them."""


def render_build(pin: Pin) -> list[str]:
    """Return the records, if the pin has any."""
    built = pin.built_from
    if built is None:
        return ["was-built"] if pin.was_built else []
    records = [f"built-from {built.archive.name} sha256:{built.archive.sha256} settings:{built.settings}"]
    places = {"index": built.source.index, "url": built.source.url, "folder": built.source.folder}
    records += [f"source-{kind} {place}" for kind, place in places.items() if place]
    for tool in built.tools:
        records.append(f"built-with {tool.name}=={tool.version}" + (f" pinned:{tool.pinned}" if tool.pinned else ""))
    return records


def parse_build(values_of: Callable[[str], Sequence[str]]) -> BuiltFrom:
    """Read the records, given the values of each key. Raises ValueError for a version that is not valid."""
    filename, sha256, settings = values_of("built-from")[0].split()
    index, url, folder, git = (
        "".join(values_of(key)[:1]) for key in ("source-index", "source-url", "source-folder", "git")
    )
    return BuiltFrom(
        archive=File(filename, sha256.removeprefix("sha256:")),
        source=Source(index=index, url=url, folder=folder, git=git),
        tools=tuple(map(_parse_tool, values_of("built-with"))),
        settings=settings.removeprefix("settings:"),
    )


def _parse_tool(text: str) -> BuildTool:
    release, _, pinned = text.partition("pinned:")
    name, _, version = release.strip().partition("==")
    return BuildTool(name, Version(version), pinned)
