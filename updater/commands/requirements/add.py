"""`updater add`"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from updater.commands.requirements.choice import Choice, Selection
from updater.commands.requirements.drafts import Drafts
from updater.commands.requirements.spelling import names_path, read_argument, spell
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors
from updater.model.target import DEFAULT_SET
from updater.project.config.edit import edit_config
from updater.project.config.loader import Config
from updater.project.config.table import parse_toml
from updater.project.editing.entries import Entry
from updater.project.editing.lists import InputList
from updater.project.editing.sources import poetry_dependencies, with_path_source


def plan_add(
    config: Config,
    arguments: Sequence[str],
    selection: Selection,
    folder: Path,
    options: LockOptions,
    allow_sdist: Sequence[str] = (),
) -> tuple[Config, LockPlan]:
    """Return the configuration and the files to write, so that an input has the requirements typed in `folder`."""
    requirements = [read_argument(config.root, folder, argument) for argument in arguments]
    choice = Choice(config, selection, folder)
    drafts = Drafts(config)
    readers = [set_name for where in choice.for_adding() for set_name in choice.readers(where)]
    for set_name in dict.fromkeys(readers or [DEFAULT_SET]):
        _allow_source_builds(drafts, allow_sdist, set_name)
    written = [_add(drafts, choice, requirement) for requirement in requirements]

    workspace, plan = drafts.plan(options)
    if has_errors(plan.findings):
        plan.findings += _suggest_allow_sdist(plan)
    else:
        plan.findings += _unused(workspace, written)
    return workspace.config, plan


def _add(drafts: Drafts, choice: Choice, new: Entry) -> Entry:
    """As in uv, an entry with the same name and marker is changed, and keeps what the new one does not mention."""
    dependency = new.line.dependency
    where = _list_for(drafts, choice, dependency)
    existing = _same_entries(drafts, where, dependency)
    has_source_or_bound = names_path(new) or dependency.url or dependency.specifier
    if len(existing) > 1 and (has_source_or_bound or dependency.extras):
        lines = " and ".join(str(entry.line.line) for entry in existing)
        message = f"{dependency.name} is on the lines {lines}, so it is not clear which to change"
        raise UsageError(message, path=where.path, line=existing[0].line.line, fix="merge them into one")

    if where.is_toml and names_path(new):
        drafts.texts[where.path] = with_path_source(drafts.config.root, where.path, drafts.text(where.path), new.line)
    if not existing:
        _check_new_dependency(drafts, where, dependency.name)
        text = spell(new, dependency.extras, where)
        drafts.texts[where.path] = drafts.editor(where).with_added(text)
        return _note_written(drafts, where, dependency, f"added {text}")

    old = existing[0]
    extras = old.line.dependency.extras | dependency.extras
    text = spell(new if has_source_or_bound else old, extras, where)
    if text == spell(old, old.line.dependency.extras, where):
        drafts.note(old.line, f"{old.text} is already there")
        return old
    drafts.texts[where.path] = drafts.editor(where).with_replaced(old, text)
    return _note_written(drafts, where, dependency, f"changed {old.text} to {text}")


def _list_for(drafts: Drafts, choice: Choice, dependency: Dependency) -> InputList:
    """The list that has the package already, under this marker or else under another."""
    lists = [where for where in choice.for_adding() if drafts.entries(where, dependency.name)]
    lists = [where for where in lists if _same_entries(drafts, where, dependency)] or lists
    if len(lists) > 1:
        raise choice.ambiguity(f"{dependency.name} is in several inputs", lists)
    return lists[0] if lists else choice.for_new_entry()


def _same_entries(drafts: Drafts, where: InputList, dependency: Dependency) -> list[Entry]:
    entries = drafts.entries(where, dependency.name)
    return [entry for entry in entries if entry.line.dependency.marker == dependency.marker]


def _note_written(drafts: Drafts, where: InputList, dependency: Dependency, summary: str) -> Entry:
    """The entry is read back, since a requirements file takes " #" for a comment and " -" for an option."""
    entries = _same_entries(drafts, where, dependency)
    if not entries:
        raise UsageError(f"this requirement on {dependency.name} cannot be written on one line of {where.path}")
    drafts.note(entries[0].line, summary)
    return entries[0]


def _check_new_dependency(drafts: Drafts, where: InputList, name: str) -> None:
    """Refuse an entry in the dependencies of [project] that would not do what is meant."""
    if not where.is_toml or where != InputList(where.path):
        return
    document = parse_toml(drafts.text(where.path), where.path)
    project = document.table("project")
    if canonicalize_name(project.string("name")) == name:
        raise project.error("name", f"{name} is this project, which cannot depend on itself", "check the name")
    # Once [project] has dependencies, Poetry no longer installs those of its own table.
    table = poetry_dependencies(document)
    if table.values.keys() - {"python"} and not project.strings("dependencies"):
        fix = "list them in the dependencies of [project], which Poetry 2 reads too"
        raise table.error("", "the dependencies are in Poetry's own table, which is not locked", fix)


def _allow_source_builds(drafts: Drafts, names: Sequence[str], set_name: str) -> None:
    """The names go to the key that the set obeys: its own, or else the one at the top."""
    config = drafts.config
    missing = [name for name in dict.fromkeys(names) if name not in config.lock_set(set_name).allow_sdist]
    has_own_key = set_name != DEFAULT_SET and "allow-sdist" in config.table_of(set_name)

    def allow(tool: Any) -> None:
        table = tool["sets"][set_name] if has_own_key else tool
        table["allow-sdist"] = [*config.settings_of(set_name).strings("allow-sdist"), *missing]

    if missing:
        drafts.texts[config.name] = edit_config(config, allow).text


def _suggest_allow_sdist(plan: LockPlan) -> list[Finding]:
    names = {name for blocker in plan.blockers for name in blocker.source_builds}
    if not plan.blockers:
        # A git requirement, or a source archive at a URL, is refused before any search.
        names = {finding.package for finding in plan.findings if finding.package and finding.code == Code.NO_WHEEL}
    if not names:
        return []
    flags = " ".join(f"--allow-sdist {name}" for name in sorted(names))
    summary = "a source build can be allowed in the same step"
    return [Finding(code=Code.FIXABLE, summary=summary, fix=f"run the command again with {flags}", severity="note")]


def _unused(workspace: Workspace, entries: Sequence[Entry]) -> Iterator[Finding]:
    targets = [(workspace.policies[spec.set_name], target) for spec in workspace.locks for target in spec.targets]
    for entry in entries:
        line = entry.line
        if not any(policy.overrides.effective_lines([line], target) for policy, target in targets):
            yield Finding(
                code=Code.UNUSED_LINE,
                summary=f"no target uses {line.dependency}, so it is not locked",
                fix="check its marker against python and platforms, and its name against exclude-dependencies",
                path=line.path,
                line=line.line,
                package=line.dependency.name,
                severity="warning",
            )
