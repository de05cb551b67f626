"""Which GPUs a wheel runs on, read from the headers of its device code."""

import pytest

from tests.support.native import dll, fatbin, library
from tests.support.packages import MANYLINUX, wheel

LINUX = f"py3-none-{MANYLINUX}"


def release(version, tag=LINUX, name="app", **binaries):
    files = {f"app/{stem}.so": library() + code for stem, code in binaries.items()}
    return wheel(f"{name} {version}", tag=tag, files={f"{name}/__init__.py": "", **files})


@pytest.fixture
def compare(wheels, project):
    def run(before, after, code=0, more=()):
        earlier = project.write(f"earlier/{before.filename}", before.data)
        return wheels.read(after, *more, "--against", earlier, "--skip", "binaries", code=code)["against"]

    return run


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        (fatbin("sm_70 sm_86"), "runs on 7.0, 7.5, 8.6, 8.9; needs driver 450 (CUDA 11.0)"),
        (fatbin("sm_89 compute_90"), "runs on 8.9, 9.0, 10.0, 10.3, 12.0 and newer; needs driver 525 (CUDA 12.0)"),
        (fatbin("compute_90a", ptx=(8, 7)), "runs on 9.0; needs driver 570 (CUDA 12.8)"),
        (fatbin("compute_100f", ptx=(9, 0)), "runs on 10.0, 10.3; needs driver 580 (CUDA 13.0)"),
        (fatbin("sm_90", flags=0x8000), "runs on 9.0; needs driver 550 (CUDA 12.4)"),
        (fatbin("sm_90") * 2 + fatbin("sm_50 sm_90"), "runs on 9.0; needs driver 450 (CUDA 11.0)"),
        (fatbin("sm_120") + fatbin("sm_120 compute_103"), "runs on 10.3, 12.0 and newer; needs driver 525 (CUDA 12.0)"),
        (fatbin("sm_75") + fatbin("sm_89") + fatbin("sm_90"), "runs on 7.5, 8.9, 9.0; needs driver 450 (CUDA 11.0)"),
    ],
    ids=[
        "machine code",
        "PTX",
        "one GPU",
        "one family",
        "compressed",
        "most containers",
        "the linker's container",
        "a set for each GPU",
    ],
)
def test_the_gpus_and_the_driver_are_reported(wheels, code, summary):
    step = wheels.read(release("1.0", libk=code), "--skip", "binaries")["kernels"]
    assert step["summary"] == summary
    assert "compiled at run time" in dict(step["rows"])["not seen"]


@pytest.mark.parametrize("code", [fatbin("sm_90")[:8] + b"\xff" * 90, fatbin("sm_90")[:-1], fatbin("sm_90")[:9]])
def test_the_magic_alone_is_no_device_code(wheels, code):
    assert wheels.read(release("1.0", libk=code), "--skip", "binaries")["kernels"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("binaries", "code", "severities"),
    [
        ({"libk": "sm_70 compute_80"}, 0, []),
        ({"libk": "sm_70 sm_80"}, 1, ["error"]),
        ({"libk": "sm_70", "libother": "sm_70 sm_90"}, 1, ["error"]),
        ({"libk": "sm_90", "libcublas": "sm_70 sm_90"}, 1, ["error"]),
        ({"libk_sm70": "sm_70", "libk_sm90": "sm_90"}, 0, []),
        ({"libk": "sm_70 sm_90", "libfast": "sm_90a"}, 0, ["warning"]),
        ({}, 1, ["error"]),
    ],
    ids=["served", "lacking", "in one binary", "hidden by NVIDIA's", "a build for each", "a faster path", "no kernel"],
)
def test_each_of_gpus_has_a_kernel(wheels, binaries, code, severities):
    wheels.configure(gpus=["7.5", "9.0"])
    package = release("1.0", **{name: fatbin(builds) for name, builds in binaries.items()})
    wheels.read(package, "--skip", "binaries", code=code)
    assert [finding["severity"] for finding in wheels.findings if finding["code"] == "no-kernel"] == severities


def test_gpus_is_checked_on_the_wheel_of_a_release_that_has_the_kernels(wheels):
    wheels.configure(gpus=["9.0"])
    plugin = wheels.put(release("1.0", name="plugin", libk=fatbin("sm_90")))
    wheels.read(wheel("front 1.0"), plugin, "--skip", "binaries")
    statuses = [step["status"] for step in wheels.result["steps"] if step["name"] == "kernels"]
    assert statuses == ["skipped", "passed"]


@pytest.mark.parametrize("setting", [{"gpus": ["sm_90"]}, {"gpus": [9.0]}, {"allow_removed": ["gpu:50"]}])
def test_a_gpu_is_written_as_its_compute_capability(wheels, setting):
    wheels.configure(**setting)
    wheels.read(wheel("app 1.0"), code=2)
    assert wheels.findings[0]["line"]


def test_a_lost_gpu_fails_in_each_binary_unless_it_is_allowed(wheels, compare):
    everything = fatbin("sm_50 sm_70 compute_70")
    before = release("1.0", libother=everything, **{"libk-0123abcd": everything})
    after = release("1.1", libother=everything, **{"libk-4567cdef": fatbin("sm_53 sm_70 compute_70")})
    step = compare(before, after, code=1)
    assert step["summary"] == "app/libk-4567cdef.so has no kernel for compute capability 5.0, 5.2, which app 1.0 served"
    wheels.configure(allow_removed=["gpu:5.0", "gpu:5.2"])
    assert compare(before, after)["summary"] == "compared with app 1.0: 2 removals allowed"


def test_a_windows_wheel_is_read_without_its_relocatable_code(wheels, compare):
    def windows(version, loaded):
        data = dll(content=fatbin("compute_75") * 3, section=b"__nv_rel") + fatbin(loaded)
        return wheel(f"app {version}", tag="py3-none-win_amd64", files={"app/cuda.dll": data})

    compare(windows("1.0", "compute_90"), windows("1.1", "compute_90a"), code=1)
    assert "has no kernel for compute capability 10.0, 10.3, 12.0," in wheels.messages


def test_a_build_with_no_cuda_loses_every_gpu_unless_the_kernels_moved(wheels, compare):
    before, after = release("1.0", libk=fatbin("sm_90")), release("1.1", libk=b"")
    compare(before, after, code=1)
    assert "now: no device code" in wheels.messages
    compare(before, after, more=[wheels.put(release("1.1", name="plugin", libmoved=fatbin("sm_90")))])


def test_a_newer_driver_and_lost_ptx_are_warnings(wheels, compare):
    before = release("1.0", libk=fatbin("sm_120 compute_120", ptx=(8, 7)))
    compare(before, release("1.1", libk=fatbin("sm_120", flags=0x8000)))
    assert wheels.codes == ["lost-gpu", "newer-driver"]
    assert "on 12.0: driver 550 (CUDA 12.4) in place of driver 525 (CUDA 12.0)" in wheels.messages
