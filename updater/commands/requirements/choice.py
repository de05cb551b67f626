"""Which lists of requirements a command means, given its flags and the folder that it runs in."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from updater.lockfile.workspace import load_workspace
from updater.model.errors import UsageError
from updater.model.members import Member
from updater.model.target import DEFAULT_SET
from updater.project.config.loader import Config
from updater.project.config.table import suggest_spelling
from updater.project.editing.lists import InputList, Use, lists_of
from updater.system.paths import is_file, workspace_path


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The flags that say where to edit. Each is empty if it was not given."""

    set_name: str = ""
    file: str = ""
    """From the workspace root."""
    member: str = ""
    extra: str = ""
    group: str = ""


class Choice:
    """The lists that a selection leaves open."""

    def __init__(self, config: Config, selection: Selection, folder: Path) -> None:
        """`folder` is where the command runs. Raises UsageError if no list fits."""
        self._config = config
        self._by_set = {name: lists_of(config, lock_set) for name, lock_set in config.sets.items()}
        self.selection = replace(selection, file=self._chosen_file(selection, folder))
        self.lists = self._matching()
        """With no flags, those of all sets."""

    def readers(self, where: InputList) -> list[str]:
        """Return the sets that read a list."""
        return [name for name, lists in self._by_set.items() if where in lists]

    def for_adding(self) -> list[InputList]:
        """Return the lists in which `add` looks for the package, and from which `for_new_entry` chooses."""
        lists = self.lists
        if self.selection == Selection():
            lists = [where for where in lists if where in self._by_set[DEFAULT_SET]] or lists
        # As in uv, an extra or a group is meant only if it is asked for.
        return [where for where in lists if where == InputList(where.path) or InputList(where.path) not in lists]

    def for_new_entry(self) -> InputList:
        """Return the list that gets a package which is in none. Raises UsageError if several could."""
        set_name = self.selection.set_name or DEFAULT_SET
        uses = self._by_set[set_name]
        lists = self.for_adding()
        for wanted in Use:
            if any(uses.get(where) is wanted for where in lists):
                lists = [where for where in lists if uses.get(where) is wanted]
                break
        if set_name != DEFAULT_SET:
            lists = [where for where in lists if self.readers(where) == [set_name]] or lists
        if len(lists) > 1:
            raise self.ambiguity("there are several inputs to add to", lists)
        return lists[0]

    def ambiguity(self, problem: str, lists: Collection[InputList]) -> UsageError:
        """Return the error that names some lists, and the flags that choose each."""
        options = [f"for {where}: {self.flags_for(where, among=lists)}" for where in lists]
        return UsageError(problem, fix="\n  ".join(["say which one is meant", *options]))

    def flags_for(self, where: InputList, among: Collection[InputList]) -> str:
        """Return the flags that tell one list from the others."""
        for set_name in self.readers(where):
            if [other for other in self._own_lists(set_name) if other in among] == [where]:
                return f"--set {set_name}"
        if where.extra or where.group:
            flag = f"--optional {where.extra}" if where.extra else f"--group {where.group}"
            has_namesake = any(other != where and other._replace(path=where.path) == where for other in among)
            return f"--input {where.path} {flag}" if has_namesake else flag
        return f"--input {where.path}"

    @cached_property
    def all_lists(self) -> list[InputList]:
        """Those of every set."""
        return list(dict.fromkeys(where for lists in self._by_set.values() for where in lists))

    @cached_property
    def _members(self) -> dict[str, Member]:
        policies = load_workspace(self._config).policies.values()
        return {name: member for policy in policies for name, member in policy.members.items()}

    def _chosen_file(self, selection: Selection, folder: Path) -> str:
        if selection.member:
            if selection.member not in self._members:
                fix = suggest_spelling(selection.member, self._members) if self._members else "leave out --package"
                raise UsageError(f"there is no member {selection.member}", fix=fix)
            return project_file(self._members[selection.member])
        if selection.file or selection.set_name:
            return selection.file
        # As in uv, a command that runs in the folder of a member or of an input's project is about that project.
        root = self._config.root
        for parent in folder, *folder.parents:
            if root in parent.parents and is_file(parent / "pyproject.toml"):
                path = workspace_path(root, str(parent / "pyproject.toml"))
                return path if self._is_input(path) or self._member_in(path) else ""
        return ""

    def _is_input(self, path: str) -> bool:
        return any(where.path == path for where in self.all_lists)

    def _member_in(self, path: str) -> Member | None:
        return next((member for member in self._members.values() if project_file(member) == path), None)

    def _matching(self) -> list[InputList]:
        selection = self.selection
        lists = self._own_lists(selection.set_name) if selection.set_name else self.all_lists
        if selection.set_name and not lists and self._by_set[selection.set_name]:
            raise self._shared_inputs(selection.set_name)
        if selection.file:
            lists = self._in_file(lists, selection.file)
        if selection.extra or selection.group:
            lists = [where for where in lists if (where.extra, where.group) == (selection.extra, selection.group)]
            if not lists:
                raise self._not_locked()
        if not lists:
            # If an input is not valid, that is the cause.
            load_workspace(self._config)
            raise UsageError("there is no input that lists requirements", fix="name one in the key input")
        return lists

    def _own_lists(self, set_name: str) -> list[InputList]:
        """An edit for one set may reach only the sets that build on it, and never the default set."""
        lists = self._by_set[self._config.lock_set(set_name).name]
        if set_name == DEFAULT_SET:
            return list(lists)
        others = [other for name, other in self._by_set.items() if name == DEFAULT_SET or lists.keys() - other.keys()]
        return [where for where in lists if not any(where in other for other in others)]

    def _in_file(self, lists: Iterable[InputList], path: str) -> list[InputList]:
        in_file = [where for where in lists if where.path == path]
        is_complete = in_file and not self.selection.extra
        if not is_complete and path.endswith(".toml") and self._member_in(path):
            # Each extra of a member is locked wherever something asks for it.
            return [InputList(path, extra=self.selection.extra)]
        if not in_file:
            owner = f"the set {self.selection.set_name} alone" if self.selection.set_name else "any set"
            fix = suggest_spelling(path, {where.path for where in lists})
            raise UsageError(f"{path} is not an input of {owner}", fix=fix)
        return in_file

    def _shared_inputs(self, set_name: str) -> UsageError:
        shared = ", ".join(map(str, self._by_set[set_name]))
        return UsageError(
            f"the set {set_name} has no input of its own: other sets read {shared} too",
            path=self._config.name,
            line=self._config.table_of(set_name).line(),
            fix="give the set its own input or group, or leave out --set",
        )

    def _not_locked(self) -> UsageError:
        name = self.selection.extra or self.selection.group
        kind, key = ("extra", "extras") if self.selection.extra else ("group", "groups")
        if not any(where.is_toml for where in self.all_lists):
            fix = f"use --set {name}" if name in self._config.sets else "use --set NAME, or --input FILE"
            return UsageError(f"no input is a pyproject.toml, so there is no {kind} {name}", fix=fix)
        if self.selection.set_name:
            return UsageError(f"the {kind} {name} is not the set {self.selection.set_name}'s", fix="leave out --set")
        fix = f'to lock it, add {key} = ["{name}"] to [tool.updater.sets.{name}]'
        return UsageError(f"no set locks the {kind} {name}", path=self._config.name, fix=fix)


def project_file(member: Member) -> str:
    """Return the path of a member's pyproject.toml."""
    return posixpath.normpath(f"{member.folder}/pyproject.toml")
