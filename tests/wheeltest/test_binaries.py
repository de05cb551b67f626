"""Compiled files and scripts, for any platform."""

import json
import platform
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.native import dll, fatbin, library, macho, program
from tests.support.packages import wheel
from updater.wheeltest.binaries.read import format_of, read_binary

LINUX = f"manylinux_2_28_{platform.machine()}"
MODULE = "app/_core.cpython-312-darwin.so"


@pytest.mark.parametrize(
    ("platform_tag", "files", "wrong"),
    [
        ("macosx_11_0_universal2", {MODULE: macho("x86_64", "arm64")}, ""),
        ("macosx_11_0_universal2", {MODULE: macho("x86_64")}, MODULE),
        (
            "macosx_11_0_arm64",
            {MODULE: macho("arm64", links=["libz.dylib"]), "app/libz.dylib": macho("x86_64")},
            "libz",
        ),
        ("macosx_11_0_arm64", {MODULE: macho("arm64"), "app/attach.dylib": macho("x86_64"), "app/a.dll": dll()}, ""),
        ("macosx_11_0_arm64", {"app/tool": macho("x86_64", file_type=2)}, "app/tool"),
        ("macosx_11_0_arm64", {"app/_core.pyd": dll()}, "_core.pyd"),
        ("win_amd64", {"app/_core.pyd": dll()}, ""),
        ("win_arm64", {"app/_core.pyd": dll(), "app/_other.pyd": dll("arm64")}, "_core.pyd"),
    ],
)
def test_what_must_load_has_each_architecture_of_the_tag(wheels, platform_tag, files, wrong):
    wheels.read(wheel("app 1.0", tag=f"cp312-cp312-{platform_tag}", files=files), code=int(bool(wrong)))
    assert wheels.codes == (["wrong-architecture"] if wrong else [])
    assert wrong in wheels.messages


def test_an_executable_stack_and_a_damaged_library_fail(wheels):
    files = {
        "app/libstack.so": library("int x;", "-Wl,-z,execstack"),
        "app/libcut.so": library()[:2000],
        "app/libsound.so": library(),
        "app/tests/libbroken.so": library()[:2000],
    }
    wheels.read(wheel("app 1.0", tag=f"py3-none-{LINUX}", files=files), code=1)
    errors = [finding["message"].split()[0] for finding in wheels.findings if finding["severity"] == "error"]
    assert (wheels.codes, errors) == (["bad-binary", "executable-stack"], ["app/libcut.so", "app/libstack.so"])


def test_a_program_needs_its_executable_bit_unless_it_never_had_it(wheels, index):
    def release(version, executable):
        return wheel(f"app {version}", tag=f"py3-none-{LINUX}", files={"app/tool": program()}, executable=executable)

    index.publish(release("1.0", ["app/tool"]), release("1.1", []))
    wheels.read(release("1.2", ["app/tool"]))
    for arguments, code in ((), 1), (("--against", "1.0"), 1), (("--against", "1.1"), 0):
        wheels.read(release("1.2", []), *arguments, code=code)
        assert wheels.codes == ["not-executable"]


@pytest.mark.parametrize(("line", "code"), [("#!/usr/bin/env python3\r", 1), ("#!python\r", 0), ("#!/bin/sh", 0)])
def test_a_carriage_return_in_a_shebang(wheels, line, code):
    files = {"app-1.0.data/scripts/tool": f"{line}\npass\r\n", "app/module.py": "#!/usr/bin/python\r\n"}
    wheels.read(wheel("app 1.0", files=files, executable=files), code=code)
    assert wheels.codes == ["bad-shebang"] * code


