"""An engine that is shown only the newer versions of a package chooses as if it saw them all."""

import random

import pytest

from tests.support.packages import wheel

NAMES = "abcdef"
VERSIONS = range(1, 9)


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_a_page_that_was_too_short_is_shown_whole(project, index, engine):
    index.publish(*(wheel(f"lib {version}") for version in VERSIONS), wheel("tool 1"), wheel("tool 2", "gone"))
    index.publish(wheel("app 1", "lib"), wheel("app 2", "lib<3", "gone"), wheel("app 3", "gone"))
    project.configure("app\ntool\nlib\n", engine=engine)
    assert "the engine needs older versions of lib" in project.run("lock", "-v").stderr
    assert project.pins() == "app==1 lib==8 tool==1"


@pytest.mark.parametrize("seed", range(12))
def test_short_pages_change_no_choice(project, index, monkeypatch, seed):
    chance = random.Random(seed)
    for name in NAMES:
        for version in VERSIONS:
            others = chance.sample(NAMES.replace(name, ""), 2)
            requires = [f"{other}{chance.choice(['<=', '>=', '!='])}{chance.choice(VERSIONS)}" for other in others]
            index.publish(wheel(f"{name} {version}", *requires))
    index.publish(wheel("old 1"), wheel("old 2", "gone"))
    project.configure("old\na\nb\nc\n")
    results = []
    for older_versions in 1, len(VERSIONS):
        monkeypatch.setattr("updater.resolver.engine.short_pages._OLDER_VERSIONS", older_versions)
        project.run("lock")
        results.append(project.pins())
        (project.root / project.lock_path()).unlink()
    assert results[0] == results[1]
