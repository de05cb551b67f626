"""Carrying over how a lock was resolved: the options of its command, and [tool.uv]."""

from __future__ import annotations

import itertools
import posixpath
import re

from packaging.utils import canonicalize_name

from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.existing_locks import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.tree import Tree, requirement_name
from updater.lockfile.comments import TOOL_COMMENT
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.project.config.table import Table
from updater.project.inputs.pyproject import own_uv_tables
from updater.project.inputs.uv_settings import SAME_LISTS, is_uv_default

_UV_LISTS = *SAME_LISTS, "dependency-metadata"
_UV_WITHOUT_A_SETTING = (
    *("config-settings", "conflicts", "exclude-newer-package"),
    *("fork-strategy", "no-binary", "no-binary-package", "no-build-isolation", "no-build-isolation-package"),
    *("prerelease", "allow-insecure-host", "torch-backend"),
)
_LICENSE = re.compile(r"(?i)copyright|SPDX-|licensed under")


def read_settings(project: Project, draft_set: DraftSet) -> None:
    """Add the settings that a set's recipe and [tool.uv] give, and report those that have no counterpart."""
    tree = project.tree
    recipe = draft_set.recipe
    for path in dict.fromkeys(draft_set.inputs.pyprojects):
        for settings in own_uv_tables(tree.toml(path), tree.toml):
            for table in settings, settings.table("pip"):
                try:
                    _read_uv_table(draft_set, table)
                except UsageError as error:
                    draft_set.evidence.unreadable(error.findings)
    _copy_files(tree, draft_set, "override-dependencies", recipe.overrides)
    _copy_files(tree, draft_set, "exclude-dependencies", recipe.excludes)
    _copy_files(tree, draft_set, "build-constraint-dependencies", recipe.build_constraints)
    _exclude_omitted(draft_set)
    _allow_requested_source_builds(tree, draft_set)
    for option, value in recipe.options:
        _read_option(draft_set, option, value)
    for mention in recipe.missing_files:
        # Locks that were made together often name the same one, and it is reported once.
        finding = Finding(
            code=Code.NOT_ADOPTED,
            summary=f"{mention} is not a file in the project, so it is not read",
            path=recipe.origin.path,
            line=recipe.origin.line,
            severity="note",
            in_lock=True,
        )
        draft_set.evidence.findings.append(finding)


def read_shared_settings(project: Project, draft: Draft) -> None:
    """Add the settings that follow from all the locks together."""
    locks = [lock for draft_set in draft.sets for lock in draft_set.existing_locks]
    draft.shared.pop("align", None)
    if _share_versions(draft, locks):
        draft.shared["align"] = "all"
        project.evidence.guess('align = "all", since the locks were made together and have one version of each package')

    if any(draft_set.settings.get("hashes") == "all" for draft_set in draft.sets):
        for draft_set in draft.sets:
            draft_set.settings["hashes"] = "all"

    headers = {_license_header(project.tree.text(lock.path)) for lock in locks}
    if len(headers) == 1 and any(headers):
        draft.shared["header"] = headers.pop()
        project.evidence.fact(Origin(locks[0].path, 1), "the locks start with a license notice")


def _read_uv_table(draft_set: DraftSet, table: Table) -> None:
    evidence = draft_set.evidence
    for key, value in table.values.items():
        origin = Origin(table.path, table.line(key))
        if key in _UV_WITHOUT_A_SETTING and not is_uv_default(key, value):
            fix = "lock will name what to write in its place, if that is needed"
            evidence.not_adopted(origin, f"uv's {key} has no setting, so it is not carried over", fix)
            continue
        if key in _UV_LISTS and isinstance(value, list):
            draft_set.settings[key] = [*draft_set.settings.get(key, []), *value]
        elif key in ("resolution", "extra-build-dependencies", "extra-build-variables", "config-settings-package"):
            draft_set.settings[key] = value
        elif key == "environments":
            matching = {name for marker in table.strings(key) for name in draft_set.platforms_matching(marker)}
            possible = [name for name in draft_set.possible_platforms if name in matching]
            draft_set.possible_platforms = possible or draft_set.possible_platforms
            draft_set.considered_platforms = [*draft_set.platforms, *draft_set.possible_platforms]
        elif key == "exclude-newer":
            _read_option(draft_set, "--exclude-newer", value.isoformat() if hasattr(value, "isoformat") else str(value))
        else:
            continue
        evidence.fact(origin, "uv is given", key)

    for name, sources in table.table("sources").values.items():
        for source in sources if isinstance(sources, list) else [sources]:
            if isinstance(source, dict):
                origin = Origin(table.path, table.table("sources").line(name))
                _read_uv_source(draft_set, canonicalize_name(name), source, origin)


