"""The settings of uv, Poetry, PDM and pip-compile keep their meaning, or `init` stops."""

import json
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest
from uv import find_uv_bin

from tests.sdist.projects import backend_wheel, commit, project_files
from tests.sdist.sources import source
from tests.support.packages import sdist, wheel
from tests.support.project import THIS_PYTHON

SLUG = THIS_PYTHON.replace(".", "_")


def pyproject(project, dependencies, tables="", name="demo", folder="."):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = "=={THIS_PYTHON}.*"\n'
    project.write(f"{folder}/pyproject.toml", f"{head}dependencies = {json.dumps(dependencies)}\n{tables}\n")


def poetry(project, dependencies, tables=""):
    project.write(
        "pyproject.toml", f'[tool.poetry.dependencies]\npython = "~{THIS_PYTHON}"\n{dependencies}\n{tables}\n'
    )


def uv(project, *arguments):
    command = [find_uv_bin(), *arguments, "--no-cache", "--python", sys.executable]
    done = subprocess.run(command, cwd=project.root, env=project.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv_lock(project):
    uv(project, "lock", "--default-index", project.index.url)


def pins(project, name="requirements"):
    return project.pins(f"lockfiles/{name}_lock_{SLUG}.txt")


def hours_ago(hours):
    return (datetime.now(timezone.utc) - timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize("has_lock", [True, False])
def test_each_side_of_a_conflict_gets_a_set(project, index, adoption, has_lock):
    index.publish(wheel("app 1.0", "alpha"))
    tables = """
        [project.optional-dependencies]
        new = ["alpha>=2"]
        [dependency-groups]
        old = ["alpha<2"]
        all = [{ include-group = "old" }, "beta"]
        [tool.uv]
        conflicts = [[{ group = "old" }, { extra = "new" }]]
    """
    pyproject(project, ["app"], tables)
    if has_lock:
        uv_lock(project)
        index.publish(wheel("alpha 1.5"), wheel("alpha 3.0"))
    report = adoption.complete()
    assert pins(project, "old") == "alpha==1.0 app==1.0"
    assert pins(project, "all") == "alpha==1.0 app==1.0 beta==2.0"
    assert pins(project, "new") == "alpha==2.0 app==1.0"
    if has_lock:
        exported = uv(project, "export", "--frozen", "--no-hashes", "--no-annotate", "--no-header")
        assert pins(project).split() == exported.split()
    assert report["findings"] == []


@pytest.mark.parametrize("has_lock", [True, False])
def test_each_side_keeps_its_own_index(project, index, other, adoption, has_lock):
    index.publish(wheel("tensor 2.6"))
    other.publish(wheel("tensor 2.6+gpu"))
    tables = f"""
        [project.optional-dependencies]
        cpu = ["tensor"]
        gpu = ["tensor"]
        [tool.uv]
        conflicts = [[{{ extra = "cpu" }}, {{ extra = "gpu" }}]]
        sources.tensor = [{{ index = "fast", extra = "gpu" }}]
        index = [{{ name = "fast", url = "{other.url}", explicit = true }}]
    """
    pyproject(project, [], tables)
    if has_lock:
        uv_lock(project)
    adoption.complete()
    assert (pins(project, "cpu"), pins(project, "gpu")) == ("tensor==2.6", "tensor==2.6+gpu")
    assert not any("index" in keys for keys in adoption.settings["sets"].values())


def test_each_side_gets_a_hub_under_bazel(project, adoption):
    tables = 'optional-dependencies = { a = ["alpha<2"], b = ["alpha>=2"] }\n'
    pyproject(project, ["beta"], tables + '[tool.uv]\nconflicts = [[{ extra = "a" }, { extra = "b" }]]')
    uv_lock(project)
    project.write("MODULE.bazel", 'bazel_dep(name = "rules_python", version = "1.8.5")\n')
    adoption.run("init", "--apply")
    adoption.run("check")
    assert (pins(project, "a"), pins(project, "b")) == ("alpha==1.0 beta==2.0", "alpha==2.0 beta==2.0")
    assert '"a_pypi", "b_pypi"' in project.read("bazel/updater.MODULE.bazel")


@pytest.mark.parametrize(
    "conflicts",
    ['[[{ package = "a" }, { package = "b" }]]', '[[{ package = "a", extra = "x" }, { package = "b", extra = "x" }]]'],
)
def test_a_conflict_that_sets_cannot_express_stops_init(project, adoption, conflicts):
    pyproject(project, ["alpha"], f"[tool.uv]\nconflicts = {conflicts}")
    assert [(error["path"], error["line"]) for error in adoption.refusal()] == [("pyproject.toml", 7)]


@pytest.mark.parametrize("root", ['[project]\nname = "demo"\nversion = "1"\n', ""])
def test_members_stay_members_with_their_extras_and_groups(project, index, adoption, root):
    index.publish(wheel("lint 1.0"), wheel("tests 1.0"), wheel("core 9.0"))
    workspace = '[dependency-groups]\nlint = ["lint"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n'
    project.write("pyproject.toml", f"{root}{workspace}[tool.uv.sources]\ncore.workspace = true\n")
    lists = 'optional-dependencies.fast = ["beta"]\n[dependency-groups]\ntest = ["tests"]'
    pyproject(project, ["alpha"], lists, name="core", folder="libs/core")
    pyproject(project, ["core"], name="app", folder="libs/app")
    uv_lock(project)
    index.publish(wheel("lint 2.0"), wheel("tests 2.0"), wheel("beta 3.0"))
    adoption.complete()
    assert pins(project) == "alpha==2.0 beta==2.0 lint==1.0 tests==1.0"
    assert not [path for path in project.files() if path.endswith(".in")]
    project.replace("libs/core/pyproject.toml", '"tests"', '"tests>1"')
    adoption.run("check", code=1)


def test_a_url_pin_does_not_make_the_public_index_the_default(project, index, other, adoption):
    file = other.publish(wheel("lib 1.0", "beta; extra == 'fast'", extras=["fast"]))
    pyproject(project, ["alpha", "lib[fast]"], f'[tool.uv.sources]\nlib.url = "{other.base}/files/{file.filename}"')
    uv_lock(project)
    adoption.complete()
    assert (adoption.settings["index"], "indexes" in adoption.settings) == (index.url, False)
    assert pins(project) == "alpha==2.0 beta==2.0 lib==1.0"


def test_the_url_of_a_source_archive_is_allowed_a_build(project, other, adoption):
    file = other.publish(sdist("lib 1.0", "alpha"))
    pyproject(project, ["lib"], f'[tool.uv.sources]\nlib.url = "{other.base}/files/{file.filename}"')
    adoption.complete()
    assert (adoption.settings["allow-sdist"], pins(project)) == (["lib"], "alpha==2.0 lib==1.0")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", '[[package]]\nname = "shapes"\nsource = { git = "URL?subdirectory=py&branch=main#COMMIT" }\n'),
        ("pdm.lock", '[metadata]\n[[package]]\nname = "shapes"\ngit = "URL"\nref = "main"\nrevision = "COMMIT"\n'),
        (
            "poetry.lock",
            '[metadata]\n[[package]]\nname = "shapes"\n'
            'source = { type = "git", url = "URL", reference = "main", resolved_reference = "COMMIT" }\n',
        ),
        ("pylock.toml", '[[packages]]\nname = "shapes"\nvcs = { type = "git", url = "URL", commit-id = "COMMIT" }\n'),
    ],
)
def test_a_git_commit_is_kept_from_every_format(project, index, adoption, tmp_path, name, text):
    index.publish(backend_wheel())
    repository = tmp_path / "repository"
    first = commit(repository, {f"py/{path}": content for path, content in project_files("shapes 1.0").items()})
    commit(repository, {f"py/{path}": content for path, content in project_files("shapes 2.0").items()})
    pyproject(project, [f"shapes @ git+{repository.as_uri()}@main#subdirectory=py"])
    project.write(name, text.replace("URL", repository.as_uri()).replace("COMMIT", first))
    adoption.complete()
    assert [(str(pin), pin.commit) for pin in project.lock(THIS_PYTHON).pins] == [("shapes 1.0", first)]


