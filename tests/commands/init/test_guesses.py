"""What `init` guesses does no harm to the targets that a project uses, and each change of a pin is listed."""

import pytest

from tests.support.packages import native, sdist, wheel
from tests.support.project import THIS_PYTHON

MINOR = int(THIS_PYTHON.removeprefix("3."))
EVERYWHERE = ["linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64", "windows-x86_64"]


def hubs(project, *calls):
    lines = ['bazel_dep(name = "rules_python", version = "1.8.5")']
    lines.append('pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")')
    project.write("MODULE.bazel", "\n".join([*lines, *(f"pip.parse({call})" for call in calls)]) + "\n")
    project.write("BUILD.bazel", "")


def simple(project, adoption, requirements, *pins, more=""):
    project.write("requirements.in", requirements)
    project.write("lock.txt", adoption.compiled(*pins))
    hubs(project, f'hub_name = "deps", python_version = "3.13", requirements_lock = "//:lock.txt", {more}')


def messages(report, code):
    return "\n".join(finding["message"] for finding in report["findings"] if finding["code"] == code)


def test_each_platform_gets_only_the_glibc_that_its_own_pins_need(project, index, adoption):
    index.publish(native("fast 1.0", "313"), native("fast 1.0", "313", platform="manylinux_2_39_aarch64"))
    simple(project, adoption, "fast\n", "fast==1.0")
    adoption.complete()
    assert adoption.settings["glibc"] == {"linux-aarch64": "2.39"}
    for cpu in "x86_64", "aarch64":
        index.publish(native("fast 2.0", "313", platform=f"manylinux_2_39_{cpu}"))
    adoption.run("lock", "--upgrade")
    lock = project.lock("lock.txt")
    assert [str(lock.pins_for(target)["fast"]) for target in lock.header.targets] == ["fast 1.0", "fast 2.0"]


def test_a_pin_that_a_platform_does_not_use_raises_nothing(project, index, adoption):
    index.publish(wheel("app 1.0", "fast; platform_machine == 'x86_64' and sys_platform == 'linux'"))
    index.publish(native("fast 1.0", "313"), native("fast 1.0", "313", platform="manylinux_2_39_aarch64"))
    simple(project, adoption, "app\n", "app==1.0", "fast==1.0")
    adoption.complete()
    assert (adoption.settings["platforms"], adoption.settings.get("glibc")) == (EVERYWHERE, None)


def test_a_named_platform_on_which_the_lock_never_installed_is_left_out(project, index, adoption):
    index.publish(native("cuda 1.0", "313"))
    pins = "cuda==1.0", "alpha==1.0 ; sys_platform == 'win32'"
    named = 'target_platforms = ["windows_x86_64", "linux_x86_64"]'
    simple(project, adoption, "cuda\nalpha; sys_platform == 'win32'\n", *pins, more=named)
    report = adoption.complete()
    assert project.pins("lock.txt") == "cuda==1.0"
    assert "windows-x86_64: cuda 1.0 has no wheel" in messages(report, "not-adopted")
    assert "alpha==1.0" in messages(report, "not-adopted")


def test_a_lock_that_installs_on_none_of_its_platforms_does_not_stop_the_others(project, index, adoption):
    index.publish(native("cuda 1.0", "313"))
    simple(project, adoption, "cuda\n", "cuda==1.0", more='requirements_windows = "//:windows.txt"')
    project.write("windows.txt", adoption.compiled("cuda==1.0"))
    report = adoption.complete()
    assert project.read("windows.txt") == adoption.compiled("cuda==1.0")
    assert "this lock is left as it is" in messages(report, "not-adopted")
    assert "windows.txt" in project.read("MODULE.bazel")


def test_only_a_named_platform_may_cost_a_source_build(project, index, adoption):
    index.publish(native("fast 1.0", "313"), sdist("fast 1.0"))
    simple(project, adoption, "fast\n", "fast==1.0", more='target_platforms = ["linux_x86_64", "osx_aarch64"]')
    adoption.run("init")
    assert adoption.settings["allow-sdist"] == ["fast"]
    project.write("pyproject.toml", "")
    simple(project, adoption, "fast\n", "fast==1.0")
    adoption.run("init")
    assert adoption.settings.keys().isdisjoint(["allow-sdist", "platforms"])


def test_a_new_dependency_with_no_wheel_is_allowed_a_build(project, index, adoption):
    index.publish(sdist("old 1.0"))
    project.write("requirements.in", "alpha\nold\n")
    project.write("lock_3_11.txt", adoption.compiled("alpha==1.0"))
    adoption.complete()
    assert (adoption.settings["allow-sdist"], project.pins("lock_3_11.txt")) == (["old"], "alpha==1.0 old==1.0")


