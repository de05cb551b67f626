"""The Bazel settings that do what a project's own calls do."""

from __future__ import annotations

import re

from updater.commands.init.bazel.hubs import replace_hub, replace_modifications, replace_overrides
from updater.commands.init.bazel.library import reason_for_block
from updater.commands.init.bazel.mentions import ProjectTexts
from updater.commands.init.bazel.replacement import CannotReplace, LostLabels, Replacement
from updater.commands.init.bazel.tool_module import renamed_rules_python
from updater.commands.init.bazel.toolchains import replace_archive, replace_toolchains
from updater.commands.init.draft import Draft
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.bazel_calls import BazelCalls, is_about_rules_python, origin_of
from updater.commands.init.readers.project import Project
from updater.model.finding import Finding
from updater.model.risks import ACCEPTABLE
from updater.model.target import DEFAULT_SET
from updater.project.config.bazel import OLDEST_RULES_PYTHON, RULES_PYTHON
from updater.starlark.files import MODULE_FILE

# The hermetic hub needs Bazel 7.
_OLD_BAZEL = re.compile(r"\s*[0-6]\.")
_OTHER_PACKAGE_RULES = "rules_pycross", "aspect_rules_py//uv", "rules_python//python/local_toolchains"


def plan_replacement(project: Project, draft: Draft, texts: ProjectTexts) -> Replacement:
    """Return the settings, and the calls that they take the place of. Raises CannotReplace."""
    bazel = project.bazel
    assert bazel
    if bazel.mode == "workspace" and _has_statements(project.tree.text(MODULE_FILE)):
        raise CannotReplace(Origin(bazel.path), f"the project has a {MODULE_FILE} too")
    replacement = Replacement(bazel={"mode": bazel.mode})
    _require_rules_python(project, bazel, draft, replacement)
    if project.hubs:
        _replace_hubs(project, bazel, draft, replacement)
    sets = [draft_set for draft_set in draft.sets if replacement.set_keys.get(draft_set.name, {}).get("hub", True)]
    if bazel.mode == "workspace" and project.hubs:
        pythons_by_hub: dict[str, set[object]] = {}
        for draft_set in sets:
            pythons_by_hub.setdefault(draft_set.hub, set()).update(draft_set.pythons)
        if len({frozenset(pythons) for pythons in pythons_by_hub.values()}) > 1:
            raise CannotReplace(
                Origin(bazel.path), "the hubs have different Pythons, and a build could select only one"
            )
    if bazel.mode == "bzlmod":
        _choose_library(project, draft, replacement, texts)
    replace_toolchains(project, sets, replacement)
    if bazel.mode == "workspace" and project.rules_python:
        replace_archive(project, replacement)
    if not project.hubs and not _OLD_BAZEL.match(project.tree.text(".bazelversion")):
        replacement.bazel["hermetic"] = True
        replacement.evidence.guess("hermetic = true, since the project does not use pip.parse")
    return replacement


def _has_statements(text: str) -> bool:
    """Bazel 7 writes a MODULE.bazel with only comments, where it finds none."""
    return bool(re.search(r"(?m)^[ \t]*[^#\s]", text))


def _require_rules_python(project: Project, bazel: BazelCalls, draft: Draft, replacement: Replacement) -> None:
    for call in bazel.named("load", "use_extension", "use_repo_rule"):
        label = str(call.arguments[0]) if call.arguments else ""
        if not project.hubs and any(rules in label for rules in _OTHER_PACKAGE_RULES):
            raise CannotReplace(origin_of(call), f"the project has no pip.parse, and sets Python up with {label}")
    declared = project.rules_python
    if declared is None:
        uses_python = project.hubs or project.toolchains or any(draft_set.has_pins for draft_set in draft.sets)
        if bazel.mode == "workspace" and uses_python:
            raise CannotReplace(Origin(bazel.path), "the project does not declare rules_python itself")
        project.evidence.guess(f"Bazel in {bazel.mode} mode, from {bazel.path}, which names no rules_python release")
        return
    origin = origin_of(declared.call)
    renamed = renamed_rules_python(project)
    if renamed:
        raise CannotReplace(origin_of(renamed), "the generated files use @rules_python, which has another name here")
    if declared.release is None:
        raise CannotReplace(origin, "this names no release of rules_python")
    if not declared.release.since(OLDEST_RULES_PYTHON):
        raise CannotReplace(origin, f"rules_python {declared.release} is too old (the oldest is {OLDEST_RULES_PYTHON})")
    replacement.bazel["rules-python"] = str(declared.release)
    replacement.evidence.fact(origin, f"Bazel uses rules_python {declared.release}, in {bazel.mode} mode")


