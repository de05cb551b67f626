"""Lost GPUs, and a newer driver."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest.comparing.comparison import Comparison, matches_path
from updater.wheeltest.kernels import (
    Kernels,
    driver_needed,
    gencode_options,
    kernels_of,
    known_gpus,
    name_driver,
    name_gpus,
    name_images,
    own_kernels,
)
from updater.wheeltest.tags import platforms_of
from updater.wheeltest.wheel import display_path, unversioned_path


def compare_gpus(comparison: Comparison) -> None:
    """Compare each binary with its earlier self, so that one that serves every GPU hides no other's loss."""
    before = kernels_of(comparison.earlier)
    if not before:
        return
    now = _released_kernels(comparison)
    gpus = known_gpus(comparison.wheel, [*before.values(), *now.values()])
    builds_before, builds_now = _by_name(before), _by_name(now)
    own_names = {unversioned_path(path) for path in own_kernels(before)}
    still_there = {unversioned_path(path) for path in comparison.wheel.binaries}
    new = {path: code for path, code in own_kernels(now).items() if unversioned_path(path) not in builds_before}
    for name, old in builds_before.items():
        if name in builds_now:
            _compare(comparison, old, builds_now[name], gpus)
        elif name in own_names:
            # Its kernels may have moved to a new binary or, if it is gone, to any other.
            _compare(comparison, old, new if name in still_there else own_kernels(now), gpus)


def _released_kernels(comparison: Comparison) -> dict[str, Kernels]:
    """Those of the wheel, and of the other packages' wheels for its platform."""
    machines = {(platform.system, platform.machine) for platform in platforms_of(comparison.wheel)}
    kernels: dict[str, Kernels] = {}
    for wheel in reversed(comparison.released):
        theirs = {(platform.system, platform.machine) for platform in platforms_of(wheel)}
        if machines & theirs or not machines or not theirs:
            kernels |= kernels_of(wheel)
    return kernels


def _by_name(kernels: Mapping[str, Kernels]) -> dict[str, dict[str, Kernels]]:
    builds: dict[str, dict[str, Kernels]] = {}
    for path, code in kernels.items():
        builds.setdefault(unversioned_path(path), {})[path] = code
    return builds


def _compare(
    comparison: Comparison, before: Mapping[str, Kernels], now: Mapping[str, Kernels], gpus: Sequence[int]
) -> None:
    earlier = comparison.earlier
    same = [path for path in now if unversioned_path(path) == unversioned_path(min(before))]
    paths = [display_path(path) for path in same or before]
    subject = abbreviate(paths)
    served = [gpu for gpu in gpus if any(code.serves(gpu) for code in before.values())]
    kept = [gpu for gpu in served if any(code.serves(gpu) for code in now.values())]
    entries = {f"gpu:{name_gpus([gpu])}": gpu for gpu in served if gpu not in kept}
    lost = sorted(entries[entry] for entry in comparison.not_allowed(entries))
    if lost and comparison.not_allowed(paths, matches_path):
        allow = ", ".join(f'"gpu:{name_gpus([gpu])}"' for gpu in lost)
        finding = Finding(
            code=Code.LOST_GPU,
            summary=f"{subject} has no kernel for compute capability {name_gpus(lost)}, which {earlier} served",
            fix=f"build it with {gencode_options(lost)} or, if that is intended, add {allow} to allow-removed",
            details=(f"before: {_images(before)}", f"now: {_images(now) or 'no device code'}"),
        )
        comparison.findings.append(finding)
    elif not entries and _serves_future(before) and not _serves_future(now):
        summary = f"{subject} has no PTX for future GPUs, which {earlier} had"
        fix = "add PTX for the newest architecture: -gencode arch=compute_N,code=compute_N"
        comparison.findings.append(Finding(code=Code.LOST_GPU, summary=summary, fix=fix, severity="warning"))

    compiled = [gpu for gpu in kept if _needs_compiling(now, gpu) and not _needs_compiling(before, gpu)]
    if compiled:
        comparison.rows.append((subject, f"the driver now compiles it from PTX on {name_gpus(compiled)}"))
    _compare_drivers(comparison, before, now, kept)


def _compare_drivers(
    comparison: Comparison, before: Mapping[str, Kernels], now: Mapping[str, Kernels], gpus: Sequence[int]
) -> None:
    changes: dict[str, list[int]] = {}
    for gpu in gpus:
        old, new = driver_needed(before, gpu), driver_needed(now, gpu)
        if new > old:
            changes.setdefault(f"{name_driver(new)} in place of {name_driver(old)}", []).append(gpu)
    if changes:
        finding = Finding(
            code=Code.NEWER_DRIVER,
            summary=f"it needs a newer NVIDIA driver than {comparison.earlier} did",
            fix="say so in the release notes, or build with the earlier CUDA Toolkit",
            severity="warning",
            details=tuple(f"on {name_gpus(group)}: {change}" for change, group in changes.items()),
        )
        if finding not in comparison.findings:
            comparison.findings.append(finding)


def _serves_future(builds: Mapping[str, Kernels]) -> bool:
    return any(code.serves_future_gpus for code in builds.values())


def _needs_compiling(builds: Mapping[str, Kernels], gpu: int) -> bool:
    return all(code.needs_compiling(gpu) for code in builds.values())


def _images(builds: Mapping[str, Kernels]) -> str:
    return "; ".join(dict.fromkeys(map(name_images, builds.values())))
