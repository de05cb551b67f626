"""NVIDIA's libraries by name, and this host's GPU."""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from updater.model.errors import EnvironmentFailure
from updater.system import process

TIMEOUT = 60

_GPU_PROBE = Path(__file__).parent / "scripts" / "gpu_probe.py"
_DRIVER = re.compile(r"libcuda|libcudadebugger|libnvidia-.*|libnvcuvid|libnvoptix")
# The CUDA Toolkit and cuDNN. auditwheel appends a hash to the name of a library that it copies in.
_TOOLKIT = re.compile(
    r"lib(cudart|cublas(Lt)?|nvblas|cufftw?|curand|cusolver(Mg)?|cusparse|cupti|cufile\w*|cuinj64|cudnn\w*|npp[cis]\w*"
    r"|nvrtc(-builtins)?(\.alt)?|nvJitLink|nvfatbin|nvjpeg|nvToolsExt|nvvm|nvperf_\w+)(-[0-9a-f]{8})*"
)
# Products that NVIDIA releases on their own. Wheels link them for optional features, and leave them to the user.
_ADD_ON = re.compile(
    r"lib(nvinfer\w*|nvonnxparser|nvparsers|cutensor\w*|cusparseLt|nccl|nvshmem\w*|cudss\w*|cublasmp|cufftMp|cusolverMp"
    r"|custatevec|nvcomp\w*|nvjpeg2k|nvimgcodec)(-[0-9a-f]{8})*"
)


def is_driver(stem: str) -> bool:
    """Return whether a library is part of the driver, which must match the host's kernel and so comes from the host."""
    return bool(_DRIVER.fullmatch(stem))


def is_add_on(stem: str) -> bool:
    """Return whether a library is of TensorRT, NCCL or a like product, rather than of the CUDA Toolkit or cuDNN."""
    return bool(_ADD_ON.fullmatch(stem))


def is_cuda_library(stem: str) -> bool:
    """Return whether a library is one of NVIDIA's, other than the driver."""
    return bool(_TOOLKIT.fullmatch(stem)) or is_add_on(stem)


@dataclass(frozen=True, kw_only=True)
class Gpu:
    """The GPUs that the driver offers, or the reason why there are none."""

    devices: Sequence[str] = ()
    capabilities: Sequence[int] = ()
    """The distinct compute capabilities, with 86 for 8.6."""
    driver: str = ""
    cuda: int = 0
    """The newest CUDA that the driver supports, with 12040 for 12.4."""
    absent: str = ""
    """Why there is no GPU to use."""

    def __str__(self) -> str:
        counts = Counter(self.devices)
        return ", ".join(f"{number} x {name}" if number > 1 else name for name, number in counts.items())

    def require(self) -> None:
        """Raise EnvironmentFailure if there is no GPU."""
        if self.absent:
            fix = "run this on a GPU host, or use --gpu auto"
            raise EnvironmentFailure(f"--gpu require, and there is no GPU: {self.absent}", fix=fix)


def find_gpu(environment: Mapping[str, str]) -> Gpu:
    """Ask the driver for the GPUs that a process with this environment can use."""
    outcome = process.run([sys.executable, "-I", _GPU_PROBE], env=environment, timeout=TIMEOUT)
    last_line = outcome.stdout.rpartition("\n")[2]
    try:
        return Gpu(**json.loads(last_line))
    except ValueError:
        result = f"gave no answer in {TIMEOUT} s" if outcome.timed_out else f"failed with code {outcome.code}"
        return Gpu(absent=f"asking the NVIDIA driver {result}")
