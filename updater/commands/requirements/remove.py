"""`updater remove`"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from updater.commands.requirements.choice import Choice, Selection
from updater.commands.requirements.drafts import Drafts
from updater.lockfile.needs import Need, locked_needs
from updater.lockfile.workspace import Workspace, load_workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.errors import Refusal, UpdaterError
from updater.model.finding import Finding, has_errors
from updater.model.wording import abbreviate
from updater.project.config.loader import Config
from updater.project.config.table import parse_toml, suggest_spelling
from updater.project.editing.lists import InputList
from updater.project.editing.sources import without_sources


def plan_remove(
    config: Config, names: Sequence[str], selection: Selection, folder: Path, options: LockOptions
) -> tuple[Config, LockPlan]:
    """Return the configuration and the files to write, so that an input no longer has these packages."""
    names = list(dict.fromkeys(names))
    choice = Choice(config, selection, folder)
    drafts = Drafts(config)
    removals = [(name, where) for name in names for where in _lists_with(name, drafts, choice)]
    # The notes come first, so that they have the line numbers of the saved files.
    for name, where in removals:
        for entry in drafts.entries(where, name):
            drafts.note(entry.line, f"removed {entry.text}")
    for name, where in removals:
        while entries := drafts.entries(where, name):
            drafts.texts[where.path] = drafts.editor(where).without(entries[0])

    workspace, plan = drafts.plan(options)
    if has_errors(plan.findings):
        return workspace.config, plan
    needs = _needs_of(workspace, names)
    # A package that is still needed must go on coming from the same place.
    if _remove_sources(drafts, [(name, where) for name, where in removals if not needs[name]]):
        workspace, plan = drafts.plan(options)
    plan.findings += _still_needed(needs)
    return workspace.config, plan


def _lists_with(name: str, drafts: Drafts, choice: Choice) -> list[InputList]:
    """Several requirements files count as one list if the same sets read them."""
    lists = [where for where in choice.lists if drafts.entries(where, name)]
    if not lists:
        raise _not_listed(name, drafts, choice)
    if choice.selection.file and InputList(choice.selection.file) in lists:
        return [InputList(choice.selection.file)]
    is_one_list = len({tuple(choice.readers(where)) for where in lists}) == 1
    if len(lists) > 1 and (not is_one_list or any(where.is_toml for where in lists)):
        raise choice.ambiguity(f"{name} is in several inputs", lists)
    return lists


def _not_listed(name: str, drafts: Drafts, choice: Choice) -> UpdaterError:
    is_everywhere = len(choice.lists) > 1 and choice.lists == choice.all_lists
    searched = "any input" if is_everywhere else abbreviate([str(where) for where in choice.lists])
    elsewhere = [where for where in choice.all_lists if drafts.entries(where, name)]
    if elsewhere:
        flags = choice.flags_for(elsewhere[0], among=[*choice.lists, *elsewhere])
        return Refusal(f"{name} is not in {searched}, but in {elsewhere[0]}", fix=f"updater remove {name} {flags}")

    workspace = load_workspace(drafts.config)
    needs = _needs_of(workspace, [name])[name]
    if not needs:
        listed = {entry.line.dependency.name for where in choice.lists for entry in drafts.editor(where).entries()}
        return Refusal(f"{name} is not in {searched}", fix=suggest_spelling(name, listed))

    members = [need for need in needs if any(need.parent in policy.members for policy in workspace.policies.values())]
    if members:
        extra = "".join(f" --optional {extra}" for extra in members[0].extras)
        fix = f"updater remove {name} --package {members[0].parent}{extra}"
    elif any(need.parent for need in needs):
        fix = f'remove what needs it, or leave it out with exclude-dependencies = ["{name}"] in [tool.updater]'
    else:
        fix = "take it out of the members there"
    return Refusal(f"{name} is not in {searched}: it is needed by {_describe(needs)}", fix=fix)


def _needs_of(workspace: Workspace, names: Collection[str]) -> dict[str, list[Need]]:
    """What asks for each of some packages, on any target of any set."""
    needs: dict[str, list[Need]] = {name: [] for name in names}
    for spec in workspace.locks:
        for target in spec.targets:
            for need in locked_needs(workspace, spec, target):
                if need.dependency.name in needs:
                    needs[need.dependency.name].append(need)
    return needs


def _describe(needs: Sequence[Need]) -> str:
    return abbreviate(sorted({need.parent or need.location for need in needs}), limit=5)


def _remove_sources(drafts: Drafts, removals: Sequence[tuple[str, InputList]]) -> bool:
    """Take out the sources of uv and Poetry that nothing can use any more, and return whether there were any."""
    before = dict(drafts.texts)
    for name, where in removals:
        if where.is_toml and not _may_use_source(drafts, where.path, name):
            drafts.texts[where.path] = without_sources(where.path, drafts.text(where.path), name)
    return drafts.texts != before


def _may_use_source(drafts: Drafts, path: str, name: str) -> bool:
    """A list that no set locks may have the package too. So may any member, if this is the root of a workspace."""
    document = parse_toml(drafts.text(path), path)
    extras = document.table("project").table("optional-dependencies").values
    lists = [InputList(path), *(InputList(path, extra=extra) for extra in extras)]
    lists += [InputList(path, group=group) for group in document.table("dependency-groups").values]
    return "workspace" in document.table("tool").table("uv") or any(drafts.entries(where, name) for where in lists)


def _still_needed(needs_by_name: dict[str, list[Need]]) -> Iterator[Finding]:
    for name, needs in needs_by_name.items():
        if needs:
            summary = f"{name} stays, since it is needed by {_describe(needs)}"
            yield Finding(code=Code.STILL_NEEDED, summary=summary, package=name, severity="note")
