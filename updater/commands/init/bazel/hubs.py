"""Turning a hub's calls into `hub`, `pip-parse` and the settings of packages."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from updater.commands.init.bazel.replacement import CannotReplace, LostLabels, Replacement
from updater.commands.init.draft import DraftSet, Settings
from updater.commands.init.readers.bazel_calls import BazelCalls, is_constant, origin_of, strings
from updater.commands.init.readers.bazel_hubs import LOCK_KEYWORDS, VARIABLE_WITH_DEFAULT, Hub
from updater.commands.init.readers.project import Project
from updater.model.filenames import name_and_version
from updater.project.config.bazel_attributes import PIP_PARSE
from updater.starlark.calls import Call, CallResult
from updater.starlark.operations import Symbol
from updater.system.secrets import has_literal_credentials

_GENERATED_KEYWORDS = {
    *("name", "hub_name", "python_version", "default_version", "requirements_by_platform", "target_platforms"),
    *LOCK_KEYWORDS,
}
_BUILD_CONTENT_KEYS = {"additive_build_content": "build-content", "additive_build_content_file": "build-content-file"}
# The fields of the JSON that package_annotation returns.
_ANNOTATION_DEFAULTS: Settings = {
    "additive_build_content": None,
    "copy_executables": {},
    "copy_files": {},
    "data": [],
    "data_exclude_glob": [],
    "srcs_exclude_glob": [],
}
_INDEX_ARGUMENT = re.compile(r"(-i|--index-url|--extra-index-url)($|[= ])")


@dataclass
class _CallSettings:
    """What one pip.parse or pip_parse sets, apart from its lock and its Python."""

    attributes: Settings = field(default_factory=dict)
    packages: dict[str, Settings] = field(default_factory=dict)


def replace_hub(project: Project, hub: Hub, sets: list[DraftSet], replacement: Replacement) -> None:
    """Add the settings that declare a hub as its calls do. Raises CannotReplace, having added nothing."""
    bazel = project.bazel
    assert bazel
    first_call = hub.calls[0]
    _require_adopted_locks(hub, sets)
    by_call = {call: _read_call(project, call) for call in hub.calls}
    settings = by_call[first_call]
    for call, other in by_call.items():
        if (other.attributes, other.packages) != (settings.attributes, settings.packages):
            raise CannotReplace(origin_of(call), f"the calls of @{hub.name} have different attributes")
    packages = replacement.bazel.get("packages", {})
    for name, package in settings.packages.items():
        if packages.get(name, package) != package:
            raise CannotReplace(origin_of(first_call), f"another hub has other settings for {name}")
    install_calls = _install_calls(bazel, hub)
    is_dev = _is_dev_hub(bazel, hub)
    _require_no_inner_repository(bazel, hub)

    visible_name = _visible_name(bazel, hub.name)
    attributes = settings.attributes | ({"hub_name": hub.name} if visible_name != hub.name else {})
    for draft_set in sets:
        replacement.set_keys[draft_set.name] = {"hub": visible_name, "pip-parse": attributes, "dev-dependency": is_dev}
    if settings.packages:
        replacement.bazel["packages"] = packages | settings.packages
    replacement.calls += [*hub.calls, *install_calls]
    replacement.repositories.add(hub.name)
    if first_call.name == "multi_pip_parse":
        replacement.lost_labels.append(LostLabels(rf"@{re.escape(hub.name)}_3[\w.-]*", "is for one of several Pythons"))
    for keyword in first_call.keywords:
        if keyword in (*settings.attributes, "extra_hub_aliases", "whl_modifications", "annotations"):
            replacement.evidence.fact(origin_of(first_call, keyword), f"@{hub.name} has {keyword}")


def replace_modifications(bazel: BazelCalls, replacement: Replacement) -> None:
    """Also replace the pip.whl_mods calls that the settings of packages cover, unless a hub that stays may use them."""
    if any("whl_modifications" in call.keywords for call in _remaining_hub_calls(bazel, replacement)):
        return
    packages = replacement.bazel.get("packages", {})
    tags = bazel.named("pip.whl_mods")
    for tag in tags:
        content = _build_content(bazel, tag)
        if content and content.items() <= packages.get(_package_of(tag), {}).items():
            replacement.calls.append(tag)
    kept_repositories = {tag.string("hub_name") for tag in tags if tag not in replacement.calls}
    replacement.repositories |= {str(tag.string("hub_name")) for tag in tags} - kept_repositories


def replace_overrides(bazel: BazelCalls, replacement: Replacement) -> None:
    """Turn pip.override calls into `patches`. That setting is for every wheel of a package, and a call for one."""
    tags_by_package: dict[str, list[Call]] = {}
    for tag in bazel.named("pip.override"):
        name, _ = name_and_version(tag.string("file") or "") or ("", None)
        tags_by_package.setdefault(name, []).append(tag)
    for name, (tag, *others) in tags_by_package.items():
        is_only_wheel = not others and (tag.string("file") or "").endswith("-any.whl")
        if is_only_wheel and is_constant(dict(tag.keywords)) and not _remaining_hub_calls(bazel, replacement):
            patches = [full_label(bazel, label, tag) for label in strings(tag.keywords.get("patches"))]
            package = replacement.bazel.setdefault("packages", {}).setdefault(name, {})
            package |= {"patches": patches, "patch-strip": tag.keywords.get("patch_strip", 0)}
            replacement.calls.append(tag)
            replacement.evidence.fact(origin_of(tag), f"{name} is patched")
        else:
            summary = "this pip.override stays. It names one wheel, so change it whenever that pin moves"
            replacement.evidence.note(origin_of(tag), summary)


def _remaining_hub_calls(bazel: BazelCalls, replacement: Replacement) -> list[Call]:
    return [call for call in bazel.named("pip.parse") if call not in replacement.calls]


def full_label(bazel: BazelCalls, label: str, call: Call) -> str:
    """Return a label in a form that means the same in every package."""
    if label.startswith(("@", "//")):
        return label
    package = "" if bazel.mode == "bzlmod" else posixpath.dirname(call.entry)
    return f"//{package}:{label.removeprefix(':')}"


def _require_adopted_locks(hub: Hub, sets: list[DraftSet]) -> None:
    origin = origin_of(hub.calls[0])
    if hub.calls[0].name not in ("pip.parse", "pip_parse", "pip_install", "multi_pip_parse"):
        raise CannotReplace(origin, f"{hub.calls[0].name} does more than declare a hub")
    if not hub.is_complete:
        raise CannotReplace(origin, "not all the locks and Pythons of this hub are known")
    for use in hub.uses:
        if use.python is None:
            raise CannotReplace(use.origin, f"@{hub.name} does not use one of the project's toolchains")
        locks = [lock for draft_set in sets for lock in draft_set.existing_locks]
        if use.lock_path not in [lock.path for lock in locks]:
            raise CannotReplace(use.origin, f"{use.lock_path} is not adopted for @{hub.name}")


def _install_calls(bazel: BazelCalls, hub: Hub) -> list[Call]:
    """In a WORKSPACE, the calls that declare a hub's packages. A project may have a copy of that function instead."""
    calls = [call for call in bazel.named("install_deps") if call.origin.startswith(f"@{hub.name}//")]
    for call in calls:
        if call.keywords:
            raise CannotReplace(origin_of(call), "install_deps has arguments")
    if bazel.mode == "workspace" and hub.calls[0].name != "pip_install" and not calls:
        reason = f"the packages of @{hub.name} are not declared by its own install_deps"
        raise CannotReplace(origin_of(hub.calls[0]), reason)
    return calls


