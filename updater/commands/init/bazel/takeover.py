"""Deciding whether to generate Bazel files for a project.

The locks keep their paths, so the project's own calls go on working. Those are replaced only where the generated
files do all that they did. Otherwise the locks are adopted alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from updater.bazel import generate
from updater.bazel.generated_files import GeneratedFiles
from updater.bazel.tool_module import TOOL_LABEL
from updater.commands.init.bazel.edits import edit_setup
from updater.commands.init.bazel.file_edit import Edits
from updater.commands.init.bazel.library import reason_for_block
from updater.commands.init.bazel.lock_readers import (
    manifest_updates,
    refuse_broken_hubs,
    report_all_requirements,
    report_vendored_copies,
)
from updater.commands.init.bazel.lock_writers import WriterRemoval, report_kept, writers_of_adopted_locks
from updater.commands.init.bazel.mentions import ProjectTexts
from updater.commands.init.bazel.replacement import CannotReplace, Replacement
from updater.commands.init.bazel.settings import add_settings, choose_hub, plan_replacement, remove_settings
from updater.commands.init.bazel.tool_module import ToolObstacle, plan_tool_module
from updater.commands.init.draft import Draft
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.bazel_calls import BazelCalls
from updater.commands.init.readers.project import Project
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec


@dataclass(frozen=True)
class Takeover:
    """The edits that the project's own Bazel files need."""

    texts: dict[str, str] = field(default_factory=dict)
    """The new text of each file, by path."""
    patch: str = ""
    """The same, as a unified diff."""
    commands: list[str] = field(default_factory=list)
    """What to run once the locks are written."""


def take_over_bazel(project: Project, draft: Draft, locks: Mapping[LockSpec, Lock]) -> Takeover:
    """Add the Bazel settings to a draft, and return the edits. Raises Refusal if Bazel would not read its locks."""
    if project.bazel is None:
        return Takeover()
    planner = _Planner(project, project.bazel, draft, locks, ProjectTexts(draft.root))
    try:
        edits = planner.generate_hubs()
    except CannotReplace as obstacle:
        summary = f"only the locks are adopted, and the hubs and toolchains stay as they are: {obstacle.reason}"
        project.evidence.not_adopted(obstacle.origin, summary)
        edits = planner.keep_hubs(obstacle)
    report_vendored_copies(project, draft, planner.texts)
    report_all_requirements(project, draft, locks, planner.texts)
    return Takeover(edits.new_texts(), edits.diff(), manifest_updates(project, draft))


@dataclass
class _Planner:
    """Plans the settings and the edits, with generated hubs or without."""

    project: Project
    bazel: BazelCalls
    draft: Draft
    locks: Mapping[LockSpec, Lock]
    texts: ProjectTexts

    def generate_hubs(self) -> Edits:
        """Replace the project's hubs and toolchains. Raises CannotReplace, having reported nothing."""
        project, draft = self.project, self.draft
        replacement = plan_replacement(project, draft, self.texts)
        obstacle = self._add_tool_module(replacement)
        add_settings(draft, replacement)
        config = self._config(edit_setup(self.bazel, replacement))
        choose_hub(project, draft, replacement, self._bazel_findings(config))
        edits = self._edit(replacement, obstacle)
        refuse_broken_hubs(draft, replacement.kept_hubs)
        return edits

    def keep_hubs(self, cause: CannotReplace) -> Edits:
        """Generate only the targets that run the tool, and those only to take the place of the project's own."""
        project, draft = self.project, self.draft
        remove_settings(draft)
        refuse_broken_hubs(draft, dict.fromkeys((hub.name for hub in project.hubs), cause))
        writers = writers_of_adopted_locks(project, draft)
        replacement = Replacement(set_keys={draft_set.name: {"hub": False} for draft_set in draft.sets})
        if project.rules_python and project.rules_python.release:
            replacement.bazel["rules-python"] = str(project.rules_python.release)
        obstacle = self._add_tool_module(replacement)
        if writers and not obstacle:
            try:
                add_settings(draft, replacement)
                return self._edit(replacement, None)
            except CannotReplace as error:
                remove_settings(draft)
                obstacle = ToolObstacle(error.reason)
        if obstacle:
            report_kept(writers, obstacle, project.evidence)
        return Edits(self.bazel.files)

    def _add_tool_module(self, replacement: Replacement) -> ToolObstacle | None:
        """The setting makes the generated targets the same before and after the lines are added."""
        is_library = bool(reason_for_block(self.project, self.texts))
        lines = plan_tool_module(self.project, is_library=is_library, has_table=replacement.has_hubs)
        if isinstance(lines, ToolObstacle):
            return lines
        if lines:
            replacement.module_lines = lines
            replacement.bazel["updater"] = TOOL_LABEL
            replacement.evidence.guess(
                f"Bazel builds {TOOL_LABEL} from where this updater came from, so others must be able to reach that too"
            )
        return None

    def _edit(self, replacement: Replacement, obstacle: ToolObstacle | None) -> Edits:
        """Raises CannotReplace if the edited project would not build, or `lock` would refuse it."""
        edits = edit_setup(self.bazel, replacement)
        writers = writers_of_adopted_locks(self.project, self.draft)
        if obstacle:
            report_kept(writers, obstacle, replacement.evidence)
        else:
            package = GeneratedFiles(self._config(edits)).targets_package
            WriterRemoval(self.project, self.texts, edits, package, replacement.evidence).remove(writers)
        for lost in replacement.lost_labels:
            for mention in self.texts.find(lost.pattern, edits.remaining_texts(), only_bazel=True):
                raise CannotReplace(mention.origin, f"{mention.text} {lost.reason}")
        self._require_valid(self._config(edits))
        self.project.evidence.include(replacement.evidence)
        return edits

    def _config(self, edits: Edits) -> Config:
        try:
            return replace(self.draft.config(), drafts=self.draft.new_inputs | edits.new_texts())
        except UsageError as error:
            raise self._obstacle(error.findings[0]) from None

    def _bazel_findings(self, config: Config) -> list[Finding]:
        try:
            return generate.lock_findings(config, self.locks)
        except UsageError as error:
            raise self._obstacle(error.findings[0]) from None

    def _require_valid(self, config: Config) -> None:
        """Raise CannotReplace if `lock` would refuse the settings, or find a file of the project's in its way."""
        try:
            findings = generate.config_errors(config) or generate.lock_findings(config, self.locks)
            if not has_errors(findings):
                _, findings = generate.plan_files(config, self.locks, archives=[])
        except UsageError as error:
            findings = error.findings
        for finding in findings:
            if finding.severity == "error":
                raise self._obstacle(finding)

    def _obstacle(self, error: Finding) -> CannotReplace:
        if error.path and error.path != self.draft.name:
            return CannotReplace(Origin(error.path, error.line), error.summary)
        return CannotReplace(Origin(self.bazel.path), error.summary)
