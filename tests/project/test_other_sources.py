"""No name comes from the public index when the project, or the machine, points elsewhere."""

import pytest
import tomli

from tests.support.packages import wheel
from tests.support.project import INPUT

HEAD = '[project]\nname = "p"\nversion = "1"\nrequires-python = "==3.11.*"\ndependencies = ["house", "lib"]\n'
POETRY = '[[tool.poetry.source]]\nname = "corp"\nurl = "{url}"\n'
PDM = '[[tool.pdm.source]]\nname = "corp"\nurl = "{url}"\n'
SETTINGS = {
    "poetry explicit": '[tool.poetry.dependencies]\nhouse.source = "corp"\n' + POETRY + 'priority = "explicit"\n',
    "poetry group": '[tool.poetry.group.a.dependencies]\nhouse.source = "corp"\n' + POETRY + 'priority = "explicit"\n',
    "poetry primary": POETRY,
    "poetry beside the public one": POETRY + '[[tool.poetry.source]]\nname = "PyPI"\n',
    "poetry supplemental": POETRY + 'priority = "supplemental"\n',
    "pdm": PDM,
    "pdm pattern": PDM + 'include_packages = ["hou*"]\n',
    "pdm default": PDM.replace("corp", "pypi"),
    "uv": '[[tool.uv.index]]\nurl = "{url}"\n',
    "uv default": '[[tool.uv.index]]\nurl = "{url}"\ndefault = true\n',
    "uv pip": '[tool.uv.pip]\nextra-index-url = ["{url}"]\n',
}


@pytest.fixture
def run(project, index, other):
    """`index` stands in for the public index, where a stranger has `house`. `other` also mirrors `lib`."""
    index.publish(wheel("house 99.0"), wheel("lib 1.0"), wheel("part 99.0"))
    other.publish(wheel("house 1.0"), wheel("lib 1.0"))
    return lambda *arguments, code=0: project.run(*arguments, code=code, env={"UPDATER_INDEX_URL": index.url})


def configure(project, settings, ours=""):
    project.write(
        "pyproject.toml", f'{HEAD}{settings}[tool.updater]\npython = ["3.11"]\ninput = "pyproject.toml"\n{ours}'
    )


@pytest.mark.parametrize("name", SETTINGS)
def test_the_printed_lines_lead_to_the_projects_own_package(project, other, run, name):
    settings = SETTINGS[name].format(url=other.url)
    configure(project, settings)
    (finding,) = run("lock", "--format", "json", code=2).json["findings"]
    assert run("check", "--format", "json", code=2).json["findings"] == [finding]
    configure(project, settings, finding["fix"].partition("\n")[2] or finding["fix"].partition(" set ")[2])
    # UPDATER_INDEX_URL would replace the index that the fix names.
    (project.run if "index =" in finding["fix"] else run)("lock")
    assert project.pins() == "house==1.0 lib==1.0"


@pytest.mark.parametrize("name", SETTINGS)
def test_init_obeys_it(project, other, run, name):
    project.write("pyproject.toml", HEAD + SETTINGS[name].format(url=other.url))
    run("init", "--python", "3.11")
    has_own_default = "index" in tomli.loads(project.read("pyproject.toml"))["tool"]["updater"]
    (project.run if has_own_default else run)("lock")
    assert project.pins() == "house==1.0 lib==1.0"


def test_init_binds_what_an_in_house_package_requires(project, other, run):
    other.publish(wheel("house 2.0", "part"), wheel("part 1.0"))
    project.write("requirements.in", f"--extra-index-url {other.url}\nhouse\nlib\n")
    run("init", "--python", "3.11")
    assert tomli.loads(project.read("pyproject.toml"))["tool"]["updater"]["indexes"]["extra"]["packages"] == [
        "house",
        "part",
    ]


