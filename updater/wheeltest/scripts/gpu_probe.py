"""The script that asks NVIDIA's driver for its GPUs, and prints the answer as JSON.

`nvidia-smi` would list a GPU that CUDA_VISIBLE_DEVICES hides. A process of its own may crash or hang without harm.
"""

from __future__ import annotations

import ctypes
import json
import re
import sys
from pathlib import Path

_CUDA_ERROR_NO_DEVICE = 100
_COMPUTE_CAPABILITY_MAJOR = 75
_COMPUTE_CAPABILITY_MINOR = 76


def _ask_driver() -> dict[str, object]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return {"absent": "the NVIDIA driver is not installed"}
    device_count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(device_count))
    if status not in (0, _CUDA_ERROR_NO_DEVICE):
        return {"absent": f"the NVIDIA driver failed with CUDA error {status}"}
    if not device_count.value:
        return {"absent": "the NVIDIA driver sees no device"}
    devices = [_device_name(driver, ordinal) for ordinal in range(device_count.value)]
    capabilities = [_compute_capability(driver, ordinal) for ordinal in range(device_count.value)]
    cuda = ctypes.c_int()
    _call_if_present(driver, "cuDriverGetVersion", ctypes.byref(cuda))
    return {
        "devices": devices,
        "capabilities": sorted(set(filter(None, capabilities))),
        "driver": _driver_version(cuda.value),
        "cuda": cuda.value,
    }


def _device_name(driver: ctypes.CDLL, ordinal: int) -> str:
    device = ctypes.c_int(ordinal)
    name = ctypes.create_string_buffer(256)
    _call_if_present(driver, "cuDeviceGet", ctypes.byref(device), ordinal)
    _call_if_present(driver, "cuDeviceGetName", name, len(name) - 1, device)
    return name.value.decode(errors="replace") or f"device {ordinal}"


def _compute_capability(driver: ctypes.CDLL, ordinal: int) -> int:
    device = ctypes.c_int(ordinal)
    major, minor = ctypes.c_int(), ctypes.c_int()
    _call_if_present(driver, "cuDeviceGet", ctypes.byref(device), ordinal)
    _call_if_present(driver, "cuDeviceGetAttribute", ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    _call_if_present(driver, "cuDeviceGetAttribute", ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    return 10 * major.value + minor.value


def _driver_version(cuda: int) -> str:
    parts = []
    maps = Path("/proc/self/maps")
    if maps.exists():
        # The driver's release is only in the real name of its library.
        parts += re.findall(r"libcuda\.so\.([0-9]+\.[0-9.]+)", maps.read_text(errors="replace"))[:1]
    if cuda:
        parts.append(f"for CUDA {cuda // 1000}.{cuda % 1000 // 10}")
    return " ".join(parts) or "of unknown version"


def _call_if_present(driver: ctypes.CDLL, function: str, *arguments: object) -> None:
    """These calls only add to the report, so a GPU counts without them."""
    if hasattr(driver, function):
        getattr(driver, function)(*arguments)


if __name__ == "__main__":
    sys.stdout.write(f"\n{json.dumps(_ask_driver())}")
