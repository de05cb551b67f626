"""The wheelhouse and the CI matrix."""

import shutil

import pytest

from tests.support.packages import native, sdist, wheel

APP = wheel("app 1.0", "lib", "cuda; extra == 'gpu'", extras=["gpu"])


@pytest.fixture
def filled(wheels, project, index):
    index.publish(wheel("lib 1.0"), wheel("cuda 1.0"))
    wheels.configure("lib\n", tables='extras.gpu.smoke = ["import cuda"]')
    project.run("lock")
    project.run("wheelhouse", "house", "--wheel", wheels.put(APP))
    shutil.rmtree(project.cache)
    index.requests.clear()


def test_a_wheelhouse_needs_no_network(wheels, index, filled):
    assert wheels.test(APP, "--wheelhouse", "house")["[gpu] smoke"]["status"] == "passed"
    assert (index.requests, wheels.codes) == ([], [])


@pytest.mark.parametrize("name", ["lib", "cuda"])
def test_a_changed_file_is_refused_and_then_fetched_again(wheels, project, filled, name):
    changed = wheel(f"{name} 1.0", files={f"{name}.py": "changed = 1"})
    project.write(f"house/{changed.filename}", changed.data)
    wheels.test(APP, "--wheelhouse", "house", code=1)
    assert wheels.codes == ["changed-file"]
    assert "1 newly fetched" in project.run("wheelhouse", "house", "--wheel", wheels.put(APP)).stdout


def test_a_missing_file_says_how_to_fill_it(wheels, project, filled):
    (project.root / "house/cuda-1.0-py3-none-any.whl").unlink()
    wheels.test(APP, "--wheelhouse", "house", code=1)
    assert "cuda is not in the wheelhouse" in wheels.messages


def test_any_target_from_this_host(project, index):
    index.publish(native("lib 1.0", "311 312"), native("lib 1.0", "311 312", platform="win_amd64"))
    project.configure("lib\n", python="3.11 3.12", platforms=["linux-x86_64", "windows-x86_64"])
    project.run("lock")
    project.run("wheelhouse", "house", "--python", "3.12", "--platform", "windows-x86_64")
    assert [path.name for path in (project.root / "house").iterdir()] == ["lib-1.0-cp312-cp312-win_amd64.whl"]


def test_a_source_dependency_builds_from_the_wheelhouse_alone(wheels, project, index):
    built = wheel("lit 1.0")
    backend = f"import helper, pathlib\ndef build_wheel(folder, *a, **k):\n    pathlib.Path(folder, {built.filename!r}).write_bytes({built.data!r})\n    return {built.filename!r}\n"
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["helper"]\nbuild-backend = "b"\nbackend-path = ["."]\n',
        "b.py": backend,
    }
    index.publish(wheel("helper 1.0"), sdist("lit 1.0", files=files))
    wheels.configure(smoke=["import lit"], project_keys={"allow_sdist": ["lit"]})
    package = wheel("app 1.0", "lit")
    project.run("wheelhouse", "house", "--wheel", wheels.put(package))
    index.close()
    shutil.rmtree(project.cache)
    assert wheels.test(package, "--wheelhouse", "house")["smoke"]["status"] == "passed"


def test_the_matrix_marks_gpu_jobs(wheels, project):
    tables = 'extras.and-cuda.gpu-smoke = ["pass"]\ngpu-runners.linux-x86_64 = "a100"\n'
    wheels.configure(tables=tables, project_keys={"python": "3.12", "platforms": ["linux-x86_64", "macos-arm64"]})
    jobs = project.run("matrix").json["include"]
    assert [(job["runner"], job["gpu"], job["args"]) for job in jobs] == [
        (["ubuntu-latest"], False, "--python 3.12 --no-extras"),
        (["ubuntu-latest"], False, "--python 3.12 --only-extras --extra and-cuda --gpu skip --skip platform-tag"),
        (["a100"], True, "--python 3.12 --only-extras --extra and-cuda --gpu require --skip platform-tag"),
        (["macos-latest"], False, "--python 3.12 --no-extras"),
        (["macos-latest"], False, "--python 3.12 --only-extras --extra and-cuda --gpu skip --skip platform-tag"),
    ]


def test_a_file_that_no_lock_has_is_not_installed_unasked(project, wheels, filled):
    shutil.rmtree(project.root / "house/locks")
    wheels.test(APP, "--wheelhouse", "house", code=1)
    assert "no lock has a hash for the wheelhouse's copy of" in wheels.messages
    project.replace("pyproject.toml", "[tool.updater]\n", "[tool.updater]\naccept.unverified = true\n")
    wheels.test(APP, "--wheelhouse", "house")


def test_another_file_of_the_same_name_is_kept(project, wheels, filled):
    file = min((project.root / "house").glob("*.whl"))
    file.write_bytes(b"my own build")
    project.run("wheelhouse", "house", "--wheel", wheels.put(APP))
    assert [path.read_bytes() for path in file.parent.glob(f"{file.name}.*")] == [b"my own build"]
