"""Copies bytes to a GPU and back, with the CUDA runtime that the extra `and-cuda` installs."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path

_LIBRARY = "nvidia/cuda_runtime/lib/libcudart.so.12"
_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2


class CudaError(RuntimeError):
    """The runtime is missing, or one of its calls failed."""


def find_runtime() -> Path | None:
    """Searches all of sys.path: under Bazel, the other wheel is not beside this package."""
    return next((path for folder in sys.path if (path := Path(folder, _LIBRARY)).is_file()), None)


class Runtime:
    def __init__(self, library: str | None = None) -> None:
        """With no `library`, the extra's. There is no falling back on the system's, which would hide a bad install."""
        if not (path := library or find_runtime()):
            raise CudaError("the CUDA runtime is missing: pip install 'gpu-echo[and-cuda]'")
        self._cuda = ctypes.CDLL(str(path))
        self._cuda.cudaGetErrorString.restype = ctypes.c_char_p

    def echo(self, data: bytes) -> bytes:
        """What comes back from the GPU's memory."""
        size, device, result = ctypes.c_size_t(len(data)), ctypes.c_void_p(), ctypes.create_string_buffer(len(data))
        self._call("cudaMalloc", ctypes.byref(device), size)
        try:
            self._call("cudaMemcpy", device, data, size, _HOST_TO_DEVICE)
            self._call("cudaMemcpy", result, device, size, _DEVICE_TO_HOST)
        finally:
            self._cuda.cudaFree(device)
        return result.raw

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._cuda, function)(*arguments):
            raise CudaError(f"{function}: {self._cuda.cudaGetErrorString(status).decode()}")


def system_runtime() -> Runtime:
    """The mistake that broken.toml tests: ask the loader by a bare name, and get whichever CUDA the host has."""
    try:
        return Runtime("libcudart.so.12")
    except OSError:
        return Runtime("libcudart.so.13")