def test_a_yanked_pin_is_kept(project, index, adoption):
    index.publish(wheel("gone 1.0", yanked=True), wheel("gone 2.0"))
    simple(project, adoption, "gone\n", "gone==1.0")
    adoption.complete()
    assert (adoption.settings["allow-yanked"], project.pins("lock.txt")) == (["gone"], "gone==1.0")


@pytest.mark.parametrize("pattern", ["linux_x86_64_freethreaded", "cp313t_linux_x86_64"])
def test_a_free_threaded_lock_takes_no_platform_from_the_usual_one(project, adoption, pattern):
    simple(project, adoption, "alpha\n", "alpha==1.0", more=f'requirements_by_platform = {{"//:ft.txt": "{pattern}"}}')
    project.write("ft.txt", adoption.compiled("alpha==2.0"))
    adoption.complete()
    usual, free_threaded = project.lock("lock.txt").header, project.lock("ft.txt").header
    assert [platform.name for platform in usual.platforms] == EVERYWHERE
    assert list(map(str, free_threaded.targets)) == ["3.13t/linux-x86_64"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[project]\nname = "demo"\nrequires-python = "==3.9.*"\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "~2.7 || ~3.9"\n'),
        ("pyproject.toml", '[project]\nname = "demo"\nrequires-python = "==3.9.18"\n'),
        ("setup.cfg", "[options]\npython_requires = >=3.9, <3.10\n"),
        ("setup.py", 'setup(python_requires="~=3.9.0")\n'),
    ],
)
@pytest.mark.parametrize("has_lock", [True, False])
def test_a_guessed_python_is_one_that_the_project_supports(project, adoption, name, text, has_lock):
    project.write(name, text)
    project.write(".python-version", "3.12\n")
    project.write("requirements.in", "alpha\n")
    if has_lock:
        project.write("requirements.txt", adoption.compiled("alpha==1.0"))
    adoption.complete()
    assert adoption.settings["python"] == ["3.9"]


def test_a_guessed_python_gives_way_to_one_that_the_pins_install_on(project, index, adoption):
    index.publish(native("fast 1.0", "38 39"), native("fast 2.0", f"3{MINOR}"))
    project.write("requirements.in", "fast\n")
    project.write("requirements.txt", adoption.compiled("fast==1.0"))
    adoption.complete()
    assert (adoption.settings["python"], project.pins("requirements.txt")) == (["3.9"], "fast==1.0")


def test_the_report_lists_each_added_pin_with_its_cause_and_targets(project, index, adoption):
    index.publish(wheel("shell 1.0", "beta; sys_platform == 'win32'"))
    simple(project, adoption, "alpha\nshell\n", "shell==1.0")
    assert messages(adoption.complete(), "added-pin").splitlines() == [
        "the first lock will add 2 pins",
        "alpha==2.0, for requirements.in",
        "beta==2.0, for shell (windows-x86_64)",
    ]


@pytest.mark.parametrize("option", ["-r", "-c"])
def test_base_locks_are_adopted_for_the_targets_of_the_lock_above_them(project, index, adoption, option):
    index.publish(wheel("shell 1.0", "beta; sys_platform == 'win32'"))
    command = "uv pip compile --python-version 3.12 --python-platform linux"
    for name, text in ("core", "shell\n"), ("base", "-r core.txt\n"):
        project.write(f"{name}.in", text)
        project.write(f"{name}.txt", adoption.compiled("shell==1.0", via=f"-r {name}.in", command=command))
    simple(project, adoption, f"{option} base.txt\nshell\n", "shell==1.0")
    adoption.complete()
    assert project.lock("core.txt").header.targets[-5:] == project.lock("lock.txt").header.targets
    assert project.pins("core.txt") == "beta==2.0 shell==1.0"
    project.write("core.in", "shell\nalpha\n")
    adoption.run("check", code=1)


def test_a_base_lock_that_would_lose_a_pin_stops_init(project, adoption):
    project.write("base.in", "alpha\n")
    project.write("base.txt", adoption.compiled("alpha==1.0", "beta==1.0", via="-r base.in"))
    simple(project, adoption, "-c base.txt\nalpha\n", "alpha==1.0")
    assert [(error["code"], error["path"]) for error in adoption.refusal()] == [("dropped-pin", "base.txt")]


@pytest.mark.parametrize("text", ["alpha>=1\n", "alpha==1.0\n"])
def test_an_input_that_a_hub_reads_too_stays_an_input(project, adoption, text):
    simple(project, adoption, text, "alpha==1.0")
    hubs(
        project,
        'hub_name = "deps", python_version = "3.13", requirements_lock = "//:lock.txt"',
        'hub_name = "docs", python_version = "3.13", requirements_lock = "//:requirements.in"',
    )
    report = adoption.complete()
    assert (project.read("requirements.in"), adoption.settings["input"]) == (text, "requirements.in")
    assert "@docs reads requirements.in, which is an input of lock.txt" in messages(report, "not-adopted")
    assert '"docs"' in project.read("MODULE.bazel")
