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
from updater.model.target import OLDEST_MINOR, PLATFORMS, Platform, Python, Target
from updater.project.config.loader import Config
from updater.project.config.table import suggest_spelling
from updater.project.config.wheel import WheelSettings, sort_extras, split_extra
from updater.system.interpreters import current_python, installed_pythons
from updater.wheeltest.wheel import Wheel

_NEWEST_MINOR = 30


def find_wheels(arguments: Sequence[str]) -> list[Wheel]:
    """Return the wheels that files, folders and patterns name. Raises UsageError."""
    paths = [path for argument in arguments for path in _expand(argument)]
    # `dist/*` matches the source archive too.
    paths = [path for path in paths if not source_stem(path.name)] or paths
    wheels: dict[str, Wheel] = {}
    for path in paths:
        wheel = _wheel_at(path)
        if wheels.setdefault(path.name, wheel) != wheel:
            raise UsageError(f"two of the wheels are called {path.name}", fix="test them in separate runs")
    return list(wheels.values())


def configured_targets(
    config: Config, sets: Collection[str], pythons: Collection[Python], platforms: Collection[str]
) -> list[tuple[str, Target]]:
    """Return the targets that `--set`, `--python` and `--platform` select, each with the name of its set."""
    targets = [(spec.set_name, target) for spec in select_locks(config, sets, pythons) for target in spec.targets]
    configured = {target.platform.name for _, target in targets}
    for platform in platforms:
        if platform not in configured:
            fix = suggest_spelling(platform, configured)
            raise UsageError(f"the platform {platform} is not configured", path=config.name, fix=fix)
    return [(name, target) for name, target in targets if not platforms or target.platform.name in platforms]


def pythons_to_test(
    config: Config, set_name: str, chosen: Sequence[Python], wheels: Sequence[Wheel], platform: Platform
) -> list[Python]:
    """Return those of `--python`, or else the configured ones, or else the installed ones that a wheel fits."""
    lock_set = config.lock_set(set_name)
    configured = lock_set.pythons if "python" in config.settings_of(set_name) else ()
    if chosen:
        # 3.12 selects a configured 3.12.8.
        by_version = {python.sort_key: python for python in (*chosen, *configured)}
        return [by_version[version] for version in sorted({python.sort_key for python in chosen})]
    if configured:
        return list(configured)
    targets = [Target(python, platform) for python in installed_pythons()]
    fitting = [target.python for target in targets if any(_fits(wheel, target) for wheel in wheels)]
    return fitting or [replace(current_python(), patch=None)]


def incompatibility(wheel: Wheel, target: Target) -> str:
    """Return why a wheel does not install on a target, or nothing if it does."""
    tags = wheel_tags(wheel.path.name)
    if target.rank(tags) is None:
        return f"{tags} does not install on Python {target.python}, {target.platform.description}"
    requires_python = wheel.metadata.requires_python
    if not supports_python(requires_python, target.python):
        return f"it needs Python {requires_python}"
    return ""


def host_for(wheel: Wheel, target: Target) -> Target | None:
    """Return the target, with a newer glibc or macOS if the wheel needs one. None if no host of it fits the wheel."""
    tags = wheel_tags(wheel.path.name)
    if target.rank(tags) is None:
        needed = target.min_version_needed([tags])
        if needed:
            target = Target(target.python, replace(target.platform, min_version=needed))
    return None if incompatibility(wheel, target) else target


def any_target_for(wheel: Wheel, pythons: Sequence[Python], platform: Platform) -> Target | None:
    """Return a target that a wheel fits: with one of these Pythons and on this platform if possible."""
    minors = range(OLDEST_MINOR, _NEWEST_MINOR)
    others = [Python(minor, free_threaded=free_threaded) for free_threaded in (False, True) for minor in minors]
    for candidate in platform, *map(Platform.named, PLATFORMS):
        for python in *pythons, *others:
            host = host_for(wheel, Target(python, candidate))
            if host:
                return host
    return None


def extras_for(
    wheel: Wheel,
    wheels: Sequence[Wheel],
    requested: Sequence[str] | None,
    settings: WheelSettings,
    *,
    all_extras: bool = False,
) -> list[str]:
    """Return the extras to test a wheel with: those of `--extra` or, given None, the configured ones.

    One that only another of the packages under test has is left out. One that none has stays, and is reported.
    """
    own_settings = settings.for_package(wheel.name)
    siblings = [other for other in wheels if other.name != wheel.name]
    wanted = [*(own_settings.extras if requested is None else requested), *(_extras_of(wheel) if all_extras else ())]
    extras = []
    for extra in sort_extras(wanted):
        is_own = extra in own_settings.own_extras or declares(wheel, extra)
        if is_own or not any(declares(sibling, extra) for sibling in siblings):
            extras.append(extra)
    return extras


def declares(wheel: Wheel, extra: str) -> bool:
    """Return whether a wheel has an extra, or all parts of `a+b`."""
    return split_extra(extra) <= _extras_of(wheel)


def _extras_of(wheel: Wheel) -> frozenset[str]:
    """The wheel's own steps report it if it cannot be read."""
    try:
        return wheel.extras
    except Refusal:
        return frozenset()


def _fits(wheel: Wheel, target: Target) -> bool:
    try:
        return not incompatibility(wheel, target)
    except Refusal:
        return False


def _expand(argument: str) -> list[Path]:
    path = Path(argument)
    if path.is_dir():
        paths = sorted(path.glob("*.whl"))
    elif path.exists():
        paths = [path]
    else:
        # A Windows shell does not expand patterns.
        paths = sorted(map(Path, glob.glob(argument)))  # noqa: PTH207
    if not paths:
        raise UsageError(f"there is no wheel at {argument}", fix="build it first, or check the path")
    return paths


def _wheel_at(path: Path) -> Wheel:
    fix = "keep the name that the build gave it, such as pkg-1.0-py3-none-any.whl"
    misnamed = UsageError(f"{path} is not named like a wheel", fix=fix)
    if not SAFE_FILENAME.fullmatch(path.name):
        raise misnamed
    try:
        # A link's own name counts, as Bazel's runfiles may point to a file that is named by its hash.
        wheel = Wheel.at(path.parent.resolve() / path.name)
    except ValueError:
        raise misnamed from None
    if not wheel.path.is_file():
        raise UsageError(f"{path} is not a file")
    return wheel
