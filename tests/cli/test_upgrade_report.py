from datetime import datetime, timedelta, timezone

import pytest
from inline_snapshot import snapshot

from tests.support.packages import sdist, wheel
from tests.support.project import INPUT


def days_ago(days):
    return (datetime.now(timezone.utc) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@pytest.fixture
def outdated(project, index):
    names = "capped", "child", "unbuilt", "fresh", "built", "beta", "gone", "sinking"
    index.publish(wheel("app 1.0", "gone", "sinking", "child<2"), *(wheel(f"{name} 1.0") for name in names))
    project.configure(
        "app\ncapped<2\nunbuilt\nfresh\nbuilt\nbeta>=1.0a1\n", python="3.11 3.12", cooldown="7d", allow_sdist=["built"]
    )
    project.run("lock")
    index.publish(
        wheel("app 2.0", "new", "sinking<1", "child<2"), wheel("new 1.0"), wheel("sinking 0.9"), wheel("beta 1.1b1")
    )
    index.publish(
        wheel("capped 2.0"),
        wheel("child 2.0"),
        sdist("unbuilt 1.1"),
        sdist("built 1.1"),
        wheel("fresh 1.1", uploaded=days_ago(1)),
    )
    return project


def test_one_report_for_the_matrix(outdated):
    assert outdated.run("lock", "--upgrade", "--dry-run").stdout == snapshot("""\
1 downgraded, 3 upgraded, 1 added, 1 removed
  sinking  downgraded  1.0 -> 0.9  [major]
  app      upgraded    1.0 -> 2.0  [major]
  beta     upgraded    1.0 -> 1.1b1  [pre-release]
  built    upgraded    1.0 -> 1.1  [source build]
  new      added       1.0  [for app]
  gone     removed     1.0
Held back
  capped   1.0, not 2.0  lockfiles/requirements.in:2 asks for capped<2
  child    1.0, not 2.0  app 2.0 requires child<2
  fresh    1.0, not 1.1  it is newer than the cooldown or exclude-newer allows
  sinking  0.9, not 1.0  app 2.0 requires sinking<1
  unbuilt  1.0, not 1.1  it has no wheel

lockfiles/requirements_lock_3_11.txt  3.11  linux-x86_64  9 pins  would be written
lockfiles/requirements_lock_3_12.txt  3.12  linux-x86_64  9 pins  would be written
""")


def test_a_pull_request_body(outdated):
    assert outdated.run("lock", "-P", "beta", "-P", "capped", "--format", "markdown").stdout == snapshot("""\
### 1 upgraded

| Package | Change | Versions | Notes |
| --- | --- | --- | --- |
| beta | upgraded | 1.0 -\\> 1.1b1 | pre-release |

### Held back

| Package | Pinned | Available | Why |
| --- | --- | --- | --- |
| capped | 1.0 | 2.0 | lockfiles/requirements.in:2 asks for capped\\<2 |
""")


def test_a_pull_request_body_fits_in_githubs_limit(project):
    project.configure("")
    project.write(project.lock_path(), "")
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "start")
    names = [f"{'package' * 10}{number}" for number in range(1000)]
    project.write(project.lock_path(), "".join(f"{name}==1.0\n" for name in names))

    body = project.run("diff", "--format", "markdown").stdout
    shown = body.count("| added |")
    assert 60_000 < len(body) <= 65_536
    assert body.startswith("### 1000 added\n")
    assert body.endswith(f"|\n\n{1000 - shown} rows left out, to fit in a pull request. `--format text` prints all.\n")
    assert project.run("diff").stdout.count("added") == 1001


def test_diff_gives_the_same_rows_offline(outdated, index):
    outdated.git("init")
    outdated.git("add", ".")
    outdated.git("commit", "-m", "start")
    assert outdated.run("diff").stdout == "No pin changed.\n"
    outdated.replace("pyproject.toml", "python =", 'output = "{python}.txt"\npython =')
    made = outdated.run("lock", "--upgrade", "--format", "json").json["changes"]
    index.close()
    assert outdated.run("diff", "HEAD", "--format", "json").json["changes"] == [{**row, "reason": None} for row in made]
    assert "no revision" in outdated.run("diff", "nowhere", code=2).text


@pytest.mark.parametrize(
    ("keys", "pins"),
    [
        ({"cooldown": "7d"}, "lib==2.0"),
        ({"cooldown": "7d", "cooldown_exempt": ["l*"]}, "lib==3.0"),
        ({"exclude_newer": "2021-01-01"}, "lib==1.0"),
    ],
)
def test_dates(project, index, keys, pins):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", uploaded=days_ago(8)), wheel("lib 3.0", uploaded=days_ago(6)))
    project.configure("lib\n", **keys)
    project.run("lock")
    assert project.pins() == pins


def test_the_clock_never_moves_a_pin(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", uploaded=days_ago(1)))
    project.configure("lib\n")
    project.run("lock")
    project.configure(cooldown="2w")
    project.run("check")
    project.run("lock", "--upgrade")
    assert project.pins() == "lib==2.0"


def test_an_index_without_upload_times_is_named(project, index):
    index.publish(wheel("lib 1.0", uploaded=None))
    project.configure("lib\n", cooldown="7d")
    assert "(<index>/simple/) gives no upload times" in project.run("lock", code=2).text
    project.configure(cooldown="7d", cooldown_exempt=["lib"])
    project.run("lock")


def test_an_input_that_asks_for_too_new_a_release_says_so(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", uploaded=days_ago(1)))
    project.configure("lib>=2\n", cooldown="7d")
    (finding,) = project.findings("lock")
    assert (finding["code"], finding["path"]) == ("too-new", INPUT)
