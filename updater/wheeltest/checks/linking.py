"""The step `linking`: where a binary links a library that this venv ships, it is the same version."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest import cuda
from updater.wheeltest.binaries import elf
from updater.wheeltest.context import VenvSession
from updater.wheeltest.steps import Verdict, skipped

# A Linux tag lets a wheel take these from the host, whatever copy another wheel has.
_SYSTEM_LIBRARIES = {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libz", "libGL"}


def check_linking(session: VenvSession) -> Verdict:
    """Compare the DT_NEEDED entries of the wheel's binaries with the libraries of its extra or dependencies."""
    wheel = session.wheel
    others = [other for other in session.library_wheels if other != wheel]
    shipped = {posixpath.basename(path): other.name for other in others for path in other.libraries}
    if not shipped:
        return skipped("no other wheel ships a shared library to link")
    linked = {library for binary in wheel.elf_binaries.values() for library in binary.needed}
    installed = {posixpath.basename(path) for other in session.wheels for path in other.libraries}
    matching = sorted(linked & shipped.keys())
    # A wheel may have one binary for each CUDA release, and load the one that fits.
    satisfied = {elf.library_stem(library) for library in linked & installed}
    findings = []
    for library in sorted(linked):
        stem = elf.library_stem(library)
        if stem not in satisfied and not cuda.is_driver(stem) and stem not in _SYSTEM_LIBRARIES:
            findings.append(wrong_library(library, shipped))
    if not matching and not any(findings):
        return skipped("it links none of the libraries that other wheels ship")
    return Verdict.from_findings(filter(None, findings), f"it links {abbreviate(matching, 6)}, as shipped")


def wrong_library(linked: str, shipped: Mapping[str, str]) -> Finding | None:
    """Return an error if another version of a linked library is shipped. `shipped` gives each file's package."""
    stem = elf.library_stem(linked)
    versions = sorted(name for name in shipped if stem and elf.library_stem(name) == stem)
    if not versions:
        return None
    package = shipped[versions[0]]
    return Finding(
        code=Code.WRONG_LIBRARY,
        summary=f"it links {linked}, but {package} ships {', '.join(versions)}",
        fix=f"require the release of {package} that the wheel was built against",
    )