def _replace_hubs(project: Project, bazel: BazelCalls, draft: Draft, replacement: Replacement) -> None:
    """In bzlmod a hub of the project's can stay beside the generated ones. In a WORKSPACE it loses its toolchain."""
    for hub in project.hubs:
        try:
            replace_hub(project, hub, [draft_set for draft_set in draft.sets if draft_set.hub == hub.name], replacement)
        except CannotReplace as obstacle:
            replacement.kept_hubs[hub.name] = obstacle
            replacement.evidence.not_adopted(
                obstacle.origin, f"the calls of @{hub.name} stay, because {obstacle.reason}"
            )
    if replacement.kept_hubs and (bazel.mode == "workspace" or not replacement.set_keys):
        raise next(iter(replacement.kept_hubs.values()))
    for draft_set in draft.sets:
        replacement.set_keys.setdefault(draft_set.name, {"hub": False})
    replace_modifications(bazel, replacement)
    replace_overrides(bazel, replacement)


def _choose_library(project: Project, draft: Draft, replacement: Replacement, texts: ProjectTexts) -> None:
    """Only a root module may use `include`, so a module that others depend on needs `library`."""
    assert project.bazel
    dependencies = filter(is_about_rules_python, project.bazel.named("bazel_dep"))
    if not project.hubs and any(call.keywords.get("dev_dependency") for call in dependencies):
        replacement.bazel["dev-dependency"] = True
    reason = reason_for_block(project, texts)
    if reason:
        replacement.bazel["library"] = True
        replacement.evidence.guess(f"library = true, since {reason}")
        # Other modules may import its hubs by the names that it declares now.
        for draft_set in draft.sets:
            keys = replacement.set_keys.get(draft_set.name, {})
            if keys.get("hub"):
                keys["pip-parse"] = keys["pip-parse"] | {"hub_name": draft_set.hub}
    elif project.bazel.named("module") and not project.bazel.named("include"):
        replacement.evidence.guess("no module depends on this one. If one does, set library = true, and use no include")


def add_settings(draft: Draft, replacement: Replacement) -> None:
    """Put the settings into a draft. A set has only the keys that it would not inherit."""
    default_keys = replacement.set_keys.get(DEFAULT_SET, {})
    draft.shared["bazel"] = replacement.bazel | {
        key: value for key, value in default_keys.items() if value or key == "hub"
    }
    if replacement.archive:
        draft.shared["archives"] = {RULES_PYTHON: replacement.archive}
    inherited = {
        "pip-parse": {key: value for key, value in default_keys.get("pip-parse", {}).items() if key != "hub_name"},
        "dev-dependency": default_keys.get("dev-dependency", False),
    }
    for name, keys in replacement.set_keys.items():
        draft.set_bazel_keys[name] = {key: value for key, value in keys.items() if value != inherited.get(key)}


def remove_settings(draft: Draft) -> None:
    """Take out of a draft all that `add_settings` has put in."""
    draft.set_bazel_keys = {}
    draft.shared = {key: value for key, value in draft.shared.items() if key not in ("bazel", "archives")}


def choose_hub(project: Project, draft: Draft, replacement: Replacement, findings: list[Finding]) -> None:
    """Change to the hermetic hub if the findings say that pip.parse would build something other than the locks."""
    if replacement.bazel.get("hermetic"):
        return
    reasons = [finding.summary for finding in findings if finding.severity == "error" and finding.code in ACCEPTABLE]
    if not reasons:
        return
    replacement.bazel["hermetic"] = True
    replacement.evidence.guess("\n    ".join(["hermetic = true, because with pip.parse:", *reasons]))
    attributes = {name for keys in replacement.set_keys.values() for name in keys.pop("pip-parse", {})}
    if attributes:
        summary = (
            f"the hermetic hub runs no pip, so these attributes are not carried over: {', '.join(sorted(attributes))}"
        )
        replacement.evidence.not_adopted(origin_of(replacement.calls[0]), summary)
    if replacement.bazel["mode"] == "workspace":
        for hub in project.hubs:
            reason = "is a repository of pip_parse, which would build something other than the locks say"
            replacement.lost_labels.append(LostLabels(rf"@{re.escape(hub.name)}_[\w.-]+", reason))
    add_settings(draft, replacement)