def test_a_lock_with_no_project_keeps_its_urls(project, other, adoption):
    file = other.publish(wheel("alpha 1.0", files={"alpha.py": "ours = True"}))
    url = f"{other.base}/files/{file.filename}"
    archive = f'archive = {{ url = "{url}", hashes.sha256 = "{file.sha256}" }}'
    project.write("pylock.toml", f'[[packages]]\nname = "alpha"\nversion = "1.0"\n{archive}\n')
    adoption.complete()
    assert [pin.source.url for pin in project.lock(THIS_PYTHON).pins] == [url]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('[tool.uv]\nexclude-newer = "2025-03-01"', "3.0"),
        ('[tool.uv]\nexclude-newer = "2025-03-01T05:00:00Z"', "2.0"),
        ('[tool.uv]\nexclude-newer = "36 hours"', "4.0"),
        ('[tool.uv]\nexclude-newer = "P1DT12H"', "4.0"),
        ('[tool.uv]\nexclude-newer = "1 week"', "3.0"),
        ('[tool.uv]\nexclude-newer = "1 week"\nexclude-newer-package.alpha = false', "5.0"),
        ('[tool.uv]\nexclude-newer = "1 week"\nexclude-newer-package.Alpha = "0 days"', "5.0"),
        ('[tool.uv]\nexclude-newer = "1 week"\nexclude-newer-package.alpha = "1 day"', "4.0"),
        ('[tool.uv]\nexclude-newer-package.alpha = "2025-02-28"', "2.0"),
        ('[tool.uv]\nprerelease = "allow"', "6.0rc1"),
        ('[tool.uv]\nprerelease = "if-necessary"', "5.0"),
        ('[tool.uv]\nprerelease-package.alpha = "allow"', "6.0rc1"),
        ('[tool.uv]\nresolution = "lowest"', "1.0"),
        ('[tool.pdm.resolution]\nexclude-newer = "2025-03-01"', "2.0"),
        ('[tool.pdm.resolution]\nexclude-newer = "7d"', "3.0"),
        ("[tool.pdm.resolution]\nallow-prereleases = true", "6.0rc1"),
        ('[tool.poetry.dependencies]\nalpha = "<3"', "2.0"),
        ("[tool.poetry.dependencies]\nalpha.allow-prereleases = true", "6.0rc1"),
    ],
)
def test_a_setting_chooses_the_version_that_its_tool_would(project, index, adoption, table, expected):
    index.publish(wheel("alpha 3.0", uploaded="2025-03-01T06:00:00Z"), wheel("alpha 4.0", uploaded=hours_ago(48)))
    index.publish(wheel("alpha 5.0", uploaded=hours_ago(1)), wheel("alpha 6.0rc1", uploaded=hours_ago(1)))
    pyproject(project, ["alpha>=1"], table)
    adoption.complete()
    assert pins(project) == f"alpha=={expected}"


