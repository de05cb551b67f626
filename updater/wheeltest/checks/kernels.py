"""The step `kernels`: the GPUs that the wheel's device code runs on. It needs no GPU."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.model.wording import abbreviate
from updater.wheeltest.context import WheelSession
from updater.wheeltest.kernels import (
    CudaVersion,
    Kernels,
    alternatives,
    driver_needed,
    gencode_options,
    kernels_of,
    known_gpus,
    name_driver,
    name_gpus,
    name_images,
    own_kernels,
)
from updater.wheeltest.steps import Row, Verdict, skipped
from updater.wheeltest.tags import platforms_of
from updater.wheeltest.wheel import display_path

_UNSEEN = "kernels that are compiled at run time, as by NVRTC, Triton or XLA, and those of dependencies"


def check_kernels(session: WheelSession) -> Verdict:
    """Report the GPUs and the driver of each binary, and check that each of `gpus` has a kernel."""
    wheel = session.wheel
    required = session.settings.gpus
    kernels = kernels_of(wheel)
    if not kernels:
        return _without_kernels(session)
    gpus = sorted({*known_gpus(wheel, kernels.values()), *required})
    own = own_kernels(kernels)
    served = [gpu for gpu in gpus if any(code.serves(gpu) for code in own.values())]
    summary = f"runs on {_name_served(served, own.values())}"
    if served:
        summary += f"; needs {name_driver(min(driver_needed(own, gpu) for gpu in served))}"
    rows = [*_rows(kernels, gpus), ("not seen", _UNSEEN)]
    return Verdict.from_findings(missing_kernels(kernels, required, "which gpus lists"), summary, rows)


def missing_kernels(kernels: Mapping[str, Kernels], gpus: Collection[int], why: str) -> Iterator[Finding]:
    """Yield a finding for each binary that lacks one of these GPUs. `why` says where they are from."""
    own = own_kernels(kernels)
    for builds in alternatives(own):
        missing: dict[Severity, list[int]] = {}
        for gpu in gpus:
            if not any(code.serves(gpu) for code in builds.values()):
                has_other_binary = any(code.serves(gpu) for code in own.values())
                is_optional = has_other_binary and all(_is_for_other_gpus(code, gpu) for code in builds.values())
                missing.setdefault("warning" if is_optional else "error", []).append(gpu)
        for severity, lacking in missing.items():
            names = abbreviate([display_path(path) for path in builds])
            yield Finding(
                code=Code.NO_KERNEL,
                summary=f"{names} has no kernel for compute capability {name_gpus(lacking)}, {why}",
                fix=f"build it with {gencode_options(lacking)}",
                severity=severity,
                details=tuple(dict.fromkeys(f"it has {name_images(code)}" for code in builds.values())),
            )


def _is_for_other_gpus(code: Kernels, gpu: int) -> bool:
    """Whether it may be a faster path for newer hardware, which the package takes only there."""
    return code.is_for_chosen_gpus or all(image.architecture > gpu for image in code.images)


def _without_kernels(session: WheelSession) -> Verdict:
    wheel = session.wheel
    if not session.settings.gpus or any(platform.system == "macOS" for platform in platforms_of(wheel)):
        return skipped("it has no compiled CUDA kernel")
    context = session.context
    if session.settings.gpus == context.settings.gpus:
        for other in context.locker.wheels:
            if other != wheel and (other.name != wheel.name or not platforms_of(wheel)) and kernels_of(other):
                return skipped(f"it has no compiled CUDA kernel, and gpus is checked on {other.path.name}")
    finding = Finding(
        code=Code.NO_KERNEL,
        summary=f"it has no compiled CUDA kernel, and gpus lists {name_gpus(session.settings.gpus)}",
        fix="build it with CUDA or, if its kernels are compiled at run time, remove gpus",
    )
    return Verdict.from_findings([finding])


def _name_served(gpus: Sequence[int], kernels: Collection[Kernels]) -> str:
    text = name_gpus(gpus) or "no known GPU"
    return f"{text} and newer" if any(code.serves_future_gpus for code in kernels) else text


def _rows(kernels: Mapping[str, Kernels], gpus: Sequence[int]) -> Iterator[Row]:
    """Binaries that were built alike share their rows."""
    paths_by_lines: dict[tuple[str, ...], list[str]] = {}
    for path, code in kernels.items():
        served: dict[tuple[bool, CudaVersion], list[int]] = {}
        for gpu in filter(code.serves, gpus):
            served.setdefault((code.needs_compiling(gpu), code.driver_for(gpu)), []).append(gpu)
        lines = [name_images(code)]
        for (from_ptx, driver), group in sorted(served.items()):
            lines.append(f"{name_gpus(group)}: {'compiled from PTX by' if from_ptx else 'with'} {name_driver(driver)}")
        paths_by_lines.setdefault(tuple(lines), []).append(path.rpartition("/")[2])
    for (first, *rest), names in paths_by_lines.items():
        yield abbreviate(names, 1), first
        yield from (("", line) for line in rest)
