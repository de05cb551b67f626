"""`add` and `remove` in a requirements file."""

import codecs

import pytest
from inline_snapshot import snapshot

from tests.sdist.projects import backend_wheel, commit, project_files
from tests.support.packages import sdist, wheel
from tests.support.project import INPUT, THIS_PYTHON


def start(project, text, **keys):
    project.configure(text, **keys)
    project.run("lock")
    return project.files()


def test_add_and_remove_say_what_they_did_and_move_no_other_pin(project, index):
    before = start(project, "app\n")
    index.publish(wheel("lib 2.0"))
    assert project.run("add", "Web[fast]<3", "tool").text == snapshot("""\
lockfiles/requirements.in:2: note: added Web[fast]<3 [edited]
lockfiles/requirements.in:3: note: added tool [edited]

2 added
  tool  added  1.0  [for lockfiles/requirements.in:3]
  web   added  2.0  [for lockfiles/requirements.in:2]

lockfiles/requirements_lock_3_11.txt  3.11  linux-x86_64  4 pins  written
lockfiles/requirements.in                                         written
""")
    assert project.read(INPUT) == "app\nWeb[fast]<3\ntool\n"
    assert project.pins() == "app==1.0 lib==1.0 tool==1.0 web==2.0"
    project.run("check")
    assert project.run("remove", "WEB", "tool", "web").text == snapshot("""\
lockfiles/requirements.in:2: note: removed Web[fast]<3 [edited]
lockfiles/requirements.in:3: note: removed tool [edited]

2 removed
  tool  removed  1.0
  web   removed  2.0

lockfiles/requirements_lock_3_11.txt  3.11  linux-x86_64  2 pins  written
lockfiles/requirements.in                                         written
""")
    assert project.files() == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"tool\n"),
        (b"# nothing yet\n", b"# nothing yet\ntool\n"),
        (b"app  # why", b"app  # why\ntool"),
        (b"# caf\xe9\r\napp\r\n", b"# caf\xe9\r\napp\r\ntool\r\n"),
        (codecs.BOM_UTF8 + b"app\r\nlib", codecs.BOM_UTF8 + b"app\r\nlib\r\ntool"),
        ("app\r\n".encode("utf-16"), "app\r\ntool\r\n".encode("utf-16")),
        (b"app \\\n  >=1\n\n", b"app \\\n  >=1\n\ntool\n"),
    ],
)
def test_a_file_keeps_the_form_that_it_was_saved_in(project, before, after):
    files = start(project, before)
    project.run("add", "tool")
    assert project.files()[INPUT] == after
    project.run("remove", "tool")
    assert project.files() == files


def test_a_stray_backslash_does_not_swallow_the_new_line(project):
    start(project, "app \\\n")
    project.run("add", "tool")
    assert project.pins() == "app==1.0 lib==1.0 tool==1.0"


@pytest.mark.parametrize(
    ("line", "argument", "after"),
    [
        ("web<2  # why", "web>=2", "web>=2  # why"),
        ("Web[fast] <2", "web", "Web[fast] <2"),
        ("Web[fast] <2", "web[safe]", "Web[fast,safe] <2"),
        ("web[fast]<2", "web==2.0", "web[fast]==2.0"),
        ("  web \\\n  <2  # why", "web<3", "  web<3  # why"),
        ("web<2; os_name == 'posix'", 'web<3;os_name=="posix"', 'web<3;os_name=="posix"'),
    ],
)
def test_a_line_that_is_there_is_changed_in_its_place(project, line, argument, after):
    start(project, f"# top\n{line}\ntool\n")
    project.run("add", argument)
    assert project.read(INPUT) == f"# top\n{after}\ntool\n"
    project.run("check")


def test_the_hashes_of_a_line_stay(project, index):
    option = f"--hash=sha256:{index.projects['web']['web-1.0-py3-none-any.whl'].sha256}"
    start(project, f"web==1.0 \\\n    {option}\n")
    project.run("add", "web[safe]")
    assert project.read(INPUT) == f"web[safe]==1.0 \\\n    {option}\n"
    assert "wrong-hash" in project.codes("add", "web==2.0")
    project.run("remove", "web")
    assert project.read(INPUT) == ""


def test_each_marker_has_its_own_line_and_remove_takes_all(project):
    start(project, "# web\nweb<2; python_version < '3.12'  # old\ntool\n", python="3.11 3.12")
    project.run("add", "web==2.0; python_version >= '3.12'")
    assert (project.pins("3.11"), project.pins("3.12")) == ("tool==1.0 web==1.0", "tool==1.0 web==2.0")
    project.run("remove", "web")
    assert project.read(INPUT) == "# web\ntool\n"


def test_two_lines_with_one_marker_are_not_guessed_between(project):
    start(project, "web>=1\nweb<3\n")
    assert project.run("add", "web==2.0", code=2).text == snapshot("""\
lockfiles/requirements.in:1: error: web is on the lines 1 and 2, so it is not clear which to change [bad-input]
  fix: merge them into one
""")


def test_a_line_in_an_included_file_is_found_and_a_constraint_is_left(project):
    project.write("lockfiles/base.in", "web<2\n")
    project.write("lockfiles/limits.txt", "web<3\n")
    start(project, "-r base.in\n-c limits.txt\n")
    project.run("add", "web>=2", "tool")
    assert project.read("lockfiles/base.in") == "web>=2\n"
    assert project.pins() == "tool==1.0 web==2.0"
    project.run("remove", "web")
    assert project.read(INPUT) == "-r base.in\n-c limits.txt\ntool\n"
    assert (project.read("lockfiles/base.in"), project.read("lockfiles/limits.txt")) == ("", "web<3\n")


