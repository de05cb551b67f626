"""Turning a project's toolchains into `default-python` and `toolchain`, and its rules_python into an archive."""

from __future__ import annotations

import re

from updater.bazel import rules_python
from updater.commands.init.bazel.hubs import full_label
from updater.commands.init.bazel.replacement import CannotReplace, LostLabels, Replacement
from updater.commands.init.draft import DraftSet, Settings
from updater.commands.init.readers.bazel_calls import is_constant, origin_of, strings
from updater.commands.init.readers.bazel_python import DefaultPython
from updater.commands.init.readers.project import Project
from updater.project.config.bazel_attributes import TOOLCHAIN
from updater.starlark.calls import Call

_GENERATED_KEYWORDS = "name", "python_version", "python_versions", "default_version", "is_default"
_ARCHIVE_KEYWORDS = "sha256", "integrity", "strip_prefix", "type", "patches", "patch_args", "patch_cmds", "patch_strip"


def replace_toolchains(project: Project, sets: list[DraftSet], replacement: Replacement) -> None:
    """Add the settings that register toolchains for some sets as the project does. Raises CannotReplace."""
    assert project.bazel
    is_workspace = project.bazel.mode == "workspace"
    versions = {python.version for draft_set in sets for python in draft_set.pythons}
    not_dev = [
        draft_set
        for draft_set in sets
        if not replacement.set_keys.get(draft_set.name, replacement.bazel).get("dev-dependency")
    ]
    for_dependents = {python.version for draft_set in not_dev for python in draft_set.pythons}
    known_calls = [toolchain.call for toolchain in project.toolchains]
    for call in project.bazel.named("python.toolchain"):
        if call not in known_calls:
            raise CannotReplace(origin_of(call), "the Python of this toolchain is not known")
    replaced = [toolchain for toolchain in project.toolchains if toolchain.python.version in versions]
    if replacement.bazel.get("library"):
        # A toolchain stays where other modules get it and would not get the generated one, or the other way around.
        replaced = [
            toolchain
            for toolchain in replaced
            if project.bazel.is_dev(toolchain.call) == (toolchain.python.version not in for_dependents)
        ]
    for toolchain in project.toolchains:
        if is_workspace and toolchain not in replaced:
            summary = f"no lock is for Python {toolchain.python}, and a generated WORKSPACE has one toolchain at a time"
            raise CannotReplace(origin_of(toolchain.call), summary)

    calls = list(dict.fromkeys(toolchain.call for toolchain in replaced))
    attributes = _common_attributes(calls)
    if attributes:
        replacement.bazel["toolchain"] = attributes
    replacement.calls += calls
    _keep_default_python(project, versions, calls, replacement)
    if is_workspace:
        _keep_repository_names(calls, replacement)


def _keep_repository_names(calls: list[Call], replacement: Replacement) -> None:
    """A generated WORKSPACE has one toolchain, for the selected Python. It can take the name of only one."""
    names = [call.string("name") or "" for call in calls]
    if len(calls) == 1 and "python_versions" not in calls[0].keywords:
        if names[0] not in ("", "python"):
            replacement.bazel.setdefault("toolchain", {})["name"] = names[0]
    elif calls:
        reason = "needs a toolchain of its own, and a generated WORKSPACE has one at a time"
        patterns = [rf"@{re.escape(name)}(_\w+)?\b" for name in names]
        replacement.lost_labels.append(LostLabels("|".join([*patterns, 'python_version = "3[0-9.]+"']), reason))


def replace_archive(project: Project, replacement: Replacement) -> None:
    """In a WORKSPACE, the generated files declare rules_python. Keep its checksum and its patches."""
    assert project.bazel
    assert project.rules_python
    assert project.rules_python.release
    call = project.rules_python.call
    urls = [*strings(call.keywords.get("urls")), *strings(call.keywords.get("url"))]
    keywords = {keyword: call.keywords[keyword] for keyword in _ARCHIVE_KEYWORDS if call.keywords.get(keyword)}
    if not is_constant(keywords) or (not urls and "patches" in keywords):
        raise CannotReplace(origin_of(call), "this rules_python cannot be declared as an archive")
    if "patches" in keywords:
        keywords["patches"] = [full_label(project.bazel, label, call) for label in strings(keywords["patches"])]
    if urls:
        # By Bazel's convention the mirrors come first, and repeat the origin's host in their paths.
        origin_url = next((url for url in urls if not re.search(r"://[^/]+/.*\bgithub\.com/", url)), urls[-1])
        replacement.archive = {"url": origin_url, **{key.replace("_", "-"): value for key, value in keywords.items()}}
    if len(urls) > 1:
        fix = "list them in mirrors"
        replacement.evidence.not_adopted(origin_of(call, "urls"), "the mirrors of rules_python are not copied", fix)
    replacement.calls.append(call)


def _common_attributes(calls: list[Call]) -> Settings:
    all_attributes = []
    for call in calls:
        attributes = {key: value for key, value in call.keywords.items() if key not in _GENERATED_KEYWORDS}
        for keyword, value in attributes.items():
            if keyword not in TOOLCHAIN or not is_constant(value):
                raise CannotReplace(origin_of(call, keyword), f"{keyword} cannot be passed on to a toolchain")
        all_attributes.append(attributes)

    common: Settings = {}
    for call, attributes in zip(calls, all_attributes, strict=True):
        for keyword, value in attributes.items():
            # A switch that only some toolchains turn on does the others no harm.
            is_missing_elsewhere = value is not True and any(keyword not in other for other in all_attributes)
            if common.setdefault(keyword, value) != value or is_missing_elsewhere:
                raise CannotReplace(origin_of(call, keyword), f"the toolchains differ in {keyword}")
    return common


def _keep_default_python(project: Project, versions: set[str], replaced: list[Call], replacement: Replacement) -> None:
    assert project.bazel
    default = project.default_python
    if default and default.python and default.python.version in versions and _can_generate(project, default, replaced):
        replacement.bazel["default-python"] = default.python.version
        replacement.evidence.fact(origin_of(default.call), f"the default Python is {default.python}")
        if default.call.name == "python.defaults":
            replacement.calls.append(default.call)
    elif default and default.call in replaced:
        raise CannotReplace(origin_of(default.call), "the default Python is not known")
    elif default or (project.bazel.mode == "bzlmod" and (project.toolchains or project.hubs)):
        # The call that chooses it stays or, with none, rules_python's own default does.
        replacement.bazel["default-python"] = False
        if default:
            replacement.evidence.fact(origin_of(default.call), "the default Python is chosen here, and stays so")


def _can_generate(project: Project, default: DefaultPython, replaced: list[Call]) -> bool:
    """A toolchain that stays is made the default by its own call, or by a generated `python.defaults`."""
    if default.call in replaced or default.call.name == "python.defaults":
        return True
    release = project.rules_python and project.rules_python.release
    return "is_default" not in default.call.keywords and bool(release and release.since(rules_python.DEFAULTS))