@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_an_abi3_module_stays_within_the_stable_abi_of_its_oldest_python(wheels, system):
    symbols = "PyLong_FromLong", "PyCode_NewEmpty", "PyModule_AddObjectRef", "PySideSignal_Type"
    if system == "linux":
        source = f"extern int {', '.join(symbols)}; int f(void) {{ return {' + '.join(symbols)}; }}"
        platform_tag, files = LINUX, {"app/_core.abi3.so": library(source)}
    elif system == "macos":
        platform_tag, files = "macosx_11_0_arm64", {"app/_core.abi3.so": macho("arm64", symbols=symbols)}
    else:
        platform_tag, files = "win_amd64", {"app/_core.pyd": dll(symbols=symbols)}
    wheels.read(wheel("app 1.0", tag=f"cp39-abi3-{platform_tag}", files=files), code=1)
    assert "uses PyCode_NewEmpty, outside the stable ABI\n" in wheels.messages
    assert "uses PyModule_AddObjectRef, outside the stable ABI of Python 3.9" in wheels.messages
    wheels.read(wheel("app 1.0", tag=f"cp39-abi3-{platform_tag}", requires_python=">=3.10", files=files), code=1)
    assert wheels.codes == ["unstable-abi"]


def test_an_abi3_module_must_not_link_one_python(wheels):
    wheels.read(wheel("app 1.0", tag="cp39-abi3-win_amd64", files={"app/_a.pyd": dll(links="python39.dll")}), code=1)
    assert "uses python39.dll" in wheels.messages


def test_leftovers_of_a_build_are_warnings(wheels):
    names = "__init__.py", "__pycache__/a.cpython-37.pyc", "old.py", "old/__init__.py", "a.py.orig", "tests/data/b.pyc"
    names += "_c.cp312-win_amd64.pyd", "_c.cp311-win_amd64.pyd"
    wheels.read(wheel("app 1.0", tag="cp312-cp312-win_amd64", files={f"app/{name}": "" for name in names}))
    assert [finding["message"].split()[-1] for finding in wheels.findings if finding["code"] == "leftover"] == [
        "app/__pycache__/a.cpython-37.pyc",
        "app/old.py",
        "app/_c.cp311-win_amd64.pyd",
        "app/a.py.orig",
    ]


def read(path):
    with Path(path).open("rb") as file:
        return read_binary(file, format_of(file.read(256)))


def test_auditwheel_says_the_same_of_outlines_as_of_the_binaries(tmp_path):
    source = "#include <sys/random.h>\nlong PyInit__core(void *b) { return getrandom(b, 1, 0); }"
    files = {
        "app/_core.so": library(source, "-Wl,-rpath,$ORIGIN/libs", links="libown.so.1"),
        "app/libs/libown.so.1": library(links="libdeep.so.2"),
        "app/libs/libzip.so": library("int zcalloc(void); int f(void) { return zcalloc(); }", links="libz.so.1"),
        "app/libs/libuser.so": library(links="libabsent.so.3"),
        "app/tool": program(),
    }
    outlines = {}
    for name, data in files.items():
        (tmp_path / "binary").write_bytes(data)
        outlines[name] = read(tmp_path / "binary").outline
        assert len(outlines[name]) < len(data) / 2
    reports = []
    for members in files, outlines:
        package = wheel("app 1.0", tag=f"py3-none-{LINUX}", files=members)
        (tmp_path / package.filename).write_bytes(package.data)
        command = [sys.executable, "-m", "auditwheel", "show", "--json", "--ldpaths=", tmp_path / package.filename]
        reports.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    assert reports[0] == reports[1]
    assert "libabsent.so.3" in reports[0]["external_libs"]
    assert "zcalloc" in json.dumps(reports[0]["policy_upgrades"])


def test_no_damage_to_a_binary_is_a_crash(tmp_path):
    generator = random.Random(0)
    samples = library(), macho("x86_64", "arm64", links=["a"], symbols=["b"]), dll(symbols=["c"]), fatbin("sm_80 sm_90")
    kinds = set()
    for sample in samples * 30:
        data = bytearray(sample)
        for _ in range(generator.choice([2, 30])):
            # The tables are at the two ends.
            distance = generator.randrange(min(1200, len(data) - 8))
            data[generator.choice([8 + distance, -1 - distance])] = generator.randrange(256)
        (tmp_path / "binary").write_bytes(data)
        kinds.add(read(tmp_path / "binary").kind)
    assert {"damaged", "library"} <= kinds
