"""Builds a wheel from a source archive and installs it. Bazel runs this as an action, with the standard library only.

The one argument is the job as JSON, which source_targets.bzl writes.
"""

from __future__ import annotations

import configparser
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path
from typing import Any

# PEP 517
_CALL_BACKEND = """\
import functools, importlib, json, os, sys
backend, output, settings, *backend_path = sys.argv[1:]
sys.path[:1] = [os.path.abspath(path) for path in backend_path]
module, _, attribute = backend.partition(":")
backend = functools.reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
backend.build_wheel(output, json.loads(settings))
"""
# Not every sandbox of Bazel's can block the network, so each Python process of the build refuses it too.
_REFUSE_NETWORK = """\
import sys
def refuse(event, arguments):
    connects = event == "socket.connect" and type(arguments[1]) is tuple
    if connects or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("a source build in a hermetic hub has no network")
if hasattr(sys, "addaudithook"):
    sys.addaudithook(refuse)
"""
_BUILD_ENVIRONMENT = {
    "CARGO_NET_OFFLINE": "true",
    "PIP_NO_INDEX": "1",
    "PYTHONHASHSEED": "0",
    "UV_OFFLINE": "1",
    # The first day that a zip can state, so that two builds give the same wheel.
    "SOURCE_DATE_EPOCH": "315532800",
}
_CONSOLE_SCRIPT = "#!{python}\nimport sys\nfrom {module} import {name}\nsys.exit({function}())\n"
_CPU_NAMES = {"amd64": "x86_64", "aarch64": "arm64"}


def install(wheel: Path, site_packages: Path, prefix: Path, data: Path, python: str) -> None:
    """Unpack a wheel. Its scripts and headers go below `prefix`, and the scripts start `python`."""
    schemes = {
        "data": data,
        "headers": prefix / "include",
        "platlib": site_packages,
        "purelib": site_packages,
        "scripts": prefix / "bin",
    }
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            parts = [part for part in member.filename.split("/") if part not in ("", "..")]
            if member.is_dir():
                continue
            scheme = parts[1] if parts[0].endswith(".data") and len(parts) > 2 else ""
            path = schemes[scheme].joinpath(*parts[2:]) if scheme else site_packages.joinpath(*parts)
            content = archive.read(member)
            if scheme == "scripts" and content.startswith(b"#!python"):
                content = f"#!{python}\n".encode() + content.partition(b"\n")[2]
            write(path, content, executable=scheme == "scripts" or bool(member.external_attr >> 16 & 0o111))
            if len(parts) == 2 and parts[0].endswith(".dist-info") and parts[1] == "entry_points.txt":
                write_console_scripts(content.decode(), schemes["scripts"], python)


