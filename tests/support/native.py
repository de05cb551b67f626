"""Small shared libraries, among them stand-ins for NVIDIA's driver and runtime."""

import shutil
import struct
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
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 9 : 0; return 0; }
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


@cache
def program():
    """Return the bytes of a program that does nothing."""
    library()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-x", "c", "-", "-o", f"{folder}/out"], input="int main() {}", text=True, check=True)
        return Path(folder, "out").read_bytes()


def fatbin(builds, ptx=(8, 0), flags=0):
    """Return one container of CUDA device code with no kernel in it, for builds such as "sm_80 compute_90a"."""
    entries = []
    for build in builds.split():
        kind, architecture = build.split("_")
        suffix = {"a": 1 << 20, "f": 1 << 21}.get(architecture[-1], 0)
        major, minor = (1, 7) if kind == "sm" else ptx
        entry = bytearray(80)
        struct.pack_into("<HHIQ", entry, 0, 2 if kind == "sm" else 1, 0x101, 64, 16)
        struct.pack_into("<HHI", entry, 24, minor, major, int(architecture.rstrip("af")))
        struct.pack_into("<Q", entry, 40, flags | suffix)
        entries.append(entry)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 80 * len(entries)) + b"".join(entries)


def macho(*architectures, links=(), symbols=(), file_type=8):
    """Return the headers of a Mach-O bundle, which is universal if it has several architectures."""
    if len(architectures) > 1:
        parts = [macho(name, links=links, symbols=symbols).ljust(1024, b"\0") for name in architectures]
        table = b"".join(struct.pack(">5I", 0, 0, 1024 * number, 1024, 0) for number in range(1, len(parts) + 1))
        return (struct.pack(">II", 0xCAFEBABE, len(parts)) + table).ljust(1024, b"\0") + b"".join(parts)
    commands = [struct.pack("<III12x40s", 0xC, 64, 24, f"@rpath/{name}".encode()) for name in links]
    commands.append(struct.pack("<6I", 0x2, 24, 512, len(symbols), 768, 40 * len(symbols)))
    processor = {"x86_64": 0x1000007, "arm64": 0x100000C}[architectures[0]]
    header = struct.pack("<8I", 0xFEEDFACF, processor, 0, file_type, len(commands), 0, 0, 0) + b"".join(commands)
    table = b"".join(struct.pack("<IBBHQ", 40 * number, 1, 0, 0, 0) for number in range(len(symbols)))
    names = b"".join(f"_{name}".encode().ljust(40, b"\0") for name in symbols)
    return header.ljust(512, b"\0") + table.ljust(256, b"\0") + names


def dll(machine="amd64", links="python3.dll", symbols=(), content=b"", section=b".rdata"):
    """Return a 64-bit DLL that takes symbols from one other. `content` is in a section of its own."""
    optional = bytearray(240)
    optional[:2] = b"\x0b\x02"
    struct.pack_into("<I", optional, 120, 0x1000)
    coff = struct.pack("<4sHH12xHH", b"PE", {"amd64": 0x8664, "arm64": 0xAA64}[machine], 2, 240, 0x2000)
    sections = struct.pack("<8s4xIII16x", b".idata", 0x1000, 512, 512)
    sections += struct.pack("<8s4xIII16x", section, 0x2000, len(content), 1024)
    headers = struct.pack("<60sI", b"MZ", 64) + coff + optional + sections
    lookup = b"".join(struct.pack("<Q", 0x1100 + 40 * number) for number in range(len(symbols)))
    imports = struct.pack("<I8xII44x64s128s", 0x1080, 0x1040, 0, links.encode(), lookup)
    imports += b"".join(struct.pack("<2x38s", name.encode()) for name in symbols)
    return headers.ljust(512, b"\0") + imports.ljust(512, b"\0") + content