def test_a_searched_index_is_asked_about_the_packages_that_are_not_bound_to_it(project, other, run):
    other.publish(wheel("house 2.0", "part"), wheel("part 1.0"))
    binding = f'[tool.updater.indexes.corp]\nurl = "{other.url}"\n'
    configure(project, SETTINGS["uv"].format(url=other.url), binding + 'packages = ["house"]\n')
    (finding,) = run("lock", "--format", "json", code=1).json["findings"]
    assert finding["fix"] == 'in [tool.updater.indexes.corp], set packages = ["house", "part"]'
    configure(project, SETTINGS["uv"].format(url=other.url), binding + 'packages = ["house", "part"]\n')
    run("lock")
    assert project.pins() == "house==2.0 lib==1.0 part==1.0"


def test_a_source_counts_when_a_dependency_brings_its_package_in(project, index, other, run):
    index.publish(wheel("app 1.0", "house"))
    project.configure("app\n")
    run("lock")
    project.configure("app\n", tables=SETTINGS["poetry group"].format(url=other.url))
    assert project.codes("check") == project.codes("lock") == ["wrong-source"]


def test_a_folder_that_uv_searches_matters_for_the_packages_in_it(project, run):
    configure(project, '[tool.uv]\nfind-links = ["wheels"]\n')
    project.write("wheels/other-1.0-py3-none-any.whl", "")
    run("lock")
    project.write("wheels/house-1.0-py3-none-any.whl", "")
    assert "--find-links wheels" in run("check", code=2).text


@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url"])
def test_an_index_line_in_another_tools_lock_is_not_dropped(project, other, option):
    project.write("pyproject.toml", '[tool.updater]\npython = ["3.11"]\n')
    project.write(INPUT, "house\n")
    project.write(project.lock_path(), f"{option} {other.url}\nhouse==1.0\n")
    (finding,) = project.findings("lock", "--offline", code=2)
    assert (finding["code"], other.url in finding["fix"]) == ("wrong-source", True)


@pytest.fixture
def machine(project, index, monkeypatch):
    """A project that names no index, with `index` as the public one."""
    monkeypatch.setattr("pip._internal.models.index.PyPI.simple_url", index.url)
    index.publish(wheel("lib 1.0"))
    project.write("pyproject.toml", '[tool.updater]\npython = ["3.11"]\n')
    project.write(INPUT, "lib\n")
    return project


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        ("PIP_INDEX_URL", "{url}"),
        ("PIP_EXTRA_INDEX_URL", "file:///opt/simple {url}"),
        ("PIP_FIND_LINKS", "{url}"),
        ("UV_INDEX", "corp={url}"),
        ("UV_DEFAULT_INDEX", "{url}"),
        ("PIP_CONFIG_FILE", "[install]\nextra_index_url =\n    {url}\n"),
        ("UV_CONFIG_FILE", '[[index]]\nurl = "{url}"\n'),
    ],
)
def test_a_setting_of_the_machine_is_an_error_until_an_index_is_named(machine, index, variable, text):
    value = text.format(url="https://corp.invalid/c0ffee11/simple")
    if variable.endswith("FILE"):
        value = str(machine.write("settings.txt", value))
    run = machine.run("lock", code=2, env={variable: value})
    assert (value if variable.endswith("FILE") else variable) in run.text
    assert ("c0ffee11" in run.text, index.requests) == (False, [])
    machine.run("lock", "--dry-run", env={variable: value, "UPDATER_INDEX_URL": index.url})
    machine.write("pyproject.toml", machine.read("pyproject.toml") + 'index = "public"\n')
    machine.run("lock", env={variable: value})


def test_a_folder_or_the_public_index_is_no_cause(machine, index):
    conf = machine.write("pip.conf", "[global]\nindex-url = https://corp.invalid/simple\nfind-links = /opt/wheels\n")
    machine.run(
        "lock", env={"PIP_CONFIG_FILE": str(conf), "PIP_INDEX_URL": index.url, "UV_INDEX": "file:///opt/simple"}
    )
