"""The step `contents`: the wheel has code, its extension modules fit its tag, its scripts can start, and it
installs nothing by accident.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from packaging.tags import Tag, parse_tag

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.markers import supports_python
from updater.model.release import wheel_tags
from updater.model.target import Python
from updater.model.wording import abbreviate, count
from updater.wheeltest.context import WheelSession
from updater.wheeltest.leftovers import leftover_findings
from updater.wheeltest.members import is_executable
from updater.wheeltest.modules import GENERIC_NAMES, is_helper_path
from updater.wheeltest.steps import Verdict
from updater.wheeltest.tags import platforms_of
from updater.wheeltest.wheel import SITE, Wheel, display_path

# Modules, libraries, stub packages (PEP 561), scripts, and what Jupyter's extensions and header-only packages ship.
_CODE = re.compile(r"\.(pyc?|pyd|pth|dll|dylib|exe|so(\.[\w.]+)?|js|wasm|h|hpp)$|-stubs/.*\.pyi$|^/venv/bin/")
# PEP 3149: name.cpython-311-x86_64-linux-gnu.so, name.cp311-win_amd64.pyd, name.abi3.so, or name.so for any Python.
_EXTENSION = re.compile(r"(.*/\w+)(?:\.(abi3t?|cpython-\d+[a-z]*|cp\d+t?|pypy\d+)(?:-[\w-]+)?)?\.(so|pyd)")


def check_contents(session: WheelSession) -> Verdict:
    """Check the names of the wheel's files, and the first line of its scripts."""
    wheel = session.wheel
    findings = [*_abi_findings(wheel), *_script_findings(wheel)]
    findings += [*_generic_name_findings(wheel), *leftover_findings(wheel)]
    paths = [path for path in wheel.files if not path.startswith(f"{SITE}/{wheel.dist_info}/")]
    code = [path for path in paths if _CODE.search(path)] or list(wheel.binaries)
    if code:
        return Verdict.from_findings(findings, f"{count(len(code), 'file')} of code")
    if not session.settings.allow_empty:
        finding = Finding(
            code=Code.EMPTY_WHEEL,
            summary=f"{wheel} contains no code",
            fix="check which packages the build includes; for one that only has dependencies, set allow-empty = true",
            details=(f"it has only {abbreviate([display_path(path) for path in paths]) or 'its metadata'}",),
        )
        findings.append(finding)
    return Verdict.from_findings(findings, "no code, which allow-empty allows")


def _script_findings(wheel: Wheel) -> Iterator[Finding]:
    if any(platform.system == "Windows" for platform in platforms_of(wheel)):
        return
    # PEP 427: an installer replaces a first line that starts with #!python.
    scripts = {
        path: line
        for path, line in wheel.shebangs.items()
        if (path.startswith("/venv/bin/") and not line.startswith(b"#!python"))
        or (is_executable(wheel.files[path]) and path.startswith(SITE) and not path.endswith(".py"))
    }
    broken = [path for path, line in scripts.items() if b"\r" in line and not is_helper_path(path, wheel.name)]
    if broken:
        names = abbreviate([display_path(path) for path in broken])
        yield Finding(
            code=Code.BAD_SHEBANG,
            summary=f"the #! line of {names} ends in a carriage return, so it cannot start on Linux or macOS",
            fix="save it with LF line endings, and keep them with eol=lf in .gitattributes",
        )


def _generic_name_findings(wheel: Wheel) -> Iterator[Finding]:
    top_level = {path.removeprefix(f"{SITE}/").partition("/")[0].removesuffix(".py") for path in wheel.files}
    for name in sorted((top_level & GENERIC_NAMES) - {wheel.name}):
        yield Finding(
            code=Code.GENERIC_NAME,
            summary=f"it installs a top-level {name}, which other wheels and users' own code may have too",
            fix="exclude it from the build, or move it into the package",
            severity="warning",
        )


def _abi_findings(wheel: Wheel) -> Iterator[Finding]:
    tag_set = wheel_tags(wheel.path.name)
    tags = parse_tag(tag_set)
    foreign_suffixes = {"so" if tag.platform.startswith("win") else "pyd" for tag in tags if tag.platform != "any"}
    # A wheel may have one build of a module for each Python.
    builds: dict[str, dict[str, str]] = {}
    for path in wheel.files:
        found = _EXTENSION.fullmatch(path)
        if found and found[3] not in foreign_suffixes:
            abi = (found[2] or "").replace("cpython-", "cp")
            builds.setdefault(found[1], {})[abi] = display_path(path)
    wrong = [min(files.values()) for files in builds.values() if not all(_fits(wheel, tag, files) for tag in tags)]
    if wrong:
        yield Finding(
            code=Code.WRONG_ABI,
            summary=f"the tag {tag_set.rpartition('-')[0]} promises Pythons that cannot load {abbreviate(wrong)}",
            fix="build the extension for the ABI of the tag (abi3 needs Py_LIMITED_API), or correct the tag",
        )


def _fits(wheel: Wheel, tag: Tag, abis: Collection[str]) -> bool:
    """Whether each Python of a tag can load a module that is built for these ABIs."""
    if "" in abis or tag.abi in abis:
        return True
    if tag.interpreter.startswith("pp"):
        return any(abi.startswith("pypy") for abi in abis)
    if "abi3" in abis or "abi3t" in abis:
        # PEP 703: a free-threaded build does not load abi3 modules.
        return "abi3t" in abis or not tag.abi.endswith("t")
    if tag.abi == "abi3":
        return False
    if tag.abi != "none" or tag.interpreter.startswith("cp"):
        # Windows leaves the `m` of an old ABI out of the file's name.
        wanted = tag.interpreter if tag.abi == "none" else tag.abi.rstrip("mu")
        return wanted in {abi.rstrip("mu") for abi in abis}
    return len(abis) > 1 or _supports_one_python(wheel)


def _supports_one_python(wheel: Wheel) -> bool:
    return sum(supports_python(wheel.metadata.requires_python, Python(minor)) for minor in range(40)) == 1
