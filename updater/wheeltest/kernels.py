"""Which GPUs can run the device code of a binary, and which driver that takes."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from updater.wheeltest import cuda
from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.binaries.fatbin import Container, Image
from updater.wheeltest.tags import platforms_of
from updater.wheeltest.wheel import Wheel, unversioned_path

CudaVersion = tuple[int, int]
"""Also stands for the first driver that supports it."""

# A GPU is its compute capability, written as in sm_86.
_GPUS = (30, 35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120)
_ARM_GPUS = (32, 53, 62, 72, 87, 88, 101, 110, 121)
"""Those on one chip with an ARM CPU, as in a Jetson."""
_FUTURE_GPU = 10_000
_KINDS = ("SASS", "PTX")

# The first major version of CUDA that compiles for these architectures.
_FIRST_CUDA = {100: 12, 80: 11, 75: 10, 70: 9}
_CUDA_13_SASS_FORMAT = (1, 8)
_COMPRESSION_FOR_SIZE = (12, 4)
# Their number is the major version of CUDA, which is not so for cuFFT or cuDNN.
_TOOLKIT_LIBRARY = re.compile(r"(?:lib)?(?:cudart|cublas|cublasLt)(?:-[0-9a-f]{8})*(?:\.so\.|64_)(\d\d)")
_DRIVERS = {
    9: {0: 384, 1: 390, 2: 396},
    10: {0: 410, 1: 418, 2: 440},
    11: {0: 450, 1: 455, 2: 460, 3: 465, 4: 470, 5: 495, 6: 510, 7: 515, 8: 520},
    12: {0: 525, 1: 530, 2: 535, 3: 545, 4: 550, 5: 555, 6: 560, 7: 565, 8: 570, 9: 575},
    13: {0: 580, 1: 590},
}


@dataclass(frozen=True)
class Kernels:
    """The device code of one binary."""

    binary: Binary

    @cached_property
    def images(self) -> frozenset[Image]:
        """Every kind of build that it has."""
        return frozenset(image for container in self.binary.device_code for image in container)

    @property
    def serves_future_gpus(self) -> bool:
        """Whether it has PTX, which a driver can compile for a GPU that does not exist yet."""
        return self.serves(_FUTURE_GPU)

    @property
    def is_for_chosen_gpus(self) -> bool:
        """Whether all of it uses features of one architecture or family, so that it cannot be meant for others."""
        return all(image.suffix for image in self.images)

    def serves(self, gpu: int) -> bool:
        """Return whether most of its containers load on a GPU.

        Not all: a library has some for one GPU alone. Not any: those of a statically linked library would hide a loss.
        """
        return self._most_load(gpu, _KINDS)

    def needs_compiling(self, gpu: int) -> bool:
        """Return whether a GPU that it serves has only PTX."""
        return not self._most_load(gpu, ("SASS",))

    def driver_for(self, gpu: int) -> CudaVersion:
        """Return the oldest driver that can load it for a GPU that it serves, as far as the file shows."""
        # Machine code runs on every driver of its major version. PTX needs one as new as the compiler.
        ptx = [image for image in self.images if image.kind == "PTX" and _runs_on(image, gpu)]
        compilers = [_compiler_of(image) for image in ptx] if self.needs_compiling(gpu) else []
        return max([self._oldest_driver, *compilers])

    @cached_property
    def _oldest_driver(self) -> CudaVersion:
        majors = [_compiler_of(image)[0] for image in self.images]
        majors += [int(found[1]) for name in self.binary.needed if (found := _TOOLKIT_LIBRARY.match(name))]
        if any(image.is_compressed_for_size for image in self.images):
            return max((max(majors), 0), _COMPRESSION_FOR_SIZE)
        return max(majors), 0

    @cached_property
    def containers(self) -> Counter[Container]:
        """How many it has with each set of builds."""
        containers = Counter(self.binary.device_code)
        # nvcc links one more container into each binary, with no kernel and no PTX.
        for container in containers:
            machine_code = frozenset(image for image in container if image.kind == "SASS")
            if machine_code != container and machine_code in containers:
                return containers - Counter([machine_code])
        return containers

    @cached_property
    def _needed_containers(self) -> int:
        """All of them or, in a library that has a set for each GPU and picks one itself, as cuRAND does, one set."""
        total = self.containers.total()
        if any(2 * self._loading(image.architecture, _KINDS) > total for image in self.images):
            return total
        return max(self.containers.values())

    def _most_load(self, gpu: int, kinds: Collection[str]) -> bool:
        return 2 * self._loading(gpu, kinds) > self._needed_containers

    def _loading(self, gpu: int, kinds: Collection[str]) -> int:
        return sum(
            number
            for container, number in self.containers.items()
            if any(image.kind in kinds and _runs_on(image, gpu) for image in container)
        )


def kernels_of(wheel: Wheel) -> dict[str, Kernels]:
    """Return the device code of each binary that has some, by installed path."""
    return {path: Kernels(binary) for path, binary in wheel.binaries.items() if binary.device_code}


def own_kernels(kernels: Mapping[str, Kernels]) -> dict[str, Kernels]:
    """Leave out the bundled copies of NVIDIA's libraries, which serve every GPU, unless there is nothing else."""
    return {path: code for path, code in kernels.items() if not _is_nvidias(path)} or dict(kernels)


