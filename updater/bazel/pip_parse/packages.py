"""The settings of [tool.updater.bazel.packages], in the terms of pip.parse and pip_parse."""

from __future__ import annotations

from collections.abc import Iterable

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.labels import label_path
from updater.bazel.syntax import Expression, Extension, call
from updater.model.errors import UsageError
from updater.model.lock import Pin
from updater.model.release import is_wheel
from updater.project.config.bazel_packages import PackageSettings
from updater.system.text import read_text

_MODIFICATIONS = "updater_whl_mods"


def package_arguments(context: Context, pins: Iterable[Pin]) -> dict[str, object]:
    """Return the arguments that give these pins their build content and aliases."""
    packages = _settings_of(context, pins)
    aliases = {_normalized(name): list(package.aliases) for name, package in packages.items() if package.aliases}
    annotated = [name for name, package in packages.items() if _has_build_content(package)]
    if context.is_bzlmod:
        modifications = {f"@{_MODIFICATIONS}//:{name}.json": _modification_key(context, name) for name in annotated}
        return {"extra_hub_aliases": aliases, "whl_modifications": modifications}
    annotations = {name: _annotation(context, name) for name in annotated}
    return {"extra_hub_aliases": aliases, "annotations": annotations}


def annotated_packages(context: Context) -> dict[str, PackageSettings]:
    """Return the locked packages that have build content."""
    packages = _settings_of(context, context.pins)
    return {name: package for name, package in packages.items() if _has_build_content(package)}


def modifications_repository(context: Context) -> list[str]:
    """Return the repository that `whl_mods_tags` fills, if any package needs it."""
    return [_MODIFICATIONS] if annotated_packages(context) else []


def whl_mods_tags(context: Context, pip: Extension, global_names: dict[str, str]) -> list[str]:
    """Return a pip.whl_mods for each package that has build content."""
    return [
        pip.tag(
            "whl_mods",
            hub_name=global_names[_MODIFICATIONS],
            whl_name=name,
            additive_build_content=package.build_content or None,
            additive_build_content_file=package.build_content_file or None,
        )
        for name, package in annotated_packages(context).items()
    ]


def override_tags(context: Context, pip: Extension) -> list[str]:
    """Return a pip.override for each locked wheel of a patched package, since each names one file."""
    tags = []
    for name, package in context.settings.packages.items():
        if package.patches:
            files = {file.name for pin in context.pins if pin.name == name for file in pin.files}
            for wheel in sorted(filter(is_wheel, files)):
                tags.append(pip.tag("override", file=wheel, patches=package.patches, patch_strip=package.patch_strip))
    return tags


def _settings_of(context: Context, pins: Iterable[Pin]) -> dict[str, PackageSettings]:
    locked = {pin.name for pin in pins}
    return {name: package for name, package in context.settings.packages.items() if name in locked}


def _has_build_content(package: PackageSettings) -> bool:
    return bool(package.build_content or package.build_content_file)


def _normalized(name: str) -> str:
    return name.replace("-", "_")


def _modification_key(context: Context, name: str) -> str:
    """The name under which pip.parse looks for a package's modifications."""
    return _normalized(name) if context.release.since(rules_python.NORMALIZED_MODIFICATIONS) else name


def _annotation(context: Context, name: str) -> Expression:
    """package_annotation takes no file, so the text of `build-content-file` is copied."""
    package = context.settings.packages[name]
    text: str | None = package.build_content
    if package.build_content_file:
        path = label_path(package.build_content_file)
        text = read_text(context.config.root, path) if path else None
    if text is None:
        raise UsageError(
            f"build-content-file: {package.build_content_file} is not a file in this workspace",
            fix="name a source file here, or use build-content: WORKSPACE mode copies the text",
            path=context.config.name,
            line=package.line,
        )
    return Expression(call("package_annotation", additive_build_content=text))