def test_an_index_keeps_its_exemption_from_the_cooldown(project, other, adoption):
    other.publish(wheel("lib 1.0", uploaded=None))
    index = f'index = [{{ name = "corp", url = "{other.url}", explicit = true, exclude-newer = false }}]'
    pyproject(project, ["lib"], f'[tool.uv]\nexclude-newer = "7 days"\nsources.lib.index = "corp"\n{index}')
    adoption.complete()
    assert [adoption.settings[key] for key in ("cooldown", "cooldown-exempt")] == ["7d", ["lib"]]


def test_poetrys_cooldown_is_carried_over_with_its_exemptions(project, index, adoption):
    index.publish(wheel("alpha 3.0", uploaded=hours_ago(1)), wheel("beta 3.0", uploaded=hours_ago(1)))
    poetry(project, 'alpha = "*"\nbeta = "*"')
    project.write("poetry.toml", '[solver]\nmin-release-age = 3\nmin-release-age-exclude = "beta"\n')
    adoption.complete()
    assert pins(project) == "alpha==2.0 beta==3.0"


@pytest.mark.parametrize(
    ("setting", "line"),
    [('exclude-newer = "last spring"', 7), ('torch-backend = "cpu"', 7), ("exclude-newer-package = 3", 7)],
)
def test_a_setting_that_cannot_be_carried_over_stops_init_even_with_no_lock(project, adoption, setting, line):
    pyproject(project, ["alpha"], f"[tool.uv]\n{setting}")
    assert [(error["path"], error["line"]) for error in adoption.refusal()] == [("pyproject.toml", line)]