def _is_dev_hub(bazel: BazelCalls, hub: Hub) -> bool:
    for call in hub.calls:
        extension = bazel.extension_of(call)
        if extension and extension.keywords.get("isolate"):
            raise CannotReplace(origin_of(extension), "a generated hub cannot be isolated")
        if bazel.is_dev(call) != bazel.is_dev(hub.calls[0]):
            raise CannotReplace(origin_of(call), f"only some calls of @{hub.name} are a dev_dependency")
    return bazel.is_dev(hub.calls[0])


def _require_no_inner_repository(bazel: BazelCalls, hub: Hub) -> None:
    """rules_python names the repository of a wheel after the hub's platforms and its way of downloading."""
    for call in bazel.named("use_repo"):
        if call.arguments and is_pip_extension(call.arguments[0]):
            for name in strings([*call.arguments[1:], *call.keywords.values()]):
                if re.match(rf"{re.escape(hub.name)}_3[0-9]+_", name):
                    raise CannotReplace(origin_of(call), f"@{name} would get another name")


def _read_call(project: Project, call: Call) -> _CallSettings:
    assert project.bazel
    settings = _CallSettings()
    for keyword, value in call.keywords.items():
        if keyword in _GENERATED_KEYWORDS or value is None:
            continue
        if keyword == "python_interpreter_target" and _is_toolchain_interpreter(project, value):
            continue
        if keyword == "annotations" and isinstance(value, dict):
            _read_annotations(call, value, settings)
        elif keyword not in PIP_PARSE and keyword.isidentifier():
            raise CannotReplace(origin_of(call, keyword), f"{keyword} is not an attribute that can be passed on")
        elif not is_constant(value):
            raise CannotReplace(origin_of(call, keyword), f"{keyword} has no constant value")
        elif keyword == "extra_hub_aliases" and isinstance(value, dict):
            for name, aliases in value.items():
                settings.packages.setdefault(canonicalize_name(name), {})["aliases"] = strings(aliases)
        elif keyword == "whl_modifications" and isinstance(value, dict):
            _read_modifications(project.bazel, value, settings)
        else:
            settings.attributes[keyword] = value

    pip_arguments = list(_without_indexes(strings(settings.attributes.pop("extra_pip_args", []))))
    if pip_arguments:
        settings.attributes["extra_pip_args"] = pip_arguments
    if any(map(has_literal_credentials, re.findall(r'https?://[^\s"]+', json.dumps(settings.attributes)))):
        raise CannotReplace(origin_of(call), "an attribute has a login, which is not copied")
    return settings


