"""Deciding whether to generate Bazel files for a project.

The locks keep their paths, so the project's own calls go on working. Those are replaced only where the generated
files do all that they did. Otherwise the locks are adopted alone.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from updater.bazel import generate, tool_module
from updater.bazel.tool_module import TOOL_LABEL, TOOL_MODULE
from updater.commands.init.bazel.edits import render_patch
from updater.commands.init.bazel.hubs import replace_hub, replace_modifications, replace_overrides
from updater.commands.init.bazel.replacement import CannotReplace, Replacement
from updater.commands.init.bazel.tool_module import module_lines
from updater.commands.init.bazel.toolchains import replace_archive, replace_toolchains
from updater.commands.init.draft import Draft
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.bazel_calls import BazelCalls, origin_of
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.requirement_locks import read_index_options
from updater.model.errors import UsageError
from updater.model.finding import has_errors
from updater.model.lock import Lock
from updater.model.risks import ACCEPTABLE
from updater.model.target import DEFAULT_SET
from updater.project.config.bazel import NEWEST_RULES_PYTHON, OLDEST_RULES_PYTHON, RULES_PYTHON, RulesRelease
from updater.project.config.indexes import is_same_index, public_index
from updater.project.config.sets import LockSpec

_REGISTRY_TEMPLATE = ".bcr/metadata.template.json"
# The hermetic hub needs Bazel 7.
_OLD_BAZEL = re.compile(r"\s*[0-6]\.")
_OTHER_PACKAGE_RULES = "rules_pycross", "aspect_rules_py//uv", "rules_python//python/local_toolchains"


def take_over_bazel(project: Project, draft: Draft, locks: Mapping[LockSpec, Lock]) -> str:
    """Add the Bazel settings to a draft, and return the edits that the project's own files need, as a diff."""
    if project.bazel is None:
        return ""
    replacement: Replacement | None
    try:
        replacement = _plan_replacement(project, project.bazel, draft)
        _add_settings(draft, replacement)
        _choose_hub(draft, replacement, locks)
        _require_valid(project.bazel, draft, locks)
        patch = render_patch(project, draft, replacement)
        project.evidence.include(replacement.evidence)
    except CannotReplace as obstacle:
        replacement = None
        draft.set_bazel_keys = {}
        draft.shared = {key: value for key, value in draft.shared.items() if key not in ("bazel", "archives")}
        summary = f"only the locks are adopted, and no Bazel files are generated: {obstacle.reason}"
        project.evidence.not_adopted(obstacle.origin, summary)
        patch = render_patch(project, draft, None)
    _warn_of_index_lines(project, draft, replacement)
    return patch


def _plan_replacement(project: Project, bazel: BazelCalls, draft: Draft) -> Replacement:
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
    replace_toolchains(project, [python for draft_set in sets for python in draft_set.pythons], replacement)
    if bazel.mode == "workspace" and project.rules_python:
        replace_archive(project, replacement)
    if bazel.mode == "bzlmod":
        _check_library(project, bazel, draft, replacement)
        _add_tool_module(bazel, draft, replacement)
    if not project.hubs and not _OLD_BAZEL.match(project.tree.text(".bazelversion")):
        replacement.bazel["hermetic"] = True
        replacement.evidence.guess("hermetic = true, since the project does not use pip.parse")
    return replacement


def _add_tool_module(bazel: BazelCalls, draft: Draft, replacement: Replacement) -> None:
    """The setting makes the generated targets the same before and after the lines are added."""
    is_declared = any(call.string("name") == TOOL_MODULE for call in bazel.named("bazel_dep", "module"))
    release = RulesRelease.parse(replacement.bazel.get("rules-python", NEWEST_RULES_PYTHON))
    if is_declared or not release.since(tool_module.OLDEST_RULES_PYTHON):
        return
    lines = module_lines(draft.root, dev_dependency=replacement.bazel.get("library", False))
    if lines:
        replacement.module_lines = lines
        replacement.bazel["updater"] = TOOL_LABEL
        replacement.evidence.guess(
            f"Bazel builds {TOOL_LABEL} from where this updater came from, so others must be able to reach that too"
        )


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
    if declared.release is None:
        raise CannotReplace(origin, "this names no release of rules_python")
    if not declared.release.since(OLDEST_RULES_PYTHON):
        raise CannotReplace(origin, f"rules_python {declared.release} is too old (the oldest is {OLDEST_RULES_PYTHON})")
    replacement.bazel["rules-python"] = str(declared.release)
    replacement.evidence.fact(origin, f"Bazel uses rules_python {declared.release}, in {bazel.mode} mode")