def alternatives(kernels: Mapping[str, Kernels]) -> list[dict[str, Kernels]]:
    """Group binaries whose names differ only in numbers: builds for each GPU or each CUDA, of which one is loaded."""
    groups: dict[str, dict[str, Kernels]] = {}
    for path, code in kernels.items():
        groups.setdefault(re.sub(r"\d+a?", "", unversioned_path(path)), {})[path] = code
    return list(groups.values())


def driver_needed(kernels: Mapping[str, Kernels], gpu: int) -> CudaVersion:
    """Return the oldest driver with which all that serves a GPU loads on it."""
    drivers = [
        min((code.driver_for(gpu) for code in builds.values() if code.serves(gpu)), default=(0, 0))
        for builds in alternatives(kernels)
    ]
    return max(drivers, default=(0, 0))


def known_gpus(wheel: Wheel, kernels: Iterable[Kernels]) -> list[int]:
    """Return the GPUs that a host of the wheel's platform can have, with any newer one that the code names."""
    named = {image.architecture for code in kernels for image in code.images}
    gpus = {*_GPUS, *_ARM_GPUS, *named}
    platforms = platforms_of(wheel)
    if platforms and not any("aarch64" in platform.architectures for platform in platforms):
        gpus -= set(_ARM_GPUS)
    return sorted(gpus)


def name_gpus(gpus: Iterable[int]) -> str:
    """Return compute capabilities as NVIDIA writes them, such as "8.6, 9.0"."""
    return ", ".join(f"{gpu // 10}.{gpu % 10}" for gpu in sorted(gpus))


def name_driver(version: CudaVersion) -> str:
    """Return words such as "driver 525 (CUDA 12.0)"."""
    major, minor = version
    release = _DRIVERS.get(major, {}).get(minor)
    if release:
        return f"driver {release} (CUDA {major}.{minor})"
    return f"a driver for CUDA {major}.{minor}" if major else "any driver"


def name_images(code: Kernels) -> str:
    """Return the builds in nvcc's words, such as "sm_80 sm_90a compute_80"."""
    counts = Counter(
        build
        for container in code.containers.elements()
        for build in {(image.kind == "PTX", image.architecture, image.suffix) for image in container}
    )
    usual, rare = [], []
    for build in sorted(counts):
        is_ptx, architecture, suffix = build
        name = f"{'compute' if is_ptx else 'sm'}_{architecture}{suffix}"
        if 2 * counts[build] > code.containers.total():
            usual.append(name)
        else:
            rare.append(name)
    return " ".join([*usual, f"(only in part: {' '.join(rare)})"] if rare and usual else usual + rare)


def gencode_options(gpus: Collection[int]) -> str:
    """Return the options with which nvcc serves these GPUs. The oldest of a major version serves the rest of it."""
    oldest = {gpu // 10: gpu for gpu in sorted(gpus, reverse=True)}
    return " ".join(f"-gencode arch=compute_{gpu},code=sm_{gpu}" for gpu in sorted(oldest.values()))


def _runs_on(image: Image, gpu: int) -> bool:
    if image.suffix == "a":
        return gpu == image.architecture
    if image.kind == "PTX" and not image.suffix:
        return gpu >= image.architecture
    return gpu >= image.architecture and gpu // 10 == image.architecture // 10


def _compiler_of(image: Image) -> CudaVersion:
    """The oldest CUDA that can have built an image."""
    if image.kind == "SASS":
        # CUDA 12 writes this format only for the architectures from sm_100 on.
        if image.version == _CUDA_13_SASS_FORMAT and image.architecture < 100:
            return 13, 0
        if image.architecture == 110:
            return 13, 0
        return next((major for first, major in _FIRST_CUDA.items() if image.architecture >= first), 0), 0
    # PTX 7.0 came with CUDA 11.0, and the two count in step but for these gaps.
    major, minor = image.version
    if major == 6:
        return (10, minor - 3) if minor >= 3 else (9, minor)
    return major + 4, minor + 1 if major == 8 and minor >= 6 else minor


def _is_nvidias(path: str) -> bool:
    name = posixpath.basename(unversioned_path(path))
    return cuda.is_cuda_library(name if name.startswith("lib") else "lib" + name.partition("64_")[0])
