"""An index for one platform or one set."""

import shutil

import pytest

from tests.support.packages import MANYLINUX, wheel
from tests.support.project import REPOSITORY
from tests.support.server import Server

PLATFORMS = ["linux-x86_64", "macos-arm64"]
LINUX_TAG = f"py3-none-{MANYLINUX}"


def binding(name, server, **scope):
    lines = "".join(f"{key} = {value}\n" for key, value in scope.items())
    return f'[tool.updater.indexes.{name}]\nurl = "{server.url}"\npackages = ["torch"]\n{lines}'


def sources(project, path="3.11"):
    return [(str(pin.version), pin.source.index, pin.marker) for pin in project.lock(path).pins_named("torch")]


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_each_platform_has_its_own_index_and_moving_one_is_drift(project, index, other, engine):
    index.publish(wheel("torch 2.0"))
    other.publish(wheel("torch 2.0+cu12", tag=LINUX_TAG))
    tables = binding("cuda", other, platforms=["linux-x86_64"])
    project.configure("torch\n", platforms=PLATFORMS, engine=engine, tables=tables)
    project.run("lock")
    assert sources(project) == [
        ("2.0", "", 'sys_platform == "darwin"'),
        ("2.0+cu12", "cuda", 'sys_platform == "linux"'),
    ]
    assert project.codes("check", "--online", code=0) == []

    project.configure(platforms=PLATFORMS, engine=engine)
    (finding,) = project.findings("check")
    assert (finding["code"], finding["targets"]) == ("wrong-source", ["3.11/linux-x86_64"])


def test_two_indexes_may_have_different_files_of_one_name(project, index, other):
    public = index.publish(wheel("torch 2.0"))
    rebuilt = other.publish(wheel("torch 2.0", files={"torch.py": "cuda = True"}))
    project.configure("torch\n", platforms=PLATFORMS, tables=binding("cuda", other, platforms=["linux-x86_64"]))
    project.run("lock")
    project.run("lock", "-U")
    assert project.hashes("torch") == {public.sha256, rebuilt.sha256}


def test_two_bindings_for_one_target_are_an_error(project, other):
    tables = binding("a", other, platforms=PLATFORMS) + binding("b", other, sets=["default"])
    project.configure("torch\n", tables=tables)
    assert "torch is bound to the indexes a and b" in project.run("lock", code=2).stderr


@pytest.mark.parametrize(
    ("scope", "says"),
    [
        ({"platforms": ["linux-x86-64"]}, "did you mean linux-x86_64?"),
        ({"sets": ["gpu"]}, "there is no set 'gpu'"),
        ({"sets": []}, "at least one"),
        ({"format": '"links"'}, "flat, simple"),
    ],
)
def test_a_wrong_scope_is_an_error_at_its_line(project, other, scope, says):
    project.configure("torch\n", tables=binding("cuda", other, **scope))
    (finding,) = project.findings("lock", code=2)
    assert finding["line"] == 7
    assert says in f"{finding['message']} {finding['fix']}"


def test_the_example_with_cpu_and_gpu_sets_locks(project, index, other):
    index.publish(wheel("numpy 2.0"), wheel("pytest 9.0"), wheel("torchinfo 1.0", "torch", "numpy"))
    index.publish(wheel("torch 2.6", "numpy"), wheel("nvidia-cublas 12.0"))
    other.publish(wheel("torch 2.6+cpu", "numpy", tag=LINUX_TAG))
    shutil.copytree(REPOSITORY / "examples/cpu-gpu", project.root, dirs_exist_ok=True)
    with Server() as cuda:
        cuda.publish(wheel("torch 2.6+cu128", "numpy", "nvidia-cublas", "triton", tag=LINUX_TAG))
        project.replace("pyproject.toml", "https://download.example/whl/cpu", other.url)
        project.replace("pyproject.toml", "https://download.example/whl/cu128", cuda.url)
        project.run("lock", env={"UPDATER_INDEX_URL": index.url})

    assert project.pins("lockfiles/gpu_lock_3_13.txt") == "numpy==2.0 nvidia-cublas==12.0 torch==2.6+cu128"
    for path in "lockfiles/cpu_lock_3_12.txt", "lockfiles/dev_lock.txt":
        assert [source[:2] for source in sources(project, path)] == [("2.6", ""), ("2.6+cpu", "torch-cpu")]
    assert project.codes("check", code=0) == []