def write_console_scripts(entry_points: str, folder: Path, python: str) -> None:
    """Write a script for each command that a wheel's entry_points.txt declares."""
    parser = configparser.RawConfigParser(delimiters="=", strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(entry_points)
    for section in {"console_scripts", "gui_scripts"}.intersection(parser.sections()):
        for name, reference in parser.items(section):
            module, _, function = (part.strip() for part in reference.partition("[")[0].partition(":"))
            imported = function.partition(".")[0]
            script = _CONSOLE_SCRIPT.format(python=python, module=module, name=imported, function=function)
            write(folder / Path(name).name, script.encode(), executable=True)


def write(path: Path, content: bytes, *, executable: bool = False) -> None:
    """Write a file, and the folders that it needs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(0o755 if executable else 0o644)


def make_venv(folder: Path, tools: list[str]) -> Path:
    """Make a venv that has exactly these wheels, and return its interpreter."""
    venv.create(folder, symlinks=os.name != "nt")
    if os.name == "nt":
        python = folder / "Scripts/python.exe"
        site_packages = folder / "Lib/site-packages"
    else:
        python = folder / "bin/python"
        site_packages = next(folder.glob("lib/*/site-packages"))
    for tool in tools:
        install(Path(tool), site_packages, folder, folder, str(python))
    write(site_packages / "_no_network.py", _REFUSE_NETWORK.encode())
    write(site_packages / "_no_network.pth", b"import _no_network\n")
    return python


def unpack_project(archive: str, subdirectory: str, folder: Path) -> Path:
    """Unpack a source archive, and return the folder of its project."""
    if archive.endswith(".zip"):
        with zipfile.ZipFile(archive) as members:
            for member in members.infolist():
                path = Path(members.extract(member, folder))
                if member.external_attr >> 16 & 0o111:
                    path.chmod(0o755)
    else:
        with tarfile.open(archive) as tar:
            # `lock` has unpacked these same bytes with this filter, which an older interpreter does not have.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(("._", "__MACOSX", ".DS_Store"))]
    return (entries[0] if len(entries) == 1 and entries[0].is_dir() else folder) / subdirectory


def compiler_variables(toolchain: dict[str, str], environment: dict[str, str], scratch: Path) -> dict[str, str]:
    """Return CC and CXX, as scripts that keep the folders of this build out of what they compile.

    The compiler is the one that a variable names, else that of Bazel's toolchain, else the host's.
    """
    from_bazel = {name: str(Path(path).absolute()) for name, path in toolchain.items() if path and Path(path).exists()}
    compilers = {"CC": ["cc"], "CXX": ["c++"]}
    if "cc" in from_bazel:
        cc = Path(from_bazel["cc"])
        sysroot = [f"--sysroot={from_bazel['sysroot']}"] if "sysroot" in from_bazel else []
        cxx = cc.with_name(re.sub("clang", "clang++", re.sub("gcc", "g++", re.sub(r"\bcc$", "c++", cc.name))))
        # Bazel has one driver for both languages, which links the C++ library only when it is told to.
        cxx_command = [str(cxx)] if cxx != cc and cxx.exists() else [str(cc), "-lstdc++"]
        compilers = {"CC": [str(cc), *sysroot], "CXX": [*cxx_command, *sysroot]}
    folders = {Path.cwd(): "/execroot", Path(sys.base_prefix): "/python", scratch: "/build"}
    renames = [
        f"-ffile-prefix-map={path}={name}" for folder, name in folders.items() for path in (folder, folder.resolve())
    ]

    variables = {"AR": from_bazel["ar"]} if "ar" in from_bazel and "AR" not in environment else {}
    for name, command in compilers.items():
        command = shlex.split(environment[name]) if environment.get(name) else command
        # Build tools tell a compiler's kind by its name.
        script = scratch / "compilers" / name / Path(command[0]).name
        words = " ".join(map(shlex.quote, [*command, *renames]))
        write(script, f'#!/bin/sh\nexec {words} "$@"\n'.encode(), executable=True)
        variables[name] = str(script)
    return variables


def copy_without_times(built: Path, wheel: Path) -> None:
    """Copy a wheel. Not every backend obeys SOURCE_DATE_EPOCH, or lists files in a fixed order."""
    with zipfile.ZipFile(built) as original, zipfile.ZipFile(wheel, "w") as copy:
        for member in sorted(
            original.infolist(), key=lambda member: (".dist-info/" in member.filename, member.filename)
        ):
            plain = zipfile.ZipInfo(member.filename)
            is_executable = member.is_dir() or member.external_attr >> 16 & 0o111
            plain.external_attr = (
                (0o40000 if member.is_dir() else 0o100000) | (0o755 if is_executable else 0o644)
            ) << 16
            copy.writestr(plain, original.read(member), zipfile.ZIP_DEFLATED)


def build(job: dict[str, Any], scratch: Path) -> Path:
    """Run the backend, and return the wheel that it wrote."""
    output = scratch / "dist"
    output.mkdir()
    python = make_venv(scratch / "venv", job["tools"])
    project = unpack_project(job["archive"], job.get("subdirectory", ""), scratch / "source")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment.update(_BUILD_ENVIRONMENT, HOME=str(scratch), PYTHONDONTWRITEBYTECODE="1")
    environment.update(job.get("variables", {}))
    environment["PATH"] = os.pathsep.join([str(python.parent), environment.get("PATH", os.defpath)])
    if os.name != "nt":
        environment.update(compiler_variables(job["compiler"], environment, scratch))
    settings = json.dumps(job.get("config_settings"))
    command = [str(python), "-c", _CALL_BACKEND, job["backend"], str(output), settings, *job.get("backend_path", [])]
    failure = f"{job['package']} does not build"
    if job["target"] != current_target():
        failure += f". If it has compiled code, {cross_build_advice(job)}"
    run(command, failure, cwd=project, env=environment)
    return next(output.glob("*.whl"))


def run(command: list[str], failure: str, **options: Any) -> None:
    """Run a command, and show its output only if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **options)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')}\nerror: {failure}")


