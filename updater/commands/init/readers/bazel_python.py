"""A project's release of rules_python, its toolchains and its default Python."""

from __future__ import annotations

import re
from dataclasses import dataclass

from updater.commands.init.evidence import Evidence
from updater.commands.init.readers.bazel_calls import BazelCalls, is_about_rules_python, origin_of, strings
from updater.commands.init.readers.recipe import parse_python
from updater.model.target import Python
from updater.project.config.bazel import RulesRelease
from updater.starlark.calls import Call

_RELEASE = re.compile(r"(?<![0-9.])[0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}(?:-rc[0-9]{1,3})?(?![0-9])")


@dataclass(frozen=True)
class RulesPython:
    """The call that decides which rules_python is used."""

    call: Call
    release: RulesRelease | None
    """None for a commit, a local path, or a version that is not constant."""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """One Python that Bazel can build with."""

    python: Python
    call: Call
    repository: str = ""
    """Its name in a WORKSPACE."""


@dataclass(frozen=True)
class DefaultPython:
    """The call that chooses the Python of a build with no flag."""

    call: Call
    python: Python | None
    """None if a file or a variable chooses."""


def read_rules_python(bazel: BazelCalls) -> RulesPython | None:
    """Return the project's own declaration of rules_python, if it has one."""
    calls = [call for call in bazel.calls if is_about_rules_python(call) and call.name != "module"]
    wrappers = {caller for call in calls for caller in call.callers}
    found = [RulesPython(call, _release_of(call)) for call in calls if call not in wrappers]
    if bazel.mode == "bzlmod":
        # An override wins over the bazel_dep.
        found.sort(key=lambda declaration: declaration.call.name == "bazel_dep")
    return next((declaration for declaration in found if declaration.release), found[0] if found else None)


def read_toolchains(bazel: BazelCalls, evidence: Evidence) -> list[Toolchain]:
    """Return the toolchains whose version is known."""
    toolchains = []
    for call in bazel.named("python.toolchain", "python_register_toolchains", "python_register_multi_toolchains"):
        keyword = "python_versions" if "python_versions" in call.keywords else "python_version"
        pythons = [parse_python(version) for version in strings(call.keywords.get(keyword))]
        if not pythons or None in pythons:
            evidence.unevaluated(origin_of(call, keyword), f"the Python of this {call.name} is not known")
        for python in filter(None, pythons):
            toolchains.append(Toolchain(python=python, call=call, repository=call.string("name") or ""))
    return toolchains


def read_default_python(bazel: BazelCalls, toolchains: list[Toolchain]) -> DefaultPython | None:
    """Return the default that the project states, by rules_python's order of precedence."""
    for call in bazel.named("python.defaults"):
        is_fixed = set(call.keywords) == {"python_version"}
        return DefaultPython(call, parse_python(call.string("python_version") or "") if is_fixed else None)
    for call in bazel.named("python.toolchain"):
        if call.keywords.get("is_default"):
            is_fixed = call.keywords["is_default"] is True
            return DefaultPython(call, parse_python(call.string("python_version") or "") if is_fixed else None)
    for call in bazel.named("python_register_multi_toolchains"):
        if call.string("default_version"):
            return DefaultPython(call, parse_python(call.keywords["default_version"]))
    # A module's only toolchain is its default. In a WORKSPACE, the first that is registered wins.
    if len(toolchains) == 1 or (toolchains and bazel.mode == "workspace"):
        return DefaultPython(toolchains[0].call, toolchains[0].python)
    return None


def _release_of(call: Call) -> RulesRelease | None:
    texts = [text for keyword in ("version", "strip_prefix", "tag") for text in strings(call.keywords.get(keyword))]
    for url in *strings(call.keywords.get("url")), *strings(call.keywords.get("urls")):
        texts.append(url.rpartition("/")[2])
    for text in texts:
        found = _RELEASE.search(text)
        # A module that is always overridden is often asked for as 0.0.0.
        if found and found[0] != "0.0.0":
            return RulesRelease.parse(found[0])
    return None
