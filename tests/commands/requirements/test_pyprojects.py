"""`add` and `remove` in a pyproject.toml, the project's own or a member's."""

import pytest
import tomli
from inline_snapshot import snapshot

from tests.support.packages import wheel

HEAD = '[project]\nname = "me"\nversion = "1"\n'
CORE = "libs/core/pyproject.toml"


def start(project, tables, *, lock=True, **keys):
    project.configure(input="pyproject.toml", tables=tables, **keys)
    if lock:
        project.run("lock")
    return project.files()


def document(project, path="pyproject.toml"):
    return tomli.loads(project.read(path))


def write_core(project):
    project.write(CORE, '[project]\nname = "core"\nversion = "1"\ndependencies = ["lib"]\n')


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_array_changes(project, newline):
    array = '[\n  # first\n  "app",  # why\n]'
    start(project, f"[tool.other]\ndependencies = {array}\n{HEAD}dependencies = {array}  # end\n[tool.last]\n")
    project.write("pyproject.toml", project.read("pyproject.toml").replace("\n", newline))
    before = project.files()
    project.run("add", 'web<3; os_name == "posix"')
    added = f"""  "web<3; os_name == 'posix'",{newline}]  # end""".encode()
    assert project.files()["pyproject.toml"] == before["pyproject.toml"].replace(b"]  # end", added)
    assert project.pins() == "app==1.0 lib==1.0 web==2.0"
    project.run("remove", "web")
    assert project.files() == before


def test_an_entry_is_changed_in_its_place(project):
    start(project, f"{HEAD}dependencies = ['web[fast]<2', 'tool']\n")
    project.run("add", "web>=2")
    assert "dependencies = ['web[fast]>=2', 'tool']\n" in project.read("pyproject.toml")


def test_missing_arrays_are_created(project):
    start(project, f'{HEAD}\n[project.urls]\nhome = "https://example.org"\n', lock=False)
    project.run("add", "lib")
    project.write("pyproject.toml", project.read("pyproject.toml") + '[tool.updater.sets.dev]\ngroups = ["dev"]\n')
    project.run("add", "tool", "--dev")
    project.write("pyproject.toml", project.read("pyproject.toml") + '[tool.updater.sets.gpu]\nextras = ["gpu"]\n')
    project.run("add", "web", "--set", "gpu")
    assert project.read("pyproject.toml").partition("[project]")[2] == snapshot("""\

name = "me"
version = "1"
dependencies = [
    "lib",
]

[project.urls]
home = "https://example.org"

[project.optional-dependencies]
gpu = [
    "web",
]
[tool.updater.sets.dev]
groups = ["dev"]

[dependency-groups]
dev = [
    "tool",
]
[tool.updater.sets.gpu]
extras = ["gpu"]
""")
    project.run("check")


def test_a_set_gets_its_own_group_in_any_spelling(project):
    groups = '[dependency-groups]\nTest_Tools = ["lib"]\ndev = [{ include-group = "test-tools" }]\n'
    start(project, f'{HEAD}dependencies = ["app"]\n{groups}[tool.updater.sets.dev]\ngroups = ["dev"]\n')
    project.run("add", "tool", "--set", "dev")
    project.run("add", "web", "--group", "test.tools")
    assert document(project)["dependency-groups"] == {
        "Test_Tools": ["lib", "web"],
        "dev": [{"include-group": "test-tools"}, "tool"],
    }
    assert project.pins() == "app==1.0 lib==1.0"
    project.run("remove", "tool", "web")
    assert groups in project.read("pyproject.toml")


def test_a_group_is_meant_only_if_it_is_named(project):
    start(project, f'{HEAD}dependencies = []\n[dependency-groups]\ndev = ["tool"]\n', groups=["dev"])
    project.run("add", "tool")
    assert document(project)["project"]["dependencies"] == ["tool"]
    assert project.run("remove", "tool", code=2).text == snapshot("""\
error: tool is in several inputs [bad-input]
  fix: say which one is meant
    for pyproject.toml: --input pyproject.toml
    for the group dev of pyproject.toml: --group dev
""")
    project.run("remove", "tool", "--input", "pyproject.toml")
    assert document(project)["dependency-groups"] == {"dev": ["tool"]}


