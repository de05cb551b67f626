"""Whether a module can `include` the generated statements, or needs them as a block in its MODULE.bazel."""

from __future__ import annotations

import re

from updater.commands.init.bazel.mentions import ProjectTexts
from updater.commands.init.readers.project import Project

_KEYWORDS_FOR_OTHERS = "version", "compatibility_level", "bazel_compatibility"
_BAZEL_WITHOUT_INCLUDE = re.compile(r"\s*([0-6]|7\.[01])\.")


def reason_for_block(project: Project, texts: ProjectTexts) -> str:
    """Return why the module must not use `include`, or nothing if it may."""
    bazel = project.bazel
    assert bazel
    if bazel.mode == "workspace" or bazel.named("include"):
        return ""
    if _BAZEL_WITHOUT_INCLUDE.match(project.tree.text(".bazelversion")):
        return "Bazel has include() only from 7.2 on"
    sign = _sign_of_dependents(project, texts)
    return sign and f"other modules may depend on this one: {sign}"


def _sign_of_dependents(project: Project, texts: ProjectTexts) -> str:
    """Release tools often add the version, so a library may have none."""
    bazel = project.bazel
    assert bazel
    module = next(iter(bazel.named("module")), None)
    name = module and module.string("name")
    if not module or not name:
        return ""
    if (project.tree.root / ".bcr").is_dir():
        return "it has a .bcr folder"
    for keyword in _KEYWORDS_FOR_OTHERS:
        if keyword in module.keywords:
            return f"it has a {keyword}"
    if any(call.keywords.get("dev_dependency") for call in bazel.named("bazel_dep", "use_extension")):
        return "it has a dev_dependency"
    if name.startswith("rules_"):
        return "it is named like a rule set"
    dependency = re.compile(rf"""bazel_dep\(\s*name\s*=\s*["']{re.escape(name)}["']""")
    return "a module in one of its folders does" if any(map(dependency.search, texts.nested_modules())) else ""