def _is_toolchain_interpreter(project: Project, value: Any) -> bool:
    """Whether it is the interpreter that the generated call uses anyway."""
    assert project.bazel
    if project.bazel.mode == "bzlmod":
        return isinstance(value, str) and bool(re.fullmatch(r"@python_3_[0-9_]+_host//:python", value))
    values = value.values() if isinstance(value, dict) else [value]
    labels = [str(item.label if isinstance(item, Symbol) else item) for item in values]
    prefixes = tuple(f"@{toolchain.repository}" for toolchain in project.toolchains)
    return all(label.startswith(prefixes) for label in labels)


def _read_annotations(call: Call, annotations: dict[Any, Any], settings: _CallSettings) -> None:
    for name, value in annotations.items():
        keywords = dict(value.call.keywords) if isinstance(value, CallResult) and not value.call.arguments else None
        if keywords is None or not is_constant(keywords) or not keywords.keys() <= _ANNOTATION_DEFAULTS.keys():
            raise CannotReplace(origin_of(call, "annotations"), f"the annotation of {name} cannot be passed on")
        if list(keywords) == ["additive_build_content"]:
            package = settings.packages.setdefault(canonicalize_name(name), {})
            package["build-content"] = keywords["additive_build_content"]
        else:
            settings.attributes.setdefault("annotations", {})[name] = json.dumps(_ANNOTATION_DEFAULTS | keywords)


def _read_modifications(bazel: BazelCalls, modifications: dict[str, Any], settings: _CallSettings) -> None:
    """One that does more than add to a BUILD file is passed on, and its pip.whl_mods stays."""
    tags = {_label_of(tag): tag for tag in bazel.named("pip.whl_mods")}
    for label, name in modifications.items():
        content = _build_content(bazel, tags[label]) if label in tags else {}
        if content and canonicalize_name(str(name)) == _package_of(tags[label]):
            settings.packages.setdefault(_package_of(tags[label]), {}).update(content)
        else:
            settings.attributes.setdefault("whl_modifications", {})[label] = name


def _label_of(tag: Call) -> str:
    return f"@{tag.string('hub_name')}//:{tag.string('whl_name')}.json"


def _package_of(tag: Call) -> str:
    return canonicalize_name(tag.string("whl_name") or "")


def _build_content(bazel: BazelCalls, tag: Call) -> Settings:
    """The setting that does all that a pip.whl_mods does, or nothing."""
    keywords = [keyword for keyword in tag.keywords if keyword not in ("hub_name", "whl_name")]
    value = tag.string(keywords[0]) if len(keywords) == 1 and keywords[0] in _BUILD_CONTENT_KEYS else None
    if not value:
        return {}
    return {_BUILD_CONTENT_KEYS[keywords[0]]: full_label(bazel, value, tag) if keywords[0].endswith("file") else value}


def _without_indexes(arguments: list[str]) -> Iterator[str]:
    """The generated call names the configured indexes. It has no way to say `${VAR:-default}`, so that stays."""
    words = iter(arguments)
    for word in words:
        found = _INDEX_ARGUMENT.match(word)
        argument = f"{word}={next(words, '')}" if found and not found[2] else word
        if not found or VARIABLE_WITH_DEFAULT.search(argument):
            yield argument


def _visible_name(bazel: BazelCalls, hub_name: str) -> str:
    """`use_repo(pip, deps = "hub")` makes the labels start with @deps."""
    for call in bazel.named("use_repo"):
        for alias, name in call.keywords.items():
            if name == hub_name and is_pip_extension(call.arguments[0] if call.arguments else None):
                return alias
    return hub_name


def is_pip_extension(value: Any) -> bool:
    """Return whether a value is the result of `use_extension` for rules_python's pip."""
    return isinstance(value, Symbol) and value.source == "pip"