def current_target() -> str:
    """Return this interpreter and host, spelled as a hub spells its targets."""
    python = f"3.{sys.version_info.minor}" + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "")
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    cpu = platform.machine().lower()
    if system != "linux":
        return f"{python}/{system}-{_CPU_NAMES.get(cpu, cpu)}"
    is_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
    return f"{python}/linux-{cpu}" + ("-musl" if is_musl else "")


def cross_build_advice(job: dict[str, Any]) -> str:
    """Return the end of a message about compiled code."""
    return (
        f"it cannot be cross built: this host builds for {current_target()}, and the target is {job['target']}."
        " Build on such a host, or lock a wheel of it."
    )


def check_wheel(filename: str, job: dict[str, Any]) -> None:
    """Exit unless a wheel is the locked release, and runs on the target."""

    def spelling(name: str, version: str) -> tuple[str, str]:
        # 1.0 and 1.0.0 are one version.
        return re.sub(r"[-_.]+", "-", name.lower()), re.sub(r"^([\d!.]*?\d)(\.0)+(?!\.?\d)", r"\1", version.lower())

    if spelling(*filename.split("-")[:2]) != spelling(job["package"], job["version"]):
        sys.exit(f"error: the lock has {job['package']} {job['version']}, but its source archive built {filename}")
    if not filename.endswith("-none-any.whl") and job["target"] != current_target():
        sys.exit(f"error: {job['package']} has compiled code, so {cross_build_advice(job)}")


def remove_excluded(site_packages: Path, patterns: list[str]) -> None:
    """Delete the files and folders that `exclude` names."""
    for pattern in patterns:
        # To Bazel only * is special, and a final ** also stands for files.
        pattern = re.sub(r"\*\*$", "**/*", pattern.replace("[", "[[]"))
        for path in sorted(site_packages.glob(pattern), reverse=True):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def main(job: dict[str, Any]) -> None:
    """Write the outputs of the action. The folders are beside the wheel."""
    wheel = Path(job["wheel"]).absolute()
    site_packages = wheel.with_name("site-packages")
    for name in "bin", "data", "include", "site-packages":
        wheel.with_name(name).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        built = build(job, Path(scratch))
        check_wheel(built.name, job)
        copy_without_times(built, wheel)

    install(wheel, site_packages, wheel.parent, wheel.with_name("data"), "/usr/bin/env python3")
    for patch in job["patches"]:
        command = ["patch", "--batch", f"-p{job['patch_strip']}", "-i", str(Path(patch).absolute())]
        run(command, f"a patch of {job['package']} does not apply", cwd=site_packages)
    dist_info = next(site_packages.glob("*.dist-info"))
    for copy in map(Path, job["dist_info"]):
        original = dist_info / copy.name
        write(copy, original.read_bytes() if original.is_file() else b"")
    remove_excluded(site_packages, job["exclude"])


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
