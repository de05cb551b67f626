"""Small shared libraries, among them stand-ins for NVIDIA's driver and runtime."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

DRIVER = """
#include <stdlib.h>
#include <string.h>
int cuInit(int flags) { const char *seen = getenv("CUDA_VISIBLE_DEVICES"); return seen && !*seen ? 100 : 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Stand-in GPU"); return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
"""
RUNTIME = """
#include <stdlib.h>
#include <string.h>
int cudaMalloc(void **place, size_t size) { return !(*place = malloc(size)); }
int cudaMemcpy(void *to, const void *from, size_t size, int kind) { memcpy(to, from, size); return 0; }
int cudaFree(void *place) { free(place); return 0; }
const char *cudaGetErrorString(int status) { return "stand-in"; }
"""


@cache
def library(source="int answer(void) { return 42; }", *flags, links=""):
    """Return the bytes of a shared library. `links` is the name of another that it needs."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    with tempfile.TemporaryDirectory() as folder:
        if links:
            Path(folder, links).write_bytes(library("int needed;", f"-Wl,-soname,{links}"))
            flags += "-Wl,--no-as-needed", f"-L{folder}", f"-l:{links}"
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", f"{folder}/out", *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return Path(folder, "out").read_bytes()