def test_a_build_without_isolation_stops_init_until_its_tools_are_named(project, index, adoption):
    index.publish(sdist("kernel 1.0", "alpha"))
    pyproject(project, ["kernel"], '[tool.uv]\nno-build-isolation-package = ["kernel", "alpha"]')
    (error,) = adoption.refusal()
    assert (error["line"], "build of kernel" in error["message"]) == (7, True)
    tools = error["fix"].partition(" as in ")[2].replace("PACKAGE", "alpha")
    project.write("pyproject.toml", f"{project.read('pyproject.toml')}[tool.uv.extra-build-dependencies]\n{tools}\n")
    adoption.complete()
    assert adoption.settings["extra-build-dependencies"] == {
        "kernel": [{"requirement": "alpha", "match-runtime": True}]
    }


def test_no_binary_and_config_settings_reach_the_build(project, index, adoption):
    index.publish(wheel("kernel 1.0"), source("kernel 1.0", runs="assert config_settings == {'debug': 'yes'}"))
    pyproject(project, ["kernel"], '[tool.uv]\nno-binary-package = ["kernel"]\nconfig-settings.debug = "yes"')
    adoption.complete()
    assert [file.name for file in project.lock(THIS_PYTHON).pins[0].files] == ["kernel-1.0.tar.gz"]


def test_the_options_of_a_locks_command_hold_for_its_set_alone(project, index, adoption):
    index.publish(wheel("alpha 3.0rc1"), wheel("alpha 4.0", uploaded="2025-06-01T00:00:00Z"))
    for name, options in ("a", "--prerelease allow --exclude-newer 2025-01-01"), ("b", ""):
        project.write(f"{name}.in", "alpha\n")
        command = f"uv pip compile {name}.in --python-version 3.12 {options}"
        project.write(f"{name}.txt", adoption.compiled("alpha==1.0", via=f"-r {name}.in", command=command))
    adoption.complete()
    adoption.run("lock", "--upgrade")
    assert (project.pins("a.txt"), project.pins("b.txt")) == ("alpha==3.0rc1", "alpha==4.0")


def test_uv_pip_compile_obeys_the_roots_settings_although_that_file_is_no_input(project, adoption):
    project.write("uv.toml", 'constraint-dependencies = ["alpha<2"]\n')
    project.write("requirements.in", "alpha\n")
    project.write("requirements.txt", adoption.compiled("alpha==1.0", command="uv pip compile requirements.in"))
    adoption.complete()
    adoption.run("lock", "--upgrade")
    assert project.pins("requirements.txt") == "alpha==1.0"


def test_pdms_overrides_keep_the_extras_and_its_excludes_hold(project, index, adoption):
    index.publish(wheel("app 1.0", "proto<4", "heavy"), wheel("proto 5.0", "beta; extra == 'x'", extras=["x"]))
    pyproject(project, ["app", "proto[x]"], '[tool.pdm.resolution]\nexcludes = ["heavy"]\noverrides.proto = "5.0"')
    adoption.complete()
    assert pins(project) == "app==1.0 beta==2.0 proto==5.0"


def test_poetrys_alternatives_and_build_constraints_are_carried_over(project, index, adoption):
    index.publish(wheel("alpha 4.0"))
    poetry(project, 'alpha = "^1.0 || ^3.0"', '[tool.poetry.build-constraints]\nalpha = { setuptools = "<78" }')
    adoption.complete()
    assert pins(project) == "alpha==1.0"
    assert adoption.settings["extra-build-dependencies"] == {"alpha": ["setuptools<78"]}