def _read_uv_source(draft_set: DraftSet, name: str, source: dict[str, object], origin: Origin) -> None:
    """A package with a source of its own must never be taken from an index that happens to have its name."""
    location = str(source.get("url") or source.get("path") or "")
    if "url" in source or location.endswith(".whl"):
        if "path" in source:
            location = "./" + posixpath.normpath(posixpath.join(posixpath.dirname(origin.path), location))
        marker = f" ; {source['marker']}" if "marker" in source else ""
        draft_set.settings.setdefault("override-dependencies", []).append(f"{name} @ {location}{marker}")
        draft_set.evidence.fact(origin, f"{name} is not from an index")
    elif "path" in source or "workspace" in source:
        draft_set.evidence.fact(origin, f"{name} is a folder of the project, so only its dependencies are locked")
    elif "git" in source:
        draft_set.add_names("allow-sdist", [name])
        draft_set.evidence.fact(origin, f"{name} comes from git, so it is built from source")


def _read_option(draft_set: DraftSet, option: str, value: str) -> None:
    duration = re.fullmatch(r"p?([0-9]{1,4}) ?(d|days?|w|weeks?)", value.lower())
    glibc = re.search(r"manylinux_2_([0-9]+)", value)
    if option == "--resolution":
        draft_set.settings["resolution"] = value
    elif option == "--python-platform" and glibc:
        draft_set.settings["glibc"] = f"2.{glibc[1]}"
    elif option == "--exclude-newer" and duration:
        draft_set.settings["cooldown"] = duration[1] + duration[2][0]
    elif option == "--exclude-newer" and re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        draft_set.settings["exclude-newer"] = value
    elif option not in ("--python-platform", "--no-emit-package"):
        summary = f"{option} has no setting, so later upgrades will not use it"
        draft_set.evidence.not_adopted(draft_set.recipe.origin, summary)


def _copy_files(tree: Tree, draft_set: DraftSet, key: str, paths: list[str]) -> None:
    """The setting takes requirements, where the tool took files of them."""
    for path in paths:
        statements = [text for text in tree.statements(path) if requirement_name(text)]
        draft_set.settings[key] = [*draft_set.settings.get(key, []), *statements]
        draft_set.evidence.not_adopted(Origin(path), f"these lines are copied to {key}, which is read from now on")


def _exclude_omitted(draft_set: DraftSet) -> None:
    """`--no-emit-package` keeps a package's dependencies, which `exclude-dependencies` does not."""
    recipe = draft_set.recipe
    parents = {name for lock in draft_set.existing_locks for pin in lock.pins for name in lock.parents(pin.name)}
    omitted = [value.replace(",", " ") for option, value in recipe.options if option == "--no-emit-package"]
    for name in map(canonicalize_name, " ".join(omitted).split()):
        if name in parents:
            summary = f"{name} was left out of the lock, and will be added, since other pins are there for it"
            draft_set.evidence.not_adopted(recipe.origin, summary)
        else:
            draft_set.add_names("exclude-dependencies", [name])
            draft_set.evidence.fact(recipe.origin, "the lock leaves out", name)


def _allow_requested_source_builds(tree: Tree, draft_set: DraftSet) -> None:
    """An input asks for a source build with `--no-binary`, or with the URL of a repository or a source archive."""
    for path, text in draft_set.input_texts(tree).items():
        names = re.findall(r"""(?m)^[\s"']*([\w.-]+)(?:\[[^\]]*\])? *@ *(?:git\+|https?://(?!\S+\.whl))""", text)
        names += re.findall(r"(?m)^[^#\n]*git\+\S+[#&]egg=([\w.-]+)", text)
        for listed in re.findall(r"(?m)^\s*--no-binary[ =]+([\w:,.-]+)", text):
            names += [name.replace(":all:", "*") for name in listed.split(",") if name not in ("", ":none:")]
        for name in names:
            draft_set.add_names("allow-sdist", [canonicalize_name(name)])
            draft_set.evidence.fact(Origin(path), "it asks for a source build of", name)


def _share_versions(draft: Draft, locks: list[ExistingLock]) -> bool:
    """Whether several sets were all made under constraints that are not in the project, and agree on every version."""
    missing = [set(draft_set.recipe.missing_files) for draft_set in draft.sets]
    if len(missing) < 2 or not set.intersection(*missing):
        return False
    pins = {(pin.name, pin.version) for lock in locks for pin in lock.pins}
    return len(pins) == len({name for name, _ in pins})


def _license_header(text: str) -> str:
    """The comments at the top of a lock, up to those that its tool wrote, if they are a license notice."""
    lines = text.split("\n")
    comments = itertools.takewhile(lambda line: line.startswith("#") and not TOOL_COMMENT.search(line), lines)
    header = "\n".join(comments).strip("#\n ")
    return f"# {header}" if _LICENSE.search(header) and header.replace("\n", "").isprintable() else ""
