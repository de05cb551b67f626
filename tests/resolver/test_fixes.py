"""On random indexes, all that a refusal says is true: its fixes make `lock` succeed, and none can be spared."""

import random
import re

import pytest
from packaging.requirements import Requirement

from tests.support.packages import MANYLINUX, native, sdist, wheel
from tests.support.project import INPUT

NAMES = "abcde"
VERSIONS = "123"
PLATFORMS = ["linux-x86_64", "macos-arm64"]


def requirement(chance, names):
    return chance.choice(names) + chance.choice(["", "", ">=2", "<3", "==1", "==2", "==3", "==4"])


def release(chance, name, version):
    pin = f"{name} {version}"
    requires = [requirement(chance, NAMES.replace(name, "")) for _ in range(chance.randrange(3))]
    macos = wheel(pin, *requires, tag="py3-none-macosx_11_0_arm64")
    flawed = [
        [sdist(pin, *requires)],
        [wheel(pin, *requires, yanked=True)],
        [wheel(pin, *requires, requires_python="<3.12")],
        [wheel(pin, *requires, tag=f"py3-none-{MANYLINUX}")],
        [wheel(pin, *requires, tag=f"py3-none-manylinux_2_{chance.choice([31, 34])}_x86_64"), macos],
        [wheel(pin, *requires, tag=f"py3-none-{tag}") for tag in ("manylinux_2_31_x86_64", "macosx_14_0_arm64")],
        [*native(pin, "311", *requires), macos, sdist(pin, *requires)],
    ]
    return chance.choice(flawed) if chance.random() < 0.45 else [wheel(pin, *requires)]


def printed_fixes(findings):
    """The first choice that each error offers, split into single edits."""
    edits = set()
    for finding in findings:
        if finding["severity"] != "error":
            continue
        fix = finding["fix"] or f'add "{finding["package"]}" to allow-sdist'
        for for_some_targets in re.split(r"(?:^|; )for [^:]*: ", fix):
            edits.update(for_some_targets.split(", or ")[0].split(", and "))
    edits.discard("")
    # Of two values for one setting, the higher one serves both.
    for runtime in "glibc", "macos":
        edits.difference_update(sorted(edit for edit in edits if edit.startswith(f"set {runtime}"))[:-1])
    return sorted(edits)


def configure(project, lines, edits):
    """Do what each edit says, as a user would."""
    requirements = [Requirement(line) for line in lines]
    allowed = [set(requirement.specifier.filter(VERSIONS)) for requirement in requirements]
    markers = [[] for _ in lines]
    keys = {}
    for edit in edits:
        positions = [int(number) - 1 for number in re.findall(rf"{INPUT}:(\d+)", edit)]
        if found := re.fullmatch(r"change .* to allow \w (\d)", edit):
            for position in positions:
                allowed[position].add(found[1])
        elif edit.startswith(f"remove {INPUT}"):
            for position in positions:
                markers[position].append("os_name == 'none'")
        elif edit.startswith("remove the bounds"):
            allowed[positions[0]] = set(VERSIONS)
        elif found := re.fullmatch(r"add the marker (.*) to \S+( and \S+)*", edit):
            for position in positions:
                markers[position].append(f"({found[1]})")
        elif found := re.fullmatch(r'set (glibc|macos) = "(.*)"', edit):
            keys[found[1]] = found[2]
        elif found := re.fullmatch(r'add "(\w)" to allow-sdist', edit):
            keys.setdefault("allow-sdist", []).append(found[1])
        else:
            found = re.search(r'add ([a-z-]+) = \["(.*)"\]$', edit)
            assert found, edit
            keys.setdefault(found[1], []).append(found[2])

    text = ""
    for requirement, versions, conditions in zip(requirements, allowed, markers, strict=True):
        specifier = ",".join(f"!={version}" for version in VERSIONS if version not in versions)
        is_unchanged = versions == set(requirement.specifier.filter(VERSIONS))
        text += str(requirement) if is_unchanged else requirement.name + specifier
        text += f"; {' and '.join(conditions)}\n" if conditions else "\n"
    project.configure(text, python="3.11 3.12", platforms=PLATFORMS, **keys)


def refuse(project, index, seed):
    """Add random lines until `lock` refuses them. Returns the lines and the findings."""
    chance = random.Random(seed)
    index.publish(*(release(chance, name, version) for name in NAMES for version in VERSIONS))
    lines = []
    while True:
        lines = list(dict.fromkeys([*lines, requirement(chance, NAMES)]))
        configure(project, lines, [])
        refusal = project.run("lock", "--dry-run", "--format", "json", code=None)
        if refusal.code and len(lines) > 1:
            assert refusal.code == 1
            return lines, refusal.json["findings"]


def locks_with(project, lines, edits):
    configure(project, lines, edits)
    code = project.run("lock", "--dry-run", code=None).code
    assert code in (0, 1)
    return code == 0


def assert_quotes_are_true(index, lines, findings):
    for finding in findings:
        for number, asked in re.findall(rf"{INPUT}:(\d+) asks for (\w[<>=\d]*)", finding["message"]):
            assert lines[int(number) - 1] == asked, finding
        for name, version, required in re.findall(r"(\w) (\d) requires (\w[<>=\d]*)", finding["message"]):
            files = [file for file in index.projects[name].values() if file.filename.startswith(f"{name}-{version}")]
            assert f"Requires-Dist: {required}\n" in files[0].metadata, finding


def nearer_changes(lines, edit):
    """The same edit with each version that lies between the one it names and what the line allows."""
    found = re.fullmatch(rf"(change {INPUT}:(\d+) to allow \w) (\d)", edit)
    allowed = list(Requirement(lines[int(found[2]) - 1]).specifier.filter(VERSIONS)) if found else []
    if not allowed:
        return []
    between = [other for other in VERSIONS if allowed[-1] < other < found[3] or found[3] < other < allowed[0]]
    return [f"{found[1]} {version}" for version in between]


@pytest.mark.parametrize("seed", [*range(30), 140, 208, 418, 667, 805, 965])
def test_the_printed_fixes_are_enough_and_none_is_needless(project, index, seed):
    lines, findings = refuse(project, index, seed)
    assert_quotes_are_true(index, lines, findings)
    edits = printed_fixes(findings)
    assert locks_with(project, lines, edits), (lines, edits)
    for edit in edits:
        others = [other for other in edits if other != edit]
        assert not locks_with(project, lines, others), (lines, edits, edit)
    for nearer in nearer_changes(lines, edits[0]) if len(edits) == 1 else ():
        assert not locks_with(project, lines, [nearer]), (lines, edits, nearer)
