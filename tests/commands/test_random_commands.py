"""Random commands on random indexes: each leaves locks that pass `check`, or changes nothing and says why."""

import random

import pytest

from tests.support.packages import MANYLINUX, native, sdist, wheel
from tests.support.project import INPUT

NAMES = "abcdef"
VERSIONS = ("1", "2", "3", "4rc1")
# A value that is listed several times is chosen more often.
MARKERS = (*[""] * 5, "; sys_platform == 'linux'", "; python_version < '3.12'", "; python_version >= '3.13'")
BOUNDS = (*[""] * 6, ">=2", "<3", "!=2", "==1", "==3", ">=4rc1")
COMMANDS = (
    "lock",
    "lock",
    "lock --upgrade",
    "lock --align",
    "lock --refresh",
    "lock -P a",
    "lock -P b<3 --pre",
    "python add 3.13",
    "python add 3.13 --fix",
    "python add 3.10 --fix",
    "python remove 3.13",
)
EDITS = 8


def random_requirement(rng, names):
    return rng.choice(names) + rng.choice(["", "", "", "[x]"]) + rng.choice(BOUNDS) + rng.choice(MARKERS)


def random_release(rng, name, version):
    pin = f"{name} {version}"
    others = NAMES.replace(name, "")
    requires = [random_requirement(rng, others) for _ in range(rng.randrange(3))]
    extras = ["x"] if rng.random() < 0.9 else []
    yanked = rng.random() < 0.05
    if extras:
        requires.append(f"{rng.choice(others)}; extra == 'x'")

    kind = rng.randrange(10)
    if kind == 0:
        return [sdist(pin, *requires[:1])]
    if kind > 2:
        requires_python = rng.choice([None, None, None, ">=3.12", "<3.13"])
        return [wheel(pin, *requires, requires_python=requires_python, extras=extras, yanked=yanked)]
    pythons = rng.choice(["310 311 312", "311 312 313", "312 313", "313"])
    files = []
    for platform in rng.choice([[MANYLINUX], [MANYLINUX, "win_amd64"]]):
        # The wheels of one release may disagree about its dependencies.
        own_requires = requires[1:] if platform == MANYLINUX else requires
        files += native(pin, pythons, *own_requires, platform=platform, extras=extras, yanked=yanked)
    return files


def succeeds(project, command):
    before = project.files()
    run = project.run(*command.split(), "--format", "json", code=None)
    assert run.code in (0, 1, 2), run.text
    if run.code == 0:
        project.run("check")
        return True
    assert project.files() == before
    assert any(finding["severity"] == "error" for finding in run.json["findings"])
    return False


@pytest.mark.parametrize("seed", [*range(5), 139])
def test_a_walk(project, index, seed):
    rng = random.Random(seed)
    index.publish(*(random_release(rng, name, version) for name in NAMES for version in VERSIONS))
    project.configure(
        python="3.11 3.12", platforms=["linux-x86_64", "windows-x86_64"], allow_sdist=["a", "b"], constraints=["c.txt"]
    )
    project.write("c.txt", rng.choice(NAMES) + rng.choice(BOUNDS))
    project.write(INPUT, "")
    project.run("lock")

    succeeded = []
    for _ in range(EDITS):
        input_before = project.read(INPUT)
        project.write(INPUT, "\n".join([*input_before.splitlines()[-3:], random_requirement(rng, NAMES)]))
        command = rng.choice(COMMANDS)
        if not succeeds(project, "lock"):
            project.write(INPUT, input_before)
            project.run("check")
        elif succeeds(project, command):
            succeeded.append(command)
    # A tool that refused everything would meet the assertions above.
    assert set(succeeded) - {"lock"}
    assert project.pins()