def test_alternatives_with_no_standard_form_stop_init(project, adoption):
    poetry(project, 'alpha = "1.0 || 2.0"')
    (error,) = adoption.run("init", "--format", "json", code=2).json["findings"]
    assert (error["path"], error["line"], list(project.files())) == ("pyproject.toml", 3, ["pyproject.toml"])


def test_a_path_of_poetrys_is_from_its_own_folder(project, adoption):
    project.write("svc/pyproject.toml", '[tool.poetry.dependencies]\ncore = { path = "../core", develop = true }\n')
    pyproject(project, ["alpha"], name="core", folder="core")
    adoption.complete("--input", "svc/pyproject.toml")
    assert pins(project) == "alpha==2.0"


@pytest.mark.parametrize(
    "table", ['[tool.uv]\noverride-dependencies = ["lib @ URL"]', '[tool.pdm.resolution.overrides]\nlib = "URL"']
)
def test_a_login_in_a_setting_is_neither_copied_nor_printed(project, other, adoption, table):
    url = f"{other.base}/files/lib-1.0-py3-none-any.whl".replace("://", "://user:hunter2hunter2@")
    pyproject(project, ["lib"], table.replace("URL", url))
    assert [error["code"] for error in adoption.refusal()] == ["secret-in-url"]
    assert "hunter2" not in adoption.run("init", code=1).text


def test_a_folder_of_wheels_and_a_file_in_the_project_are_still_used(project, adoption):
    for folder, file in (
        ("wheels", wheel("alpha 0.5")),
        ("vendor", wheel("lib 1.0", "beta; extra == 'x'", extras=["x"])),
    ):
        project.write(f"{folder}/{file.filename}", file.data)
    settings = '[tool.uv]\nfind-links = ["wheels"]\nsources.lib.path = "vendor/lib-1.0-py3-none-any.whl"'
    pyproject(project, ["alpha<1", "lib[x]"], settings)
    uv_lock(project)
    assert adoption.complete()["findings"] == []
    assert pins(project) == "alpha==0.5 beta==2.0 lib==1.0"


def test_a_git_source_keeps_its_extras_marker_and_subdirectory(project, index, adoption, tmp_path):
    index.publish(backend_wheel(), wheel("shapes 9.0", extras=["x"]))
    files = project_files("shapes 1.0", extras={"x": ["beta"]})
    commit(tmp_path / "repository", {f"py/{path}": content for path, content in files.items()})
    source = f"""git = "{(tmp_path / "repository").as_uri()}", subdirectory = "py", marker = "os_name == 'posix'" """
    pyproject(project, ["shapes[x]"], f"[tool.uv.sources]\nshapes = {{ {source} }}")
    adoption.complete("--platform", "linux-x86_64", "--platform", "windows-x86_64")
    linux, windows = map(project.lock(THIS_PYTHON).pins_for, project.lock(THIS_PYTHON).header.targets)
    assert [list(map(str, each.values())) for each in (linux, windows)] == [["beta 2.0", "shapes 1.0"], ["shapes 9.0"]]


def test_uvs_environments_and_fork_strategy_become_targets_and_align(project, adoption):
    environments = """environments = ["sys_platform == 'darwin' and python_version >= '3.11'"]"""
    pyproject(project, ["alpha"], f'[tool.uv]\nfork-strategy = "fewest"\n{environments}')
    project.replace("pyproject.toml", f"=={THIS_PYTHON}.*", ">=3.10,<3.13")
    source = f'source = {{ registry = "{project.index.url}" }}'
    project.write("uv.lock", f'[[package]]\nname = "alpha"\nversion = "1.0"\n{source}\n')
    adoption.complete()
    expected = [["3.11", "3.12"], ["macos-arm64", "macos-x86_64"], True]
    assert [adoption.settings[key] for key in ("python", "platforms", "align")] == expected
