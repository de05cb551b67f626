"""Which wheels, targets and extras a command line means."""

from __future__ import annotations

import glob
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from updater.lockfile.workspace import select_locks
from updater.model.errors import Refusal, UsageError
from updater.model.filenames import SAFE_FILENAME, source_stem
from updater.model.markers import supports_python
from updater.model.release import wheel_tags
from updater.model.target import Python, Target
from updater.project.config.loader import Config
from updater.project.config.table import suggest_spelling
from updater.project.config.wheel import WheelSettings
from updater.wheeltest.checks.metadata import declared_extras, requires_python
from updater.wheeltest.wheel import Wheel


def find_wheels(arguments: Sequence[str]) -> list[Wheel]:
    """A folder stands for its wheels. A pattern is expanded here, since a Windows shell does not."""
    paths: list[Path] = []
    for argument in arguments:
        if Path(argument).is_dir():
            found = sorted(Path(argument).glob("*.whl"))
        else:
            found = [Path(argument)] if Path(argument).exists() else sorted(map(Path, glob.glob(argument)))  # noqa: PTH207
        if not found:
            raise UsageError(f"there is no wheel at {argument}", fix="build it first, or check the path")
        paths += found
    # `dist/*` takes in the source archive too.
    paths = [path for path in paths if not source_stem(path.name)] or paths
    wheels: dict[str, Wheel] = {}
    for path in paths:
        try:
            # A link's own name counts, as Bazel's runfiles may point to a file named by its hash.
            wheel = Wheel.at(path.parent.resolve() / path.name)
        except ValueError:
            wheel = None
        if not wheel or not SAFE_FILENAME.fullmatch(path.name):
            fix = "keep the name that the build gave it, such as pkg-1.0-py3-none-any.whl"
            raise UsageError(f"{path} is not named like a wheel", fix=fix)
        if not wheel.path.is_file():
            raise UsageError(f"{path} is not a file")
        if wheels.setdefault(path.name, wheel) != wheel:
            raise UsageError(f"two of the wheels are called {path.name}", fix="test them in separate runs")
    return list(wheels.values())


def configured_targets(
    config: Config, sets: Collection[str], pythons: Collection[Python], platforms: Collection[str]
) -> list[tuple[str, Target]]:
    """Each with the name of its set."""
    targets = [(spec.set_name, target) for spec in select_locks(config, sets, pythons) for target in spec.targets]
    known = {target.platform.name for _, target in targets}
    for name in platforms:
        if name not in known:
            raise UsageError(
                f"the platform {name} is not configured", path=config.name, fix=suggest_spelling(name, known)
            )
    return [(name, target) for name, target in targets if not platforms or target.platform.name in platforms]


def misfit(wheel: Wheel, target: Target) -> str:
    """Why the wheel does not install there. Empty if it does."""
    if target.rank(tags := wheel_tags(wheel.path.name)) is None:
        return f"{tags} does not install on Python {target.python}, {target.platform.description}"
    needed = requires_python(wheel)
    return "" if supports_python(needed, target.python) else f"it needs Python {needed}"


def host_for(wheel: Wheel, target: Target) -> Target | None:
    """The target, with its floor raised if the wheel needs that. None where no host of it could install the wheel."""
    tags = wheel_tags(wheel.path.name)
    if target.rank(tags) is None and (floor := target.min_version_needed([tags])):
        target = Target(target.python, replace(target.platform, min_version=floor))
    return None if misfit(wheel, target) else target


def extras_for(
    wheel: Wheel, wheels: Sequence[Wheel], asked: Sequence[str] | None, settings: WheelSettings
) -> list[str]:
    """With none asked for, those configured, less any that belongs to another of the packages under test."""
    if asked is not None:
        return sorted(set(asked), key=lambda name: (name != "and-cuda", name))
    others = {extra for other in wheels if other.name != wheel.name for extra in _declared(other)}
    return [extra for extra in settings.extras if extra in _declared(wheel) or extra not in others]


def _declared(wheel: Wheel) -> frozenset[str]:
    """A wheel that cannot be read is reported by its own steps."""
    try:
        return declared_extras(wheel)
    except Refusal:
        return frozenset()
