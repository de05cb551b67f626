import pytest
import tomli

from tests.support.packages import native, sdist, wheel
from tests.support.project import THIS_PYTHON


@pytest.fixture
def run(project, index):
    return lambda *arguments, code=0: project.run(*arguments, code=code, env={"UPDATER_INDEX_URL": index.url})


def settings(project):
    return tomli.loads(project.read("pyproject.toml"))["tool"]["updater"]


def compiled(*pins, source="requirements.in"):
    return "".join(f"{pin}\n    # via -r {source}\n" for pin in pins)


def test_an_empty_folder_gets_a_working_start(project, run):
    for command in "init", "lock", "check":
        run(command)
    assert settings(project) == {"python": [THIS_PYTHON]}
    assert "already has" in run("init", code=2).text


def test_an_existing_project_is_adopted_with_its_pins(project, index, run):
    index.publish(native("tpu 1.0", "312 313", platform="manylinux_2_31_x86_64"), native("tpu 0.1", "312 313"))
    index.publish(sdist("lit 1.0"), wheel("lit 2.0"), wheel("setuptools 80.0"))
    project.write("pyproject.toml", "# ours\n[tool.black]\n")
    project.write("MODULE.bazel", 'bazel_dep(name = "rules_python", version = "1.4.1")\n')
    project.write("build/requirements.in", "tpu\nlit\n")
    for slug in "3_12", "3_13":
        project.write(f"build/requirements_lock_{slug}.txt", compiled("lit==1.0", "tpu==1.0"))
    assert "tpu needs glibc 2.31" in run("init").stdout
    assert settings(project) == {
        "python": ["3.12", "3.13"],
        "input": "build/requirements.in",
        "output": "build/requirements_lock_{python}.txt",
        "glibc": "2.31",
        "allow-sdist": ["lit"],
        "bazel": {
            "mode": "bzlmod",
            "rules-python": "1.4.1",
            "hermetic": True,
            "updater": "@hermetic_updater//:updater",
        },
    }
    assert project.read("pyproject.toml").startswith("# ours\n[tool.black]\n\n")
    run("lock")
    run("check")
    assert project.pins("build/requirements_lock_3_13.txt") == "lit==1.0 tpu==1.0"


def test_other_suffixes_and_platform_locks(project, index, run):
    index.publish(wheel("a 1.0"))
    project.write("requirements.in", "a\n")
    for name in "lock_3_13", "lock_3_13_freethreaded", "lock_windows_3_13":
        project.write(f"{name}.txt", compiled("a==1.0"))
    run("init")
    found = settings(project)
    assert (found["python"], found["free-threaded-suffix"]) == (["3.13", "3.13t"], "_freethreaded")
    assert found["sets"]["windows"]["platforms"] == ["windows-x86_64"]
    assert "windows-x86_64" not in found["platforms"]


def test_an_ambiguous_layout_takes_flags(project, run):
    for folder in "one", "two":
        project.write(f"{folder}/requirements.in", "a\n")
        project.write(f"{folder}/lock_3_12.txt", "a==1.0\n")
    assert "updater init --output" in run("init", code=2).text
    assert "were not looked up" in run("init", "--output", "two/lock_{python}.txt", "--offline").text
    assert settings(project)["input"] == "two/requirements.in"


def test_a_dry_run_writes_nothing(project, run):
    assert 'python = ["3.12"]' in run("init", "--python", "3.12", "--dry-run").stdout
    assert project.files() == {}
