"""The script that asks NVIDIA's driver for its GPUs, and prints the answer as JSON.

`nvidia-smi` would list a GPU that CUDA_VISIBLE_DEVICES hides. A process of its own may crash or hang without harm.
"""

from __future__ import annotations

import ctypes
import json
import re
import sys
from pathlib import Path

_NO_DEVICE = 100


def ask() -> dict[str, object]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return {"absent": "the NVIDIA driver is not installed"}
    number = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(number))
    if status or not number.value:
        reason = "sees no device" if status in (0, _NO_DEVICE) else f"failed with CUDA error {status}"
        return {"absent": f"the NVIDIA driver {reason}"}
    return {"devices": [_name(driver, each) for each in range(number.value)], "driver": _version(driver)}


def _name(driver: ctypes.CDLL, ordinal: int) -> str:
    device, name = ctypes.c_int(ordinal), ctypes.create_string_buffer(256)
    _describe(driver, "cuDeviceGet", ctypes.byref(device), ordinal)
    _describe(driver, "cuDeviceGetName", name, len(name) - 1, device)
    return name.value.decode(errors="replace") or f"device {ordinal}"


def _version(driver: ctypes.CDLL) -> str:
    cuda, maps = ctypes.c_int(), Path("/proc/self/maps")
    _describe(driver, "cuDriverGetVersion", ctypes.byref(cuda))
    release = re.findall(r"libcuda\.so\.([0-9]+\.[0-9.]+)", maps.read_text(errors="replace") if maps.exists() else "")
    parts = [*release[:1], *[f"for CUDA {cuda.value // 1000}.{cuda.value % 1000 // 10}"] * bool(cuda.value)]
    return " ".join(parts) or "of unknown version"


def _describe(driver: ctypes.CDLL, function: str, *arguments: object) -> None:
    """These calls only add to the report, so a GPU counts without them."""
    if hasattr(driver, function):
        getattr(driver, function)(*arguments)


if __name__ == "__main__":
    sys.stdout.write(f"\n{json.dumps(ask())}")
