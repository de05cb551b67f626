"""Extras that bring libraries. The driver and the runtime are stand-ins, so no GPU is needed."""

import ctypes.util
import platform

import pytest

from tests.support.native import DRIVER, RUNTIME, fatbin, library
from tests.support.packages import wheel
from tests.support.project import REPOSITORY, THIS_PYTHON

EXAMPLE = REPOSITORY / "examples/and-cuda"
EXTRA = "[tool.updater.wheel.extras.and-cuda]\n"
RUNPATH = "-Wl,-rpath,$ORIGIN/../nvidia/cuda_runtime/lib"


@pytest.fixture(autouse=True)
def runtime(index):
    files = {"nvidia/cuda_runtime/lib/libcudart.so.12": library(RUNTIME)}
    index.publish(wheel("nvidia-cuda-runtime-cu12 12.4", files=files))


@pytest.fixture
def gpu_host(project):
    """With a CUDA of its own."""
    project.write("system/libcuda.so.1", library(DRIVER))
    project.write("system/libcudart.so.12", library(RUNTIME))
    return {"LD_LIBRARY_PATH": str(project.root / "system"), "CUDA_VISIBLE_DEVICES": "0"}


def package(files):
    return wheel("gpu-echo 1.0", "nvidia-cuda-runtime-cu12; extra == 'and-cuda'", extras=["and-cuda"], files=files)


def example(project, name):
    """The example's own code and tests, on this Python."""
    tests = (EXAMPLE / name).read_text().partition("[tool.updater.wheel")[1:]
    project.configure(python=THIS_PYTHON, tables="".join(tests))
    return package({"gpu_echo/__init__.py": (EXAMPLE / "src/gpu_echo/__init__.py").read_text()})


def test_the_example_passes_on_a_gpu_host_in_both_layouts(wheels, project, gpu_host):
    steps = wheels.test(example(project, "pyproject.toml"), "--gpu", "require", env=gpu_host)
    assert steps["[and-cuda] gpu-smoke"]["status"] == steps["[and-cuda] bazel-layout gpu-smoke"]["status"] == "passed"
    assert dict(steps["[and-cuda] gpu-smoke"]["rows"]) == {
        "GPU": "Stand-in GPU, of compute capability 9.0",
        "driver": "for CUDA 12.4",
        "libcudart": "<site-packages>/nvidia/cuda_runtime/lib/libcudart.so.12",
    }


def test_code_that_works_on_the_systems_cuda_fails(wheels, project, gpu_host):
    steps = wheels.test(example(project, "broken.toml"), code=1, env=gpu_host)
    assert [steps[f"[and-cuda] {name}"]["status"] for name in ("smoke", "libraries", "gpu-smoke")] == [
        "passed",
        "failed",
        "failed",
    ]
    assert wheels.codes == ["outside-library"]
    assert f"{project.root}/system/libcudart.so.12" in wheels.messages


def test_a_library_loaded_by_a_child_process_counts(wheels, gpu_host):
    line = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import ctypes, sys; ctypes.CDLL(sys.argv[1])', 'libcudart.so.12'])"
    wheels.configure(tables=f'{EXTRA}smoke = ["{line}"]')
    wheels.test(package({"a.py": ""}), "--only-extras", code=1, env=gpu_host)
    assert wheels.codes == ["outside-library"]


@pytest.mark.parametrize("driver", ["hidden", "absent"])
def test_with_no_gpu_auto_skips_visibly_and_require_fails(wheels, gpu_host, driver):
    if driver == "absent" and ctypes.util.find_library("cuda"):
        pytest.skip("this host has a driver")
    env = {**gpu_host, "CUDA_VISIBLE_DEVICES": ""} if driver == "hidden" else {}
    wheels.configure(tables=f'{EXTRA}gpu-smoke = ["1 / 0"]')
    step = wheels.test(package({"a.py": ""}), "--only-extras", env=env)["[and-cuda] gpu-smoke"]
    assert (step["status"], step["summary"][:7]) == ("skipped", "no GPU:")
    wheels.test(package({"a.py": ""}), "--only-extras", "--gpu", "require", code=3, env=env)


@pytest.mark.parametrize(("linked", "code"), [("libframework.so.2", 0), ("libother.so", 1)])
def test_the_named_binary_itself_must_reach_the_library(wheels, linked, code):
    files = {"tf/libframework.so.2": library(), "tf/libother.so": library(), f"tf/{linked}": library("int x;", RUNPATH)}
    wheels.configure(tables=f'{EXTRA}runpath."libframework.so.2" = ["libcudart"]')
    step = wheels.test(package(files), "--only-extras", "--skip", "install", code=code)["[and-cuda] runpath"]
    assert ["tf/libframework.so.2", "none" if code else "libcudart"] in step["rows"]
    assert ("$ORIGIN/../nvidia/cuda_runtime/lib" in wheels.messages) == bool(code)


def test_a_runpath_does_not_survive_bazels_layout(wheels):
    wheels.configure(tables=f'{EXTRA}runpath."libframework" = ["libcudart"]')
    files = {"tf/libframework.so.2": library("int x;", RUNPATH)}
    steps = wheels.test(package(files), "--only-extras", "--bazel-layout", "--skip", "install", code=1)
    assert (steps["[and-cuda] runpath"]["status"], steps["[and-cuda] bazel-layout runpath"]["status"]) == (
        "passed",
        "failed",
    )


