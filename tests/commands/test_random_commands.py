"""Random commands on random indexes: each leaves locks that pass `check`, or changes nothing and says why."""

import random

import pytest

from tests.support.packages import MANYLINUX, native, sdist, wheel
from tests.support.project import INPUT

NAMES = "abcdef"
MARKERS = *[""] * 5, "; sys_platform == 'linux'", "; python_version < '3.12'", "; python_version >= '3.13'"
BOUNDS = *[""] * 6, ">=2", "<3", "!=2", "==1", "==3", ">=4rc1"
COMMANDS = (
    *("lock", "lock", "lock --upgrade", "lock --align", "lock --refresh", "lock -P a", "lock -P b<3 --pre"),
    *("python add 3.13", "python add 3.13 --fix", "python add 3.10 --fix", "python remove 3.13"),
)


def requirement(chance, names):
    return chance.choice(names) + chance.choice(["", "", "", "[x]"]) + chance.choice(BOUNDS) + chance.choice(MARKERS)


def release(chance, name, version):
    pin, others = f"{name} {version}", NAMES.replace(name, "")
    requires = [requirement(chance, others) for _ in range(chance.randrange(3))]
    more = {"extras": ["x"] * (chance.random() < 0.9), "yanked": chance.random() < 0.05}
    requires += [f"{chance.choice(others)}; extra == 'x'" for _ in more["extras"]]
    match chance.randrange(10):
        case 0:
            return [sdist(pin, *requires[:1])]
        case 1 | 2:
            pythons = chance.choice(["310 311 312", "311 312 313", "312 313", "313"])
            platforms = chance.choice([[MANYLINUX], [MANYLINUX, "win_amd64"]])
            return [
                each
                for at in platforms
                for each in native(pin, pythons, *requires[at == MANYLINUX :], platform=at, **more)
            ]
        case _:
            return [wheel(pin, *requires, requires_python=chance.choice([None, None, None, ">=3.12", "<3.13"]), **more)]


@pytest.mark.parametrize("seed", [*range(5), 139])
def test_a_walk(project, index, seed):
    chance = random.Random(seed)
    index.publish(*(release(chance, name, version) for name in NAMES for version in ("1", "2", "3", "4rc1")))
    project.configure(
        python="3.11 3.12", platforms=["linux-x86_64", "windows-x86_64"], allow_sdist=["a", "b"], constraints=["c.txt"]
    )
    project.write("c.txt", chance.choice(NAMES) + chance.choice(BOUNDS))
    project.write(INPUT, "")
    project.run("lock")
    for _ in range(8):
        good = project.read(INPUT)
        project.write(INPUT, "\n".join([*good.splitlines()[-3:], requirement(chance, NAMES)]))
        for command in "lock", chance.choice(COMMANDS):
            before = project.files()
            run = project.run(*command.split(), "--format", "json", code=None)
            assert run.code in (0, 1, 2), run.text
            if run.code:
                assert project.files() == before
                assert any(finding["severity"] == "error" for finding in run.json["findings"])
                project.write(INPUT, good)
                project.run("lock", code=None)
                break
            project.run("check")