def test_a_group_that_no_set_locks_is_refused(project):
    before = start(project, f"{HEAD}dependencies = []\n")
    assert project.run("add", "tool", "--dev", code=2).text == snapshot("""\
pyproject.toml: error: no set locks the group dev [bad-input]
  fix: to lock it, add groups = ["dev"] to [tool.updater.sets.dev]
""")
    assert project.files() == before


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ('[tool.poetry.dependencies]\napp = "^1"\n', "no [project]"),
        (f'{HEAD}[tool.poetry.dependencies]\napp = "^1"\n', "Poetry's own table"),
        (f'{HEAD}dynamic = ["dependencies"]\n', "dynamic"),
        (f'{HEAD}dependencies = "app"\n', "must be a list"),
        ('[project]\nname = "Tool"\n', "cannot depend on itself"),
    ],
)
def test_an_entry_that_would_not_be_locked_is_not_added(project, tables, reason):
    before = start(project, tables, lock=False)
    assert reason in project.run("add", "tool", code=2).text
    assert project.files() == before


def test_a_path_becomes_a_source_which_goes_with_the_package(project):
    write_core(project)
    local = wheel("local 1.0")
    project.write(f"wheels/{local.filename}", local.data)
    start(project, f"{HEAD}dependencies = []\n")
    project.run("add", "libs/core", f"wheels/{local.filename}")
    assert document(project)["project"]["dependencies"] == ["core", "local"]
    assert document(project)["tool"]["uv"]["sources"] == {
        "core": {"path": "libs/core", "editable": True},
        "local": {"path": f"wheels/{local.filename}"},
    }
    assert project.pins() == "lib==1.0 local==1.0"
    project.run("remove", "core", "local")
    assert document(project)["tool"]["uv"] == {"sources": {}}
    project.run("check")


def test_a_new_table_never_takes_in_the_dotted_keys_below_it(project):
    write_core(project)
    project.configure(input="pyproject.toml")
    project.write(
        "pyproject.toml", f"{HEAD}[tool]\nuv.package = false\nother.key = 1\n{project.read('pyproject.toml')}"
    )
    project.run("add", "./libs/core", code=None)
    assert document(project)["tool"]["other"] == {"key": 1}


def test_a_source_stays_while_another_package_needs_it(project):
    local = wheel("lib 0.5")
    project.write(local.filename, local.data)
    sources = f'[tool.poetry.dependencies]\nlib = {{ path = "{local.filename}" }}\n'
    start(project, f'{HEAD}dependencies = ["app", "lib"]\n{sources}')
    project.run("remove", "lib")
    assert project.pins() == "app==1.0 lib==0.5"
    project.run("add", "lib")
    project.run("remove", "lib", "app")
    assert document(project)["tool"]["poetry"] == {"dependencies": {}}


def test_the_root_of_a_uv_workspace_is_both_an_input_and_a_member(project):
    write_core(project)
    start(project, f'{HEAD}dependencies = ["tool"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n')
    project.run("remove", "tool")
    assert project.pins() == "lib==1.0"
    project.run("add", "libs/core")
    assert document(project)["tool"]["uv"]["sources"] == {"core": {"workspace": True}}
    project.run("check")


def test_a_member_is_edited_by_its_name_or_from_its_folder(project):
    write_core(project)
    project.write("libs/core/src/core.py", "")
    project.configure("core\n", members=["libs/*"])
    project.run("add", "tool", "--package", "Core")
    project.run("add", "web<2", folder="libs/core/src")
    project.run("add", "app", "--package", "core", "--optional", "all")
    assert document(project, CORE)["project"] == snapshot(
        {
            "name": "core",
            "version": "1",
            "dependencies": ["lib", "tool", "web<2"],
            "optional-dependencies": {"all": ["app"]},
        }
    )
    assert project.pins() == "lib==1.0 tool==1.0 web==1.0"
    project.run("check")

    assert project.run("remove", "tool", code=1).text == snapshot("""\
error: tool is not in lockfiles/requirements.in: it is needed by core [refused]
  fix: updater remove tool --package core
""")
    project.run("remove", "tool", "--package", "core")
    assert project.pins() == "lib==1.0 web==1.0"
    assert "did you mean core?" in project.run("add", "tool", "--package", "cor", code=2).text
