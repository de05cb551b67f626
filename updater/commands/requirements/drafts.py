"""The edited inputs, which are saved only together with the locks that follow from them."""

from __future__ import annotations

from dataclasses import replace

from updater.commands.lock import plan_lock
from updater.lockfile.workspace import Workspace, load_workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding, has_errors
from updater.project.config.edit import text_changes
from updater.project.config.loader import Config, parse_config
from updater.project.editing.entries import Editor, Entry, editor_for
from updater.project.editing.lists import InputList, saved_text


class Drafts:
    """The text of each input after the edits so far."""

    def __init__(self, config: Config) -> None:
        self._saved = config
        self.texts: dict[str, str] = {}
        """Those that were edited, by path."""
        self.notes: list[Finding] = []

    @property
    def config(self) -> Config:
        """The configuration, whose file may be an input too."""
        saved = self._saved
        return parse_config(self.texts[saved.name], saved.root, saved.name) if saved.name in self.texts else saved

    def text(self, path: str) -> str:
        """Return the text of an input, edited or not."""
        return self.texts[path] if path in self.texts else saved_text(self._saved, path)

    def editor(self, where: InputList) -> Editor:
        """Return the editor of a list as it now is."""
        return editor_for(self._saved.root, where, self.text(where.path))

    def entries(self, where: InputList, name: str) -> list[Entry]:
        """Return a list's entries for one package."""
        return [entry for entry in self.editor(where).entries() if entry.line.dependency.name == name]

    def note(self, line: InputLine, summary: str) -> None:
        """Say what became of a line."""
        package = line.dependency.name
        self.notes.append(
            Finding(code=Code.EDITED, summary=summary, path=line.path, line=line.line, package=package, severity="note")
        )

    def plan(self, options: LockOptions) -> tuple[Workspace, LockPlan]:
        """Return the workspace as it will be, and the files to write. Every lock that has drifted is resolved."""
        workspace = load_workspace(self.config, self.texts)
        try:
            plan = plan_lock(workspace, options)
        except Refusal as refusal:
            plan = LockPlan(findings=refusal.findings)
        if not has_errors(plan.findings):
            files = plan.files | text_changes(self._saved.root, self.texts)
            plan = replace(plan, files=files, findings=[*self.notes, *plan.findings])
        return workspace.with_locks(plan.locks), plan
