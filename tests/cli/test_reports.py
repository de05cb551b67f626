import shlex
from xml.etree import ElementTree

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel
from tests.support.project import INPUT


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "web", "lib<2; python_version < '3.12'"), wheel("web 1.0", "lib"))
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"))
    project.configure("# the app\napp\n", python="3.11 3.12")
    project.run("lock")
    return project


@pytest.fixture
def drifted(locked):
    locked.write(INPUT, "# the app\napp<1\n")
    return locked


def test_json(drifted):
    assert drifted.findings("check") == snapshot(
        [
            {
                "code": "unmet-input",
                "severity": "error",
                "package": "app",
                "path": "lockfiles/requirements.in",
                "line": 2,
                "targets": ["3.11/linux-x86_64", "3.12/linux-x86_64"],
                "message": "app<1 is not met: 1.0 is pinned",
                "fix": "updater lock",
            }
        ]
    )


def test_github(drifted):
    assert drifted.run("check", "--format", "github", code=1).stdout == snapshot(
        "::error file=lockfiles/requirements.in,line=2,title=unmet-input::lockfiles/requirements.in:2: app<1 is not met: 1.0 is pinned%0Atargets: 3.11, 3.12 on linux-x86_64%0Afix: updater lock\n"
    )


def test_markdown(drifted):
    assert drifted.run("check", "--format", "markdown", code=1).stdout == snapshot("""\
| Severity | Where | What | Targets | Fix | Code |
| --- | --- | --- | --- | --- | --- |
| error | lockfiles/requirements.in:2 | app\\<1 is not met: 1.0 is pinned | 3.11, 3.12 on linux-x86_64 | updater lock | unmet-input |
""")


def test_junit(drifted):
    suite = ElementTree.fromstring(drifted.run("check", "--format", "junit", code=1).stdout).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert suite.find("testcase/failure").get("message").startswith("app<1 is not met")


def test_text_from_a_file_stays_text(locked):
    locked.write(locked.lock_path(), locked.read(locked.lock_path()) + "\n--x %0A::stop-commands::]]><a>\x1b|\n")
    annotations = locked.run("check", "--format", "github", code=1).stdout
    assert annotations.count("\n") == 1
    assert "%250A" in annotations
    assert "]]><a>" in ElementTree.fromstring(locked.run("check", "--format", "junit", code=1).stdout).findtext(
        ".//failure"
    )
    assert "\\<a\\>" in locked.run("check", "--format", "markdown", code=1).stdout


def test_bad_input_is_json_too(locked):
    locked.write(INPUT, "app=1\n")
    (finding,) = locked.findings("check", code=2)
    assert (finding["code"], finding["line"], finding["fix"]) == ("bad-input", 1, "did you mean app==1?")


@pytest.mark.parametrize("marked_by", ["git", "variable"])
def test_an_annotation_names_its_file_from_the_root_of_the_repository(drifted, tmp_path, marked_by):
    if marked_by == "git":
        drifted.git("init", tmp_path)
    # With its `path` setting, actions/checkout puts the repository below GITHUB_WORKSPACE.
    env = {"GITHUB_WORKSPACE": str(tmp_path.parent if marked_by == "git" else tmp_path)}
    annotation = drifted.run("check", "--format", "github", code=1, env=env).stdout
    assert annotation.startswith(f"::error file=project/{INPUT},line=2,title=unmet-input::project/{INPUT}:2: ")

    drifted.write("sub/pyproject.toml", "[tool.updater]\npython = 3\n")
    annotation = drifted.run("lock", "--config", "sub/pyproject.toml", "--format", "github", code=2, env=env).stdout
    assert annotation.startswith("::error file=project/sub/pyproject.toml,line=2,")


def test_a_fix_has_the_config_that_the_run_was_given(project):
    project.configure("")
    (project.root / "pyproject.toml").rename(project.root / "my tool.toml")
    (finding,) = project.findings("check", "--config", "my tool.toml")
    assert finding["fix"] == "updater --config 'my tool.toml' lock"
    project.run(*shlex.split(finding["fix"])[1:])
