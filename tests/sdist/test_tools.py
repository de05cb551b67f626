"""Build tools obey every rule that other packages do."""

from datetime import datetime, timezone

import pytest

from tests.sdist.sources import configure, needs, source, tool
from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON
from tests.support.server import Answer


def bound(server, more=""):
    return f'[tool.updater.indexes.corp]\nurl = "{server.url}"\npackages = ["corp-*"]\n{more}'


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_every_tool_comes_from_its_own_index(project, index, other, engine):
    other.publish(tool("corp-a 1.0", "corp-b", "gen"), tool("corp-b 1.0"), tool("corp-c 1.0"), tool("gen 9.0"))
    index.publish(tool("corp-a 9.0"), tool("corp-b 9.0"), tool("corp-c 9.0"), tool("gen 1.0"))
    runs = needs(corp_a="1.0", corp_b="1.0", corp_c="1.0", gen="1.0")
    index.publish(source("app 1.0", tools=["corp-a"], asks_for=["corp-c"], runs=runs))
    configure(project, tables=bound(other), engine=engine)
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"
    assert [path for path in index.requests if "corp" in path] == []


def test_a_binding_for_another_platform_than_the_host_applies_to_tools(project, index, other):
    other.publish(tool("corp-a 1.0"))
    index.publish(tool("corp-a 9.0"), source("app 1.0", tools=["corp-a"], runs=needs(corp_a="1.0")))
    configure(project, platforms=["windows-x86_64"], tables=bound(other, 'platforms = ["windows-x86_64"]\n'))
    project.run("lock")
    assert "/simple/corp-a/" not in index.requests


def test_a_tool_is_not_followed_from_its_index_to_the_default_one(project, index, other):
    index.publish(tool("corp-a 9.0"), source("app 1.0", tools=["corp-a"]))
    other.intercept = lambda request, _: Answer(303, headers={"Location": index.base + request.path})
    configure(project, tables=bound(other))
    assert "leaves that index" in project.run("lock", code=3).text
    assert "/simple/corp-a/" not in index.requests


@pytest.mark.parametrize("setting", [{"exclude_newer": "2021-01-01"}, {"cooldown": "7 days"}])
def test_a_new_or_yanked_tool_is_passed_over(project, index, setting):
    today = datetime.now(timezone.utc).isoformat()
    index.publish(tool("gen 1.0"), tool("gen 2.0", yanked=True), tool("gen 3.0", uploaded=today))
    index.publish(source("app 1.0", tools=["gen"], runs=needs(gen="1.0")))
    configure(project, **setting)
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"


def test_a_tool_is_built_only_if_allow_sdist_names_it(project, index, tmp_path):
    mark = tmp_path / "ran"
    index.publish(source("gen 1.0", runs=f"open({str(mark)!r}, 'w')"))
    index.publish(source("app 1.0", tools=["gen"], runs="import gen"))
    configure(project)
    assert "no-wheel" in project.codes("lock", code=3)
    assert not mark.exists()
    configure(project, allow_sdist=["app", "gen"])
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"


def test_tools_that_need_each_other_are_an_error(project, index):
    index.publish(source("app 1.0", tools=["gen"]), source("gen 1.0", tools=["app"]))
    configure(project, allow_sdist=["app", "gen"])
    assert "app -> gen -> app" in project.run("lock", code=3).text


def test_a_tool_with_other_bytes_than_its_index_lists_is_not_run(project, index):
    gen = index.publish(tool("gen 1.0"), source("app 1.0", tools=["gen"]))
    index.files[f"/files/{gen.filename}"] = wheel("gen 1.0").data
    configure(project)
    assert "changed-file" in project.codes("lock", code=3)


def test_a_tool_that_changed_since_it_was_locked_needs_consent(project, index):
    index.publish(tool("gen 1.0"), source("app 1.0", tools=["gen"]))
    configure(project, "gen\n")
    project.run("lock")
    index.publish(wheel("gen 1.0"))
    configure(project, "gen\napp\n")
    assert "changed-file" in project.codes("lock", code=3)
    project.run("lock", "--accept-changed", "gen")


def test_the_hash_in_an_input_applies_to_a_tool(project, index):
    index.publish(tool("gen 1.0"), source("app 1.0", tools=["gen"]))
    project.write("constraints.txt", f"gen==1.0 --hash=sha256:{'0' * 64}\n")
    configure(project, constraints=["constraints.txt"])
    assert "wrong-hash" in project.codes("lock", code=3)


def test_a_tool_comes_from_a_url_only_if_an_input_names_it(project, index, other):
    url = f"{other.base}/files/{other.publish(tool('gen 1.0')).filename}"
    index.publish(tool("gen 9.0"), source("app 1.0", tools=[f"gen @ {url}"], runs=needs(gen="1.0")))
    configure(project)
    assert "wrong-source" in project.codes("lock", code=3)
    assert other.requests == []
    project.write("constraints.txt", f"gen @ {url}\n")
    configure(project, constraints=["constraints.txt"])
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"


def test_no_index_leaves_only_local_tools(project, index):
    index.publish(tool("gen 9.0"))
    for package in tool("gen 1.0"), source("app 1.0", tools=["gen"], runs=needs(gen="1.0")):
        project.write(f"wheels/{package.filename}", package.data)
    configure(project, "--no-index\n-f wheels\napp\n")
    project.run("lock")
    assert (project.pins(THIS_PYTHON), index.requests) == ("app==1.0", [])


def test_the_versions_of_the_project_do_not_reach_a_build(project, index):
    index.publish(tool("gen 1.0"), tool("gen 2.0"), source("app 1.0", tools=["gen"], runs=needs(gen="2.0")))
    configure(project, "app\ngen\n", constraint_dependencies=["gen<2"], override_dependencies=["gen==1.0"])
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0 gen==1.0"


def test_a_failed_build_names_the_settings_that_repair_it(project, index):
    index.publish(tool("gen 1.0"), tool("gen 3.0"), tool("tensors 1.0"))
    index.publish(source("app 1.0", tools=["gen"], runs=needs(gen="1.0", tensors="1.0")))
    configure(project)
    (finding,) = project.findings("lock", code=3)
    assert "AssertionError" in finding["message"]
    for setting in "extra-build-dependencies", "build-constraint-dependencies", "dependency-metadata":
        assert setting in finding["fix"]

    extra = '[tool.updater.extra-build-dependencies]\nApp = ["tensors", "absent; os_name == \'other\'"]\n'
    configure(project, build_constraint_dependencies=["gen<3", "unused<1"], tables=extra)
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"


def test_a_conflict_with_a_build_constraint_names_both_sides(project, index):
    index.publish(tool("gen 1.0"), tool("gen 3.0"), source("app 1.0", tools=["gen>=3"]))
    configure(project, build_constraint_dependencies=["gen<3"])
    text = project.run("lock", code=3).text
    assert "building app-1.0.tar.gz" in text
    assert "pyproject.toml:" in text


def test_a_wheelhouse_gets_the_tools_that_the_settings_choose(project, index):
    index.publish(tool("gen 1.0"), tool("gen 3.0"), source("app 1.0", tools=["gen"]))
    configure(project, build_constraint_dependencies=["gen<3"])
    project.run("lock")
    project.run("wheelhouse", "house")
    assert [path.name for path in (project.root / "house").rglob("*.whl")] == ["gen-1.0-py3-none-any.whl"]
