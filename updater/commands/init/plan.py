"""`updater init`: a configuration for a new project, or one that adopts what is there."""

from __future__ import annotations

import contextlib
import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.commands.init.existing_locks import Family, find_families
from updater.commands.init.platform_support import survey
from updater.index.client import IndexClient
from updater.lockfile.workspace import load_workspace
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.target import DEFAULT_SET, Platform, Python
from updater.project.config.edit import text_changes
from updater.project.config.indexes import public_index
from updater.project.config.loader import DEFAULT_INPUT, DEFAULT_OUTPUT, Config, parse_config
from updater.project.config.table import parse_toml
from updater.system.interpreters import current_python
from updater.system.secrets import has_literal_credentials, without_credentials
from updater.system.text import read_text

Settings = dict[str, str | list[str]]

_STARTER = "# What the project itself imports, one requirement on a line. Then run: updater lock\n"
_OTHER_PLATFORMS = "linux-aarch64", "macos-arm64", "macos-x86_64", "windows-x86_64"
_DEFAULTS: Settings = {
    "platforms": ["linux-x86_64"],
    "input": DEFAULT_INPUT,
    "free-threaded-suffix": "_ft",
    "constraints": [],
}
_BAZEL_FILES = "MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE"


@dataclass(frozen=True)
class InitOptions:
    """What the user says outright."""

    inputs: Sequence[str] = ()
    output: str | None = None
    pythons: Sequence[Python] = ()
    platforms: Sequence[str] = ()
    offline: bool = False


@dataclass
class Start:
    table: str = ""
    """The text that is added to the configuration file."""
    files: dict[str, bytes | None] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def plan_init(root: Path, name: str, choices: InitOptions) -> Start:
    existing = read_text(root, name) or ""
    if "updater" in parse_toml(existing, name).table("tool"):
        raise UsageError("this already has a [tool.updater] table", path=name, fix="updater lock")
    start = Start()
    starlark = {path: text for path in _BAZEL_FILES if (text := read_text(root, path)) is not None}
    families = find_families(root, choices.inputs, choices.output)
    sets: dict[str, Settings] = {}
    for family in families:
        label = _set_name(family, families[0], sets)
        sets[label] = _settings(root, family, choices, "".join(starlark.values()), start)
    bazel = _bazel(starlark, start)
    joint = "\n" * (2 - len(existing) + len(existing.rstrip("\n"))) if existing else ""
    drafts = {} if families[0].inputs else {DEFAULT_INPUT: _STARTER}

    def configuration() -> Config:
        start.table = _render(sets, bazel)
        return parse_config(existing + joint + start.table, root, name)

    config = configuration()
    if choices.offline:
        start.findings.append(
            Finding(
                code=Code.SKIPPED, summary="platforms, floors and source builds were not looked up", severity="note"
            )
        )
    elif families[0].inputs:
        _ask_index(config, dict(zip(sets, families, strict=True)), sets, choices, start)
    start.files |= text_changes(root, {name: configuration().text, **drafts})
    return start


def _set_name(family: Family, main: Family, taken: dict[str, Settings]) -> str:
    if family is main:
        return DEFAULT_SET
    own, shared = (re.findall("[a-z0-9]+", posixpath.basename(each.output).lower()) for each in (family, main))
    words = [word for word in own if word not in shared and word != "python"]
    stem = "_".join(words) or ("freethreaded" if any(each.free_threaded for each in family.pythons) else "other")
    stem = f"py3_{family.pythons[0].minor}" if stem[0].isdigit() and family.pythons else stem
    return next(
        each for each in (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 3))) if each not in taken
    )


def _settings(root: Path, family: Family, choices: InitOptions, starlark: str, start: Start) -> Settings:
    named = re.findall(r"""python_versions?\s*=\s*(\[[^\]]*\]|["'][^"']*["'])""", starlark)
    in_bazel = [
        Python.parse(each) for each in re.findall(r"\b3\.(?:[7-9]|[1-9][0-9])\b(?:\.[0-9]{1,2}\b)?", " ".join(named))
    ]
    running = Python(current_python().minor)
    one_lock = bool(family.output) and "{python}" not in family.output
    options = [
        (choices.pythons, ""),
        (family.pythons, "the locks"),
        (in_bazel[:1] if one_lock else in_bazel, "the Bazel files"),
    ]
    pythons, where = next((each for each in options if each[0]), ([running], "the interpreter that runs updater"))
    pythons = sorted({each.sort_key: each for each in pythons}.values(), key=lambda each: each.sort_key)
    inputs = sorted(family.inputs) or [DEFAULT_INPUT]
    stem = inputs[0].rpartition(".")[0]
    output = family.output or (DEFAULT_OUTPUT if inputs[0].endswith(".toml") else f"{stem}_lock_{{python}}.txt")
    if where:
        start.guesses.append(f"Python {', '.join(map(str, pythons))}, from {where}")
    if family.inputs and not (choices.inputs and choices.output):
        start.guesses.append(f"{output} is locked from {', '.join(inputs)}")
    settings: Settings = {
        "python": [str(each) for each in pythons],
        "platforms": list(choices.platforms) or [family.platform or "linux-x86_64"],
        "input": inputs[0] if len(inputs) == 1 else inputs,
        "constraints": sorted(family.constraints),
        "output": output,
        "free-threaded-suffix": family.suffix,
    }
    texts = "\n".join(read_text(root, path) or "" for path in (*family.inputs, *family.paths))
    found = re.search(r"(?m)^\s*(?:-i|--index-url)[ =]\s*(https?://\S+)", texts)
    if found and found[1].rstrip("/") != public_index():
        settings["index"] = without_credentials(found[1]) if has_literal_credentials(found[1]) else found[1]
        start.guesses.append(f"the index is {settings['index']}, from --index-url")
    return settings


