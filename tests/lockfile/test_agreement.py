"""`check` passes exactly when `lock --offline` exits 0 and writes nothing."""

import random

import pytest

from tests.support.packages import wheel
from tests.support.project import INPUT

NAMES = "abcdefg"
MARKERS = "", "", "", "; sys_platform == 'linux'", "; python_version < '3.12'", "; os_name == 'nt'"
BOUNDS = "", "", "", ">=1", ">=2", "<3", "!=2"


def requirement(chance, names):
    return chance.choice(names) + chance.choice(["", "", "[x]"]) + chance.choice(BOUNDS) + chance.choice(MARKERS)


def publish(chance, index):
    for name in NAMES:
        others = NAMES.replace(name, "")
        for version in "123":
            requires = [requirement(chance, others) for _ in range(chance.randrange(3))]
            index.publish(wheel(f"{name} {version}", *requires, f"{chance.choice(others)}; extra == 'x'", extras=["x"]))


def edit(chance, project, settings):
    lines = project.read(INPUT).splitlines()
    path = project.lock_path(chance.choice(["3.11", "3.12"]))
    text = project.read(path)
    blocks, rows = text.split("\n\n"), text.split("\n")
    match chance.randrange(10):
        case 0 | 1:
            project.write(INPUT, "\n".join([*lines, requirement(chance, NAMES)]))
        case 2:
            project.write(INPUT, "\n".join(chance.sample(lines, len(lines) - 1)))
        case 3:
            project.write(INPUT, "\r\n# note\r\n".join(chance.sample(lines, len(lines))))
        case 4:
            del blocks[chance.randrange(len(blocks))]
            project.write(path, "\n\n".join(blocks))
        case 5:
            del rows[chance.randrange(len(rows))]
            project.write(path, "\n".join(rows))
        case 6:
            project.write(path, "\n\n".join([blocks[0], *chance.sample(blocks[1:], len(blocks) - 1)]))
        case 7:
            project.write(path, "\n\n".join([*blocks, chance.choice(blocks)]).replace("\n", "\r\n"))
        case 8:
            project.write(path, text.replace(f"=={chance.choice('123')}", f"=={chance.choice('123')}", 1))
        case _:
            change = chance.choice([{"glibc": "2.31"}, {"python": "3.12"}, {"engine": "pip-tools"}, {"align": True}])
            project.configure(**{**settings, **change})


@pytest.mark.parametrize("seed", range(12))
def test_check_and_offline_lock_agree(project, index, seed):
    chance = random.Random(seed)
    publish(chance, index)
    settings = {"python": "3.11 3.12", "platforms": ["linux-x86_64", "windows-x86_64"]}
    settings["tables"] = "[tool.updater.bazel]\n" * (seed % 2)
    project.configure("\n".join(requirement(chance, NAMES) for _ in range(3)), **settings)
    while project.run("lock", code=None).code:
        project.write(INPUT, "\n".join(requirement(chance, NAMES) for _ in range(3)))
    project.run("check")
    good, verdicts = project.files(), set()
    for _ in range(20):
        for path, data in good.items():
            project.write(path, data)
        edit(chance, project, settings)
        before = project.files()
        passes = project.run("check", code=None).code == 0
        locks = project.run("lock", "--offline", code=None).code == 0
        assert passes == (locks and project.files() == before)
        if locks:
            project.run("check")
        verdicts.add(passes)
    assert verdicts == {True, False}
