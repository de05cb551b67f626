"""[tool.uv] in an input."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel

PROJECT = '[project]\nname = "svc"\nversion = "1"\n'


@pytest.fixture
def configure(project, index, other):
    index.publish(wheel("inhouse 9.0"), wheel("lib 1.0"))
    other.publish(wheel("inhouse 1.0"))

    def write(uv, dependencies='dependencies = ["inhouse>0", "lib>0"]', **keys):
        own = f'[[tool.uv.index]]\nname = "own"\nurl = "{other.url}"\nexplicit = true\n'
        project.write("svc/pyproject.toml", f"{PROJECT}{dependencies}\n[tool.uv]\n{uv}\n{own}")
        project.configure(input="svc/pyproject.toml", **keys)

    return write


def follow_fixes(project):
    for finding in project.findings("lock", code=2):
        project.write("pyproject.toml", project.read("pyproject.toml") + finding["fix"].partition("\n")[2] + "\n")


def test_an_index_source_is_an_error_whose_lines_cure_it(project, index, other, configure):
    configure('sources.InHouse = { index = "own" }')
    assert project.run("lock", code=2).stderr.replace(other.base, "<other>") == snapshot("""\
svc/pyproject.toml:6: error: uv takes inhouse from the index own, which [tool.updater] does not say [uv-setting]
  fix: add to pyproject.toml:
    [tool.updater.indexes.own]
    url = "<other>/simple"
    packages = ["inhouse"]
""")
    assert not index.requests
    follow_fixes(project)
    assert project.findings("lock", code=0) == []
    assert project.pins() == "inhouse==1.0 lib==1.0"


def test_a_sources_marker_becomes_platforms(project, configure):
    source = """sources.inhouse = [{ index = "own", marker = "sys_platform == 'linux'" }]"""
    configure(source, platforms=["linux-x86_64", "macos-arm64"])
    follow_fixes(project)
    project.run("lock")
    linux, macos = project.lock().header.targets
    assert [str(project.lock().pins_for(target)["inhouse"].version) for target in (linux, macos)] == ["1.0", "9.0"]


def test_a_source_for_an_extra_binds_only_the_set_that_has_it(project, configure):
    extras = '[project.optional-dependencies]\ncpu = ["inhouse"]\ngpu = ["inhouse"]\nall = ["svc[gpu]"]'
    gpu = '[tool.updater.sets.gpu]\nextras = ["all"]\n'
    configure('sources.inhouse = [{ index = "own", extra = "gpu" }]', extras, extras=["cpu"], tables=gpu)
    follow_fixes(project)
    project.run("lock")
    assert (project.pins(), project.pins("lockfiles/gpu_lock_3_11.txt")) == ("inhouse==9.0", "inhouse==1.0")


@pytest.mark.parametrize(
    "source", ["workspace = true", 'path = "../inhouse"', 'git = "https://me:token@git.invalid/a"']
)
def test_a_source_that_cannot_be_followed_never_falls_back_to_the_index(project, configure, source):
    configure(f"sources.inhouse = {{ {source} }}")
    (finding,) = project.findings("lock", code=2)
    assert (finding["path"], finding["line"]) == ("svc/pyproject.toml", 6)
    configure(f"sources.inhouse = {{ {source} }}", exclude_dependencies=["inhouse"])
    project.run("lock")
    assert project.pins() == "lib==1.0"


def test_a_url_source_is_followed_with_its_extras_and_its_marker(project, other, configure):
    other.publish(wheel("inhouse 2.0", "lib; extra == 'full'", extras=["full"]))
    url = f"{other.base}/files/inhouse-2.0-py3-none-any.whl"
    source = f"""sources.inhouse = {{ url = "{url}", marker = "sys_platform == 'linux'" }}"""
    project.index.publish(wheel("inhouse 9.1", extras=["full"]))
    configure(source, 'dependencies = ["inhouse[full]"]', platforms=["linux-x86_64", "macos-arm64"])
    project.run("lock")
    project.run("check")
    linux, macos = map(project.lock().pins_for, project.lock().header.targets)
    assert (linux["inhouse"].source.url, sorted(linux)) == (url, ["inhouse", "lib"])
    assert list(map(str, macos.values())) == ["inhouse 9.1"]


def test_a_group_is_empty_on_a_python_that_its_own_requires_python_rules_out(project, configure):
    groups = '[dependency-groups]\nnew = [{ include-group = "base" }]\nbase = ["lib"]'
    configure('dependency-groups.new.requires-python = ">=3.12"', groups, groups=["new"], python="3.11 3.12")
    project.run("lock")
    assert (project.pins("3.11"), project.pins("3.12")) == ("", "lib==1.0")


def test_a_setting_for_builds_matters_only_to_a_set_that_builds(project, configure):
    configure('config-settings = { debug = "true" }')
    assert project.findings("lock", code=0) == []
    configure('config-settings = { debug = "true" }', allow_sdist=["lib"])
    assert "uv-setting" in project.codes("lock")


@pytest.mark.parametrize("members", ["s*", "other"])
def test_the_sources_in_the_root_count_for_every_input(project, configure, members):
    configure("", tables=f'[tool.uv.workspace]\nmembers = ["{members}"]\n[tool.uv.sources]\ninhouse.workspace = true\n')
    assert project.codes("check", code=2) == ["uv-setting"]


@pytest.mark.parametrize(
    "uv",
    [
        'sources.unused = { index = "own" }',
        """sources.inhouse = { index = "own", marker = "os_name == 'nt'" }""",
        'no-sources = true\nsources.inhouse = { index = "own" }',
        'no-build = true\npackage = false\nresolution = "highest"\nconstraint-dependencies = []',
    ],
)
def test_what_would_not_change_uvs_resolution_is_not_reported(project, configure, uv):
    configure(uv)
    assert project.findings("lock", code=0) == []


@pytest.mark.parametrize(
    ("uv", "ours"),
    [
        ('constraint-dependencies = ["lib<2"]', {"constraint_dependencies": ["lib < 2"]}),
        ('exclude-newer = "7 days"', {"cooldown": "7d"}),
        ('pip.resolution = "lowest"', {"resolution": "lowest"}),
    ],
)
def test_another_setting_is_an_error_until_we_have_its_equivalent(project, configure, uv, ours):
    configure(uv)
    (finding,) = project.findings("lock")
    assert (finding["code"], finding["path"], finding["line"]) == ("uv-setting", "svc/pyproject.toml", 6)
    assert next(iter(ours)).replace("_", "-") in finding["fix"]
    assert "uv-setting" in project.codes("check")
    configure(uv, tables=finding["fix"].rpartition(" set ")[2] + "\n")
    assert project.findings("lock", code=0) == []
    configure(uv, **ours)
    assert project.findings("lock", code=0) == []


def test_an_index_that_uv_searches_is_named_without_its_login(project, configure):
    configure('extra-index-url = ["https://ci:hunter2@corp.invalid/simple"]')
    output = project.run("lock", code=2).text
    assert "corp.invalid" in output
    assert "hunter2" not in output


def test_a_setting_that_only_chooses_what_to_lock_is_a_warning(project, configure):
    configure("environments = [\"os_name == 'nt'\"]")
    assert project.codes("lock", code=0) == project.codes("check", code=0) == ["uv-setting"]
