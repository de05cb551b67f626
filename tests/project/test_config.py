import pytest

from tests.support.packages import wheel


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('platform = ["musl"]', "did you mean platforms?"),
        ('allow_sdist = ["a"]', "did you mean allow-sdist?"),
        ('platforms = ["macos-arm"]', "did you mean macos-arm64?"),
        ("glibc = 2.28", "a string in quotes"),
        ('engine = "poetry"', "use one of: builtin, pip-tools, uv"),
        ('cooldown = "soon"', '"7d"'),
        ('exclude-newer = "last week"', '"2026-01-01"'),
        ('output = "../lock_{python}.txt"', "a path in the workspace"),
        ('output = "lockfiles/requirements.in"', "would overwrite an input"),
        ('index = "wheels"', "--find-links"),
        ("input = \u201cr.in\u201d", "curly quotes"),
        ('input = "gone.in"', "there is no file gone.in"),
        ('wheel.size-limit = "big"', '"255M"'),
        ('bazel.rules-python = "0.20.0"', "too old"),
        ('bazel.default-python = "3.9"', "has no lock"),
        ('archives.a.url = "https://u:p@host.invalid/a.zip"', "netrc"),
    ],
)
def test_a_mistake_is_located_and_explained(project, text, says):
    project.write("pyproject.toml", f'[tool.updater]\npython = ["3.11", "3.12"]\n{text}\n')
    (finding,) = project.findings("check", code=2)
    assert (finding["path"], finding["line"]) == ("pyproject.toml", 3)
    assert says in f"{finding['message']} {finding['fix']}"


@pytest.mark.parametrize("python", ["[3.10]", '["2.7"]', '["3.12t"]', '["3.12", "3.12.8"]', "[]"])
def test_a_bad_python(project, python):
    project.write("pyproject.toml", f"[tool.updater]\npython = {python}\n")
    assert project.run("lock", code=2).stderr.startswith("pyproject.toml:2: ")


def test_no_configuration_points_to_init(project):
    assert "updater init" in project.run("lock", code=2).stderr


def test_the_nearest_configuration_is_found_from_below(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    project.root = project.write("sub/pyproject.toml", '[project]\nname = "other"\n').parent
    project.run("check")


def test_two_configurations_leave_each_others_locks_alone(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n", output="lockfiles/other_{python}.txt")
    (project.root / "pyproject.toml").rename(project.root / "other.toml")
    project.configure()
    project.run("--config", "other.toml", "lock")
    project.run("lock")
    project.run("check", "--config", "other.toml")
    assert project.pins() == project.pins("lockfiles/other_3_11.txt") == "a==1.0"


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"extras": ["gpu"]}, "extras has no effect"),
        ({"groups": ["dev"]}, "groups has no effect"),
    ],
)
def test_a_setting_that_does_nothing_gets_a_warning(project, keys, says):
    project.configure("", tables="[tool.updater.sets.second]\n", **keys)
    project.run("lock")
    (finding,) = project.findings("check", code=0)
    assert (finding["code"], finding["line"]) == ("unused-setting", 4)
    assert says in finding["message"]


def test_a_lock_cannot_have_the_path_of_a_generated_bazel_file(project):
    project.configure("", output="bazel/updater.MODULE.bazel", tables="[tool.updater.bazel]\n")
    before = project.files()
    assert "generated for Bazel" in project.run("lock", code=2).text
    assert project.files() == before


def test_every_spelling_of_musl_is_one_platform(project):
    project.configure("", platforms=["linux-x86_64-musl", "musl"], output="lock_{platform}.txt")
    project.run("lock")
    assert [path for path in project.files() if path.startswith("lock_")] == ["lock_linux_x86_64_musl.txt"]