def test_a_mistyped_rule_does_not_pass(wheels):
    wheels.configure(tables=f'{EXTRA}runpath."libframewrk.so" = ["libcudrat"]')
    wheels.test(package({"tf/libframework.so": library()}), "--only-extras", "--skip", "install", code=1)
    assert {"no-such-library", "no-such-binary"} <= set(wheels.codes)


def test_an_extra_that_cannot_be_installed_fails_and_the_bare_wheel_passes(wheels):
    broken = wheel("app 1.0", "nvidia-cuda-runtime-cu12==99; extra == 'and-cuda'", extras=["and-cuda"])
    steps = wheels.test(broken, "--extra", "and_cuda", code=1)
    assert (steps["imports"]["status"], steps["[and-cuda] lock"]["status"]) == ("passed", "failed")


def native_package(version, files, requirement="nvidia-cuda-runtime-cu12; extra == 'and-cuda'"):
    tag = f"py3-none-manylinux_2_28_{platform.machine()}"
    return wheel(f"tf {version}", requirement, extras=["and-cuda"], tag=tag, files={"tf/__init__.py": "", **files})


def test_with_nothing_to_check_by_runpath_does_not_pass(wheels):
    arguments = "--extra", "and-cuda", "--only-extras", "--skip", "install"
    step = wheels.test(package({"tf/libframework.so.2": library()}), *arguments)["[and-cuda] runpath"]
    assert step["status"] == "skipped"
    assert "--against" in step["summary"]


@pytest.mark.parametrize(("linked", "code"), [("libframework.so.2", 0), ("libother.so", 1)])
def test_each_binary_must_reach_what_it_reached_in_the_earlier_release(wheels, index, linked, code):
    plain = {"tf/libframework.so.2": library(), "tf/libother.so": library()}
    index.publish(native_package("1.0", plain | {"tf/libframework.so.2": library("int x;", RUNPATH)}))
    release = native_package("1.1", plain | {f"tf/{linked}": library("int x;", RUNPATH)})
    arguments = "--extra", "and-cuda", "--only-extras", "--skip", "install", "--skip", "platform-tag"
    step = wheels.test(release, *arguments, "--against", "1.0", code=code)["[and-cuda] runpath"]
    assert step["status"] == ("failed" if code else "passed")
    assert ("tf/libframework.so.2 cannot reach libcudart" in wheels.messages) == bool(code)


@pytest.mark.parametrize(
    ("linked", "codes"),
    [("libcudart.so.12", []), ("libcudart.so.13", ["wrong-library"]), ("libcublas.so.12", ["false-tag"])],
)
def test_a_linked_library_must_be_one_that_an_extra_ships(wheels, linked, codes):
    release = native_package("1.0", {"tf/libkernels.so": library("int x;", RUNPATH, links=linked)})
    steps = wheels.test(release, "--extra", "and-cuda", "--only-extras", "--skip", "install", code=int(bool(codes)))
    assert wheels.codes == (codes or ["little-tested"])
    if not codes:
        assert steps["platform-tag"]["rows"] == [[linked, "from nvidia-cuda-runtime-cu12, of the extra and-cuda"]]
        assert steps["[and-cuda] linking"]["status"] == "passed"


def test_a_wheel_that_always_needs_cuda_has_the_same_checks(wheels, project, gpu_host):
    project.write("system/libcublas.so.12", library())
    files = {"tf/libframework.so": library("int x;", RUNPATH)}
    release = wheel("tf 1.0", "nvidia-cuda-runtime-cu12", files=files)
    load = "import ctypes; ctypes.CDLL('libcuda.so.1'); ctypes.CDLL('libcublas.so.12')"
    wheels.configure(gpu_smoke=[load], tables='runpath."libframework.so" = ["libcudart"]')
    steps = wheels.test(release, "--gpu", "require", code=1, env=gpu_host)
    assert (steps["runpath"]["status"], steps["gpu-smoke"]["status"]) == ("passed", "failed")
    assert steps["gpu-smoke"]["summary"].endswith("no installed wheel ships libcublas")
    assert dict(steps["gpu-smoke"]["rows"])["libcuda"].endswith("(the driver)")


def test_a_gpu_host_names_the_missing_architecture_before_the_lines_fail(wheels, gpu_host):
    wheels.configure(gpu_smoke=["raise RuntimeError('no kernel image is available')"])
    step = wheels.test(package({"a.py": "", "k.fatbin": fatbin("sm_70 sm_80")}), code=1, env=gpu_host)["gpu-smoke"]
    assert step["summary"].startswith("k.fatbin has no kernel for compute capability 9.0, which this host's GPU has")
    assert wheels.codes == ["no-kernel", "gpu-smoke-failed"]

    wheels.configure(gpu_smoke=["pass"])
    wheels.test(package({"a.py": "", "k.fatbin": fatbin("compute_80", ptx=(8, 7))}), env=gpu_host)
    assert "needs driver 570 (CUDA 12.8) on this GPU, and the host's driver is for CUDA 12.4" in wheels.messages


def test_a_wheel_may_have_a_binary_for_each_cuda_release(wheels):
    files = {f"tf/libcuda{major}.so": library("int x;", RUNPATH, links=f"libcudart.so.{major}") for major in (11, 12)}
    rows = dict(wheels.test(native_package("1.0", files), "--skip", "lock")["platform-tag"]["rows"])
    assert rows["libcudart.so.11"] == "for users of another CUDA release"