def _bazel(starlark: dict[str, str], start: Start) -> Settings | None:
    """The file that names rules_python decides, since a project on its way to bzlmod has both."""
    if not starlark:
        return None
    texts = {path: re.sub(r"(?m)^\s*#.*", "", text) for path, text in starlark.items()}
    path = next((path for path, text in texts.items() if "rules_python" in text), next(iter(texts)))
    settings: Settings = {"mode": "bzlmod" if path == "MODULE.bazel" else "workspace"}
    calls = [
        call for call in re.findall(r"bazel_dep\(([^)]*)\)", texts[path]) if re.search("[\"']rules_python[\"']", call)
    ]
    pattern = (
        r"""version\s*=\s*["']([0-9][\w.-]*)"""
        if calls
        else r"rules_python(?:-|/releases/download/|/archive/(?:refs/tags/)?)([0-9]+\.[0-9]+\.[0-9]+)"
    )
    if found := re.search(pattern, calls[0] if calls else texts[path]):
        settings["rules-python"] = found[1]
    release = f" with rules_python {found[1]}" if found else ", which names no rules_python release"
    start.guesses.append(f"Bazel in {settings['mode']} mode, from {path}{release}")
    return settings


def _ask_index(
    config: Config, families: dict[str, Family], sets: dict[str, Settings], choices: InitOptions, start: Start
) -> None:
    try:
        workspace = load_workspace(config)
    except UsageError as error:
        # The configuration is still written, since some of these are mended in it.
        start.findings += [replace(finding, severity="warning") for finding in error.findings]
        return
    claimed = {family.platform for family in families.values()}
    with contextlib.closing(IndexClient(config.root)) as client:
        for name, lock_set in config.sets.items():
            family, settings = families[name], sets[name]
            surveys = {each.name: survey(workspace, client, lock_set.locks, each) for each in lock_set.platforms}
            if family.paths and not (family.platform or choices.platforms):
                base = surveys["linux-x86_64"]
                for platform in (each for each in _OTHER_PLATFORMS if each not in claimed):
                    if (needs := survey(workspace, client, lock_set.locks, Platform.named(platform))).within(base):
                        surveys[platform] = needs
                settings["platforms"] = list(surveys)
                start.guesses.append(f"the pins of {family.output} install on {', '.join(surveys)}")
            floors = sorted(floor for needs in surveys.values() for floor in needs.floors.items())
            for runtime, ((major, minor), package) in dict(floors).items():
                settings[runtime] = f"{major}.{minor}"
                start.guesses.append(f"{package} needs {runtime} {major}.{minor}")
            if source := sorted({each for needs in surveys.values() for each in needs.source}):
                settings["allow-sdist"] = source
                start.guesses.append(f"built from source, for want of a wheel: {', '.join(source)}")
            if yanked := sorted({each for needs in surveys.values() for each in needs.yanked}):
                settings["allow-yanked"] = yanked
                start.guesses.append(f"pinned though yanked: {', '.join(yanked)}")


def _render(sets: dict[str, Settings], bazel: Settings | None) -> str:
    """A key is left out where it would be inherited."""
    top = sets[DEFAULT_SET]
    tables = {"tool.updater": _differences(top, {**_DEFAULTS, "output": DEFAULT_OUTPUT})}
    for name, settings in sets.items():
        if name != DEFAULT_SET:
            tables[f"tool.updater.sets.{name}"] = _differences(settings, {**_DEFAULTS, **top, "output": ""})
    if bazel is not None:
        tables["tool.updater.bazel"] = bazel
    return "\n".join(
        f"[{title}]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for title, table in tables.items()
    )


def _differences(settings: Settings, inherited: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value != inherited.get(key)}