def _replace_hubs(project: Project, bazel: BazelCalls, draft: Draft, replacement: Replacement) -> None:
    """In bzlmod a hub of the project's can stay beside the generated ones. In a WORKSPACE it loses its toolchain."""
    obstacles = []
    for hub in project.hubs:
        try:
            replace_hub(project, hub, [draft_set for draft_set in draft.sets if draft_set.hub == hub.name], replacement)
        except CannotReplace as obstacle:
            obstacles.append(obstacle)
            replacement.evidence.not_adopted(
                obstacle.origin, f"the calls of @{hub.name} stay, because {obstacle.reason}"
            )
    if obstacles and (bazel.mode == "workspace" or not replacement.set_keys):
        raise obstacles[0]
    for draft_set in draft.sets:
        replacement.set_keys.setdefault(draft_set.name, {"hub": False})
    replace_modifications(bazel, replacement)
    replace_overrides(bazel, replacement)


def _check_library(project: Project, bazel: BazelCalls, draft: Draft, replacement: Replacement) -> None:
    """Only a root module may use `include`, so a module that others depend on needs `library`."""
    for call in bazel.named("use_extension"):
        if call.keywords.get("dev_dependency") and call.arguments[1:2] in (("pip",), ("python",)):
            raise CannotReplace(origin_of(call), "generated calls cannot be a dev_dependency")
    for call in bazel.named("bazel_dep"):
        if call.string("name") == RULES_PYTHON and call.keywords.get("dev_dependency"):
            raise CannotReplace(origin_of(call), "generated calls cannot be a dev_dependency")
    module = next(iter(bazel.named("module")), None)
    if module is None or bazel.named("include"):
        return
    has_version = module.string("version") not in (None, "", "0.0.0")
    has_dev_dependency = any(call.keywords.get("dev_dependency") for call in bazel.named("bazel_dep", "use_extension"))
    if project.tree.exists(_REGISTRY_TEMPLATE) or (has_version and has_dev_dependency):
        replacement.bazel["library"] = True
        replacement.evidence.guess("library = true, since other modules seem to depend on this one")
        # They may import its hubs by the names that it declares now.
        for draft_set in draft.sets:
            keys = replacement.set_keys.get(draft_set.name, {})
            if keys.get("hub"):
                keys["pip-parse"] = keys["pip-parse"] | {"hub_name": draft_set.hub}
    elif has_version:
        fix = "if other modules depend on this one, set library = true in [tool.updater.bazel], and add no include"
        replacement.evidence.not_adopted(origin_of(module), "only a root module may include the generated file", fix)


def _add_settings(draft: Draft, replacement: Replacement) -> None:
    default_keys = replacement.set_keys.get(DEFAULT_SET, {})
    draft.shared["bazel"] = replacement.bazel | {key: value for key, value in default_keys.items() if value != {}}
    if replacement.archive:
        draft.shared["archives"] = {RULES_PYTHON: replacement.archive}
    for name, keys in replacement.set_keys.items():
        inherited = {key: value for key, value in default_keys.get("pip-parse", {}).items() if key != "hub_name"}
        is_inherited = keys.get("pip-parse", inherited) == inherited
        draft.set_bazel_keys[name] = {"hub": keys["hub"]} if is_inherited else keys


def _choose_hub(draft: Draft, replacement: Replacement, locks: Mapping[LockSpec, Lock]) -> None:
    """Change to the hermetic hub if pip.parse would build something other than these locks say."""
    if replacement.bazel.get("hermetic"):
        return
    try:
        findings = generate.lock_findings(draft.config(), locks)
    except UsageError:
        # `_require_valid` reports it.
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
    _add_settings(draft, replacement)


def _require_valid(bazel: BazelCalls, draft: Draft, locks: Mapping[LockSpec, Lock]) -> None:
    """Raise CannotReplace if `lock` would refuse the settings, or find a file of the project's in its way."""
    try:
        config = draft.config()
        findings = generate.config_errors(config) or generate.lock_findings(config, locks)
        if not has_errors(findings):
            _, findings = generate.plan_files(config, locks, archives=[])
    except UsageError as error:
        findings = error.findings
    for finding in findings:
        if finding.severity == "error":
            if finding.path == draft.name:
                finding = replace(finding, path=bazel.path, line=None)
            raise CannotReplace(Origin(finding.path or bazel.path, finding.line), finding.summary)


def _warn_of_index_lines(project: Project, draft: Draft, replacement: Replacement | None) -> None:
    """rules_python takes its indexes from a lock's own lines too, and `lock` writes none."""
    for draft_set in draft.sets:
        if not draft_set.hub or (replacement and replacement.set_keys[draft_set.name]["hub"]):
            continue
        for line in read_index_options(project.tree, draft_set.existing_locks[0].path):
            if not is_same_index(line.index, public_index()):
                summary = f"lock will remove this line, from which @{draft_set.hub} learns of an index"
                project.evidence.not_adopted(line.origin, summary, "add it to the hub's extra_pip_args")