def test_the_first_add_creates_the_input(project):
    project.configure()
    project.run("add", "tool")
    assert (project.read(INPUT), project.pins()) == ("tool\n", "tool==1.0")


def test_remove_repairs_an_input_that_cannot_be_locked(project):
    project.configure("tool\nno-such-package\n")
    project.run("remove", "no_such_package")
    assert project.pins() == "tool==1.0"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["add", "tool", "lib<1"], 1),
        (["add", "no-such-package"], 1),
        (["add", "web[no-such-extra]"], 1),
        (["add", "tool=1"], 2),
        (["add", "tool\n--no-index"], 2),
        (["add", "tool --hash=sha256:00"], 2),
        (["add", "tool; os_name != 'a #b'"], 2),
        (["add", ""], 2),
        (["add", "../outside"], 2),
        (["add", "tool", "--dry-run"], 0),
        (["remove", "app", "--dry-run"], 0),
        (["remove", "app", "tool"], 1),
        (["remove", "app>=1"], 2),
    ],
)
def test_nothing_is_written(project, arguments, code):
    before = start(project, "app\n")
    project.run(*arguments, code=code)
    assert project.files() == before


def test_nothing_is_written_if_the_index_fails(project, index):
    before = start(project, "app\n")
    index.fail("/simple/tool", 500)
    project.run("add", "tool", code=3)
    assert project.files() == before


@pytest.mark.parametrize(("typed", "meant"), [("web@^2.1", "web>=2.1"), ("web@2", "web==2"), ("web@latest", "web")])
def test_the_syntax_of_poetry_gets_a_translation(project, typed, meant):
    start(project, "app\n")
    assert project.findings("add", typed, code=2)[0]["fix"] == f"write it as '{meant}'"


def test_remove_explains_a_package_that_no_input_lists(project):
    start(project, "app\n")
    assert project.run("remove", "lib", code=1).text == snapshot("""\
error: lib is not in lockfiles/requirements.in: it is needed by app [refused]
  fix: remove what needs it, or leave it out with exclude-dependencies = ["lib"] in [tool.updater]
""")
    assert project.run("remove", "apq", code=1).text == snapshot("""\
error: apq is not in lockfiles/requirements.in [refused]
  fix: did you mean app?
""")


def test_remove_says_if_the_package_stays(project, index):
    start(project, "app\nlib\n")
    index.requests.clear()
    assert [finding["message"] for finding in project.findings("remove", "lib", code=0)] == snapshot(
        ["removed lib", "lib stays, since it is needed by app"]
    )
    assert not index.requests


def test_a_line_that_no_target_uses_is_a_warning(project):
    start(project, "app\n")
    assert project.codes("add", "tool; python_version < '3'", code=0) == ["edited", "unused-line"]


def test_a_source_build_is_allowed_only_on_request(project, index):
    index.publish(sdist("old 1.0"))
    before = start(project, "app\n", allow_sdist=["other"])
    assert "--allow-sdist old" in project.run("add", "old", code=1).text
    assert project.files() == before
    project.run("add", "old", "--allow-sdist", "old")
    assert 'allow-sdist = ["other", "old"]' in project.read("pyproject.toml")
    project.run("check")


def test_a_login_in_a_url_is_neither_written_nor_shown(project, other):
    other.login = "ci:hunter2secret"
    url = f"{other.base}/files/{other.publish(wheel('private 1.0')).filename}"
    before = start(project, "app\n")
    refused = project.run("add", url.replace("://", f"://{other.login}@"), code=2)
    assert "secret-in-url" in refused.text
    assert project.files() == before

    written = url.replace("://", "://ci:${TOKEN}@")
    added = project.run("add", written, env={"TOKEN": "hunter2secret"})
    assert project.read(INPUT) == f"app\nprivate @ {written}\n"
    assert "hunter2secret" not in refused.text + added.text + repr(project.files())


def test_a_git_requirement_comes_and_goes_with_its_archive(project, index, tmp_path):
    index.publish(backend_wheel())
    commit(tmp_path / "repository", project_files("shapes 1.0", "lib"))
    before = start(project, "tool\n", python=THIS_PYTHON)
    requirement = f"shapes @ git+{(tmp_path / 'repository').as_uri()}@main"
    assert "--allow-sdist shapes" in project.run("add", requirement, code=1).text
    project.run("add", requirement, "--allow-sdist", "shapes")
    assert project.pins(THIS_PYTHON) == "lib==1.0 shapes==1.0 tool==1.0"
    project.run("check")
    project.run("remove", "shapes")
    project.replace("pyproject.toml", 'allow-sdist = ["shapes"]\n', "")
    assert project.files() == before


def test_a_path_is_written_from_the_root_wherever_it_was_typed(project):
    local = wheel("local 1.0")
    file = project.write(f"wheels/{local.filename}", local.data)
    project.write("libs/core/pyproject.toml", '[project]\nname = "core"\nversion = "1"\ndependencies = ["lib"]\n')
    before = start(project, "tool\n")
    project.run("add", "-e", "../libs/core", file, folder="wheels")
    assert project.read(INPUT) == f"tool\n-e ./libs/core\n./wheels/{local.filename}\n"
    assert project.pins() == "lib==1.0 local==1.0 tool==1.0"
    project.run("remove", "core", "local")
    assert project.files() == before


def test_the_bazel_files_follow_from_the_edited_input(project):
    project.write("libs/core/pyproject.toml", '[project]\nname = "core"\nversion = "1"\ndependencies = ["lib"]\n')
    before = start(project, "tool\n", tables='[tool.updater.bazel]\nwheel = "//:wheel"\n')
    project.run("add", "./libs/core")
    project.run("check")
    assert any(b"libs/core" in data for path, data in project.files().items() if path.startswith("bazel/"))
    project.run("remove", "core")
    assert project.files() == before
