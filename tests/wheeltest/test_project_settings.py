"""The settings that shape a project's locks shape its wheel tests too, with an index and with a wheelhouse."""

import shutil

import pytest

from tests.support.packages import sdist, wheel
from tests.support.project import THIS_PYTHON


@pytest.fixture
def online_and_offline(wheels, project, index):
    """Test a wheel with the index, and then from a wheelhouse alone. Returns the steps of the second run."""

    def test(package, *arguments):
        project.run("lock")
        assert wheels.test(package, *arguments)["smoke"]["status"] == "passed"
        project.run("wheelhouse", "house", "--wheel", wheels.put(package), *arguments)
        shutil.rmtree(project.cache)
        index.requests.clear()
        steps = wheels.test(package, "--wheelhouse", "house", *arguments)
        assert (steps["smoke"]["status"], index.requests) == ("passed", [])
        assert "unverified" not in wheels.codes
        return steps

    return test


def installed(**versions):
    """A smoke line that passes if the venv has exactly these packages beside app."""
    found = "{d.name: d.version for d in m.distributions() if d.name != 'app'}"
    return [f"import importlib.metadata as m; assert {found} == {versions!r}, {found}"]


def test_overrides_and_exclusions_apply_and_are_shown(wheels, index, online_and_offline):
    index.publish(wheel("lib 1.0", "proto<5", "heavy"), wheel("proto 4.0"), wheel("proto 5.0"))
    keys = {"override-dependencies": ["proto>=5"], "exclude-dependencies": ["heavy"]}
    wheels.configure("lib\n", project_keys=keys, smoke=installed(lib="1.0", proto="5.0"))
    steps = online_and_offline(wheel("app 1.0", "lib"))
    assert dict(steps["consistency"]["rows"]) == {
        "lib 1.0 requires heavy": "excluded",
        "lib 1.0 requires proto<5": "overridden: proto 5.0 is installed",
    }


def test_an_override_with_a_url(wheels, index, other, online_and_offline):
    index.publish(wheel("lib 1.0"))
    fork = other.publish(wheel("lib 0.9"))
    keys = {"override-dependencies": [f"lib @ {other.base}/files/{fork.filename}"]}
    wheels.configure("lib\n", project_keys=keys, smoke=installed(lib="0.9"))
    online_and_offline(wheel("app 1.0", "lib>=1"))


def test_the_wheel_under_test_is_not_overridden_excluded_or_declared(wheels, index, online_and_offline):
    index.publish(wheel("lib 1.0"), wheel("tool 1.0", "app"))
    tables = '[[tool.updater.dependency-metadata]]\nname = "app"\nrequires-dist = []\n'
    wheels.configure("tool\n", tables, {"exclude-dependencies": ["ap*"]}, smoke=installed(lib="1.0"))
    online_and_offline(wheel("app 1.0", "lib"))


def test_declared_metadata(wheels, index, online_and_offline):
    built = wheel("attn 1.0", "lib")
    backend = f"""
def build_wheel(folder, *arguments, **options):
    open(folder + "/{built.filename}", "wb").write({built.data!r})
    return {built.filename!r}
def prepare_metadata_for_build_wheel(*arguments, **options):
    raise RuntimeError("the metadata is declared")
"""
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]',
        "b.py": backend,
    }
    index.publish(sdist("attn 1.0", files=files), wheel("lib 1.0"))
    tables = '[[tool.updater.dependency-metadata]]\nname = "attn"\nrequires-dist = ["lib"]\n'
    wheels.configure("", tables, {"allow-sdist": ["attn"]}, smoke=installed(attn="1.0", lib="1.0"))
    online_and_offline(wheel("app 1.0", "attn"))


def test_each_set_gets_its_own_build_from_one_wheelhouse(wheels, project, index, other, online_and_offline):
    index.publish(wheel("torch 2.0"))
    other.publish(wheel("torch 2.0+cu128"))
    project.write("gpu.in", "")
    tables = f"""
[tool.updater.sets.gpu]
input = "gpu.in"
[tool.updater.indexes.cuda]
url = "{other.url}"
packages = ["torch"]
sets = ["gpu"]
"""
    package = wheel("app 1.0", "torch")
    wheels.configure("", tables, smoke=installed(torch="2.0+cu128"))
    online_and_offline(package, "--set", "gpu")
    wheels.configure("", tables, smoke=installed(torch="2.0"))
    online_and_offline(package)


def test_a_flat_page_for_one_platform(wheels, project, index, other, online_and_offline):
    index.publish(wheel("torch 2.0"))
    build = other.publish(wheel("torch 1.0+cu128"))
    other.files["/links.html"] = f'<a href="files/{build.filename}">{build.filename}</a>'.encode()
    tables = f"""
[tool.updater.indexes.cuda]
url = "{other.base}/links.html"
format = "flat"
packages = ["torch"]
platforms = ["linux-x86_64"]
"""
    keys = {"platforms": ["linux-x86_64", "macos-arm64"]}
    wheels.configure("", tables, keys, smoke=installed(torch="1.0+cu128"))
    online_and_offline(wheel("app 1.0", "torch"))
    assert {path.name for path in project.root.glob("house/*.whl")} == {build.filename, "torch-2.0-py3-none-any.whl"}


def test_one_lock_for_several_pythons(wheels, project, index, online_and_offline):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", requires_python=">=3.10"))
    keys = {"python": f"3.9 {THIS_PYTHON}", "output": "requirements_lock.txt"}
    wheels.configure("lib\n", project_keys=keys, smoke=installed(lib="2.0"))
    project.run("lock")
    index.publish(wheel("lib 3.0"))
    steps = online_and_offline(wheel("app 1.0", "lib"), "--python", THIS_PYTHON)
    assert steps["lock"]["summary"] == "2 packages, 1 at the project's pins"
    assert [path.name for path in project.root.glob("house/*.whl")] == ["lib-2.0-py3-none-any.whl"]


def test_the_lock_that_a_set_builds_on_constrains_its_wheel_tests(wheels, project, index, online_and_offline):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"))
    project.write("dev.in", "")
    tables = '[tool.updater.sets.dev]\ninput = "dev.in"\nconstraints = ["lockfiles/requirements_lock_{python}.txt"]\n'
    wheels.configure("lib<2\n", tables, smoke=installed(lib="1.0"))
    online_and_offline(wheel("app 1.0", "lib"), "--set", "dev")
