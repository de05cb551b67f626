"""Where rules_python cannot use a lock as it is, `lock` works around it or refuses."""

import pytest

from tests.bazel.settings import MODULE, SHA, WORKSPACE_HUBS, bzlmod, calls, lock_offline, workspace
from tests.support.packages import native, sdist, wheel

HTTPS_INDEX = "https://index.invalid/simple"
TWO_CPUS = ["linux-x86_64", "linux-aarch64"]
LINUX_AND_MAC = ["linux-x86_64", "macos-arm64"]
STOPS_THE_BUILD = {"bazel-plain-http", "bazel-prerelease"}
MUSL = "musllinux_1_2_x86_64"


@pytest.fixture
def lock(project, index):
    """Lock for an https index that the loopback one stands in for. Returns the message and fix of each finding.

    All are errors but those of `STOPS_THE_BUILD`, and `check` repeats them.
    """

    def run(requirements, tables, **keys):
        env = {"UPDATER_INDEX_URL": index.url, "TOKEN": "some-token"}
        keys = {"index": HTTPS_INDEX, **keys}
        findings = lock_offline(project, tables, code=None, env=env, requirements=requirements, **keys)
        findings = [finding for finding in findings if finding["severity"] != "note"]
        for finding in findings:
            assert (finding["severity"] == "warning") == (finding["code"] in STOPS_THE_BUILD)
        codes = {finding["code"] for finding in findings}
        repeated = project.codes("check", code=int(bool(codes - STOPS_THE_BUILD)))
        assert {code for code in repeated if not code.startswith("archive-")} == codes
        return {finding["code"]: f"{finding['message']} | {finding['fix']}" for finding in findings}

    return run


@pytest.fixture
def two_cpus(index):
    wheels = native("native 1.0", "311") + native("native 1.0", "311", platform="manylinux_2_17_aarch64")
    index.publish(*wheels, wheel("pure 1.0"))
    return wheels


@pytest.mark.parametrize("tables", [bzlmod("0.40.0"), bzlmod("1.7.0"), bzlmod("2.3.2"), workspace("1.4.1")])
def test_pure_wheels_or_one_platform_need_nothing(project, lock, two_cpus, tables):
    assert lock("pure\n", tables, platforms=TWO_CPUS) == {}
    assert lock("native\n", tables) == {}
    assert b"experimental_index_url" not in b"".join(project.files().values())


def test_a_private_index_gets_a_note_once(project, index):
    index.publish(wheel("pure 1.0"))
    project.configure("pure\n", tables=bzlmod("1.4.1"))
    notes = [finding for finding in project.findings("lock", code=0) if finding["code"] == "bazel-public-index"]
    assert [note["severity"] for note in notes] == ["note"]
    assert project.codes("check", code=0) == project.codes("lock", code=0) == []


@pytest.mark.parametrize("release", ["0.36.0", "1.3.0", "1.8.5"])
def test_the_downloader_is_turned_on_for_a_cross_build(project, lock, two_cpus, release):
    assert lock("native\n", bzlmod(release), platforms=TWO_CPUS) == {}
    assert calls(project, "pip.parse")[0]["experimental_index_url"] == HTTPS_INDEX


def test_an_old_downloader_cannot_skip_a_local_wheel(project, lock, two_cpus):
    mine = wheel("mine 1.0")
    project.write(mine.filename, mine.data)
    assert list(lock(f"native\n./{mine.filename}\n", bzlmod("1.3.0"), platforms=TWO_CPUS)) == ["bazel-host-wheels"]
    assert lock(f"native\n./{mine.filename}\n", bzlmod("1.4.0"), platforms=TWO_CPUS) == {}


def test_a_page_with_no_hashes_is_recorded_until_it_has_them(project, index, lock, two_cpus):
    index.hashes = False
    assert "lists no sha256" in lock("native\npure\n", bzlmod("2.3.2"), platforms=TWO_CPUS)["bazel-host-wheels"]
    assert [pin.name for pin in project.lock().pins if pin.has_unlisted_hash] == ["native"]
    index.hashes = True
    project.run("lock", "--refresh", env={"UPDATER_INDEX_URL": index.url})
    project.run("check")


@pytest.mark.parametrize(
    ("accepted", "left"), [("true", ""), ('["NVIDIA_*"]', "of native:"), ('["native"]', "of nvidia-x:")]
)
def test_a_risk_is_accepted_for_the_packages_that_are_named(index, lock, two_cpus, accepted, left):
    index.publish(native("nvidia-x 1.0", "311"), native("nvidia-x 1.0", "311", platform="manylinux_2_17_aarch64"))
    tables = f"accept.bazel-host-wheels = {accepted}\n" + bzlmod("0.35.0")
    found = lock("native\nnvidia-x\n", tables, platforms=TWO_CPUS)
    assert left in found["bazel-host-wheels"] if left else found == {}


@pytest.mark.parametrize(
    ("release", "platform", "marker", "is_lost"),
    [
        ("2.3.2", "linux-aarch64", 'platform_machine != "arm64"', True),
        ("1.7.0", "linux-aarch64", 'platform_machine != "arm64"', False),
        ("2.3.2", "macos-arm64", 'platform_machine == "arm64"', False),
        ("2.3.2", "macos-arm64", 'platform_release >= "20"', True),
    ],
)
def test_a_marker_that_rules_python_judges_otherwise(index, lock, release, platform, marker, is_lost):
    index.publish(wheel("app 1.0", f"lib; {marker}"), wheel("lib 1.0"))
    assert list(lock("app\n", bzlmod(release), platforms=[platform])) == ["bazel-missing-package"] * is_lost


@pytest.mark.parametrize(
    ("keys", "bazel"),
    [
        ({"output": "a:b/lock_{python}.txt"}, ""),
        ({"output": "external/lock_{python}.txt"}, ""),
        ({}, 'hub = "rules_python"'),
        ({}, 'hub = "bazel_tools"'),
        ({}, 'hub = "skylib"'),
    ],
)
def test_a_name_that_bazel_cannot_take(project, keys, bazel):
    project.write("MODULE.bazel", 'bazel_dep(name = "bazel_skylib", version = "1.8.2", repo_name = "skylib")\n')
    project.configure("", tables=f"[tool.updater.bazel]\n{bazel}\n", **keys)
    assert project.codes("lock") == ["bazel-name"]


@pytest.mark.parametrize(
    ("tables", "fix"),
    [
        (bzlmod("0.35.0"), 'set rules-python = "2.2.0"'),
        (bzlmod("1.8.5", 'pip-parse.experimental_index_url = ""\n'), 'set rules-python = "2.2.0"'),
        (workspace("2.3.2"), 'set mode = "bzlmod"'),
    ],
)
def test_a_cross_build_through_pip_is_refused(lock, two_cpus, tables, fix):
    message = lock("native\npure\n", tables, platforms=TWO_CPUS)["bazel-host-wheels"]
    assert message.startswith("a cross build gets the host's wheels of native:")
    assert f"| {fix}, or set hermetic = true" in message
    assert message.endswith('accept = { bazel-host-wheels = ["native"] }')


def test_a_yanked_pin_is_left_to_pip(lock, two_cpus):
    for file in two_cpus:
        file.yanked = True
    assert (
        "yanked"
        in lock("native==1.0\n", bzlmod("2.3.2"), platforms=TWO_CPUS, allow_yanked=["native"])["bazel-host-wheels"]
    )


def test_a_source_package_has_unpinned_tools_and_builds_for_the_host(lock, index):
    index.publish(sdist("app 1.0"))
    assert list(lock("app\n", bzlmod("2.3.2"), allow_sdist=["app"])) == ["bazel-build-tools"]
    assert (
        "builds app on the host"
        in lock("app\n", bzlmod("2.3.2"), allow_sdist=["app"], platforms=TWO_CPUS)["bazel-host-wheels"]
    )


def test_pip_does_not_know_the_settings_that_repair_a_build(lock, index):
    index.publish(sdist("app 1.0"), sdist("lib 1.0"))
    keys = {"allow_sdist": ["*"]}
    extra = lock("app\nlib\n", 'extra-build-dependencies.lib = ["cython"]\n' + bzlmod("2.3.2"), **keys)
    assert "pip builds lib without extra-build-dependencies" in extra["bazel-ignored-setting"]
    constrained = lock("app\nlib\n", bzlmod("2.3.2"), build_constraint_dependencies=["cython<3"], **keys)
    assert "pip builds app, lib without build-constraint-dependencies" in constrained["bazel-ignored-setting"]


def test_nvidias_libraries_need_one_site_packages(project, lock, index):
    index.publish(wheel("nvidia-cusparse-cu12 1.0", "nvidia-nvjitlink-cu12"), wheel("nvidia-nvjitlink-cu12 1.0"))
    assert "venvs_site_packages=yes" in lock("nvidia-cusparse-cu12\n", bzlmod("2.3.2"))["bazel-nvidia"]
    assert lock("nvidia-nvjitlink-cu12\n", bzlmod("2.3.2")) == {}
    project.write(".bazelrc", "common --@rules_python//python/config_settings:venvs_site_packages=yes\n")
    assert lock("nvidia-cusparse-cu12\n", bzlmod("2.3.2")) == {}


def test_a_plain_http_index(project, lock, two_cpus):
    url = "http://index.invalid:8080/simple"
    assert lock("pure\n", bzlmod("1.7.0"), index=url) == {}
    assert calls(project, "pip.parse")[0]["extra_pip_args"] == [
        f"--index-url={url}",
        "--trusted-host=index.invalid:8080",
    ]
    assert url in lock("pure\n", bzlmod("2.3.2"), index=url)["bazel-plain-http"]


def test_the_downloader_is_taught_musl(project, lock, index):
    index.publish(*native("native 1.0", "311", platform=MUSL), *native("native 1.0", "311"))
    glibc = ["linux_x86_64", "manylinux_*_x86_64"]
    assert lock("native\n", bzlmod("2.3.2"), platforms=["musl"]) == {}
    assert calls(project, "pip.default") == [
        {"platform": "linux_x86_64", "whl_platform_tags": [*glibc, "musllinux_*_x86_64"]}
    ]
    assert lock("native\n", '[tool.updater.sets.alpine]\nplatforms = ["musl"]\n' + bzlmod("2.3.2")) == {}
    assert calls(project, "pip.default")[0]["whl_platform_tags"] == ["musllinux_*_x86_64", *glibc]
    assert '"2.2.0"' in lock("native\n", bzlmod("2.0.0"), platforms=["musl"])["bazel-missing-package"]
    assert (
        "gets the glibc wheels"
        in lock("native\n", bzlmod("2.1.0"), platforms=["linux-x86_64", "musl"])["bazel-host-wheels"]
    )


def test_musl_beside_glibc_gets_a_platform_of_its_own(project, lock, index):
    index.publish(*native("native 1.0", "311", platform=MUSL), *native("native 1.0", "311"), wheel("pure 1.0"))
    assert lock("native\n", bzlmod("2.3.2"), platforms=["linux-x86_64", "musl"]) == {}
    glibc, musl = calls(project, "pip.default")
    assert (glibc["platform"], glibc["config_settings"][0]) == ("linux_x86_64", "//bazel/libc:glibc")
    assert (musl["platform"], musl["config_settings"][0]) == ("linux_x86_64_musl", "//bazel/libc:musl")
    assert musl["whl_platform_tags"] == ["linux_x86_64", "musllinux_*_x86_64"]
    assert calls(project, "pip.parse")[0]["target_platforms"] == ["linux_x86_64", "linux_x86_64_musl"]
    assert [call["name"] for call in calls(project, "config_setting", "bazel/libc/BUILD.bazel")] == ["glibc", "musl"]

    assert lock("pure\n", bzlmod("2.3.2"), platforms=["linux-x86_64", "musl"]) == {}
    assert calls(project, "pip.default") == []
    assert "bazel/libc/BUILD.bazel" not in project.files()


def test_the_downloader_and_pip_are_taught_abi3t(project, lock, index):
    index.publish(wheel("stable 1.0", tag="cp315-abi3.abi3t-manylinux_2_17_x86_64"))
    assert list(lock("stable\n", bzlmod("2.3.2"), python="3.15t")) == ["bazel-prerelease"]
    assert calls(project, "pip.default") == [
        {"platform": "linux_x86_64_freethreaded", "whl_abi_tags": ["abi3t", "cp{major}{minor}t"]}
    ]
    assert "--abi=abi3t" in calls(project, "pip.parse")[0]["extra_pip_args"]


@pytest.mark.parametrize(
    ("release", "mac", "linux", "is_split"),
    [
        ("0.40.0", "lib==1.0", "lib==2.0", True),
        ("1.0.0", "lib==1.0", "lib==2.0", False),
        ("1.3.0", "lib[cpu]", "lib[cuda]", True),
        ("1.4.0", "lib[cpu]", "lib[cuda]", False),
    ],
)
def test_two_lines_of_one_package_go_into_two_copies(project, lock, index, release, mac, linux, is_split):
    index.publish(*(wheel(f"lib {version}", extras=["cpu", "cuda"]) for version in ("1.0", "2.0")))
    lines = f'{mac}; sys_platform == "darwin"\n{linux}; sys_platform == "linux"\n'
    assert lock(lines, bzlmod(release), platforms=LINUX_AND_MAC) == {}
    markers = {
        "3_11/linux_x86_64/lockfiles/requirements_lock_3_11.txt": ['sys_platform == "linux"'],
        "3_11/macos_arm64/lockfiles/requirements_lock_3_11.txt": ['sys_platform == "darwin"'],
    }
    assert [call["markers"] for call in calls(project, "lock_copies")] == ([markers] if is_split else [])
    assert ("requirements_by_platform" in calls(project, "pip.parse")[0]) == is_split


def test_the_machine_names_of_windows(project, lock, index):
    needs = 'lib; platform_machine == "AMD64"', 'pure; platform_machine == "AMD64" or platform_machine == "x86_64"'
    index.publish(wheel("app 1.0", *needs), wheel("lib 1.0"), wheel("pure 1.0"))
    platforms = ["windows-x86_64", "windows-arm64"]
    assert "dependency: lib (of app) |" in lock("app\n", bzlmod("2.3.2"), platforms=platforms)["bazel-missing-package"]
    assert lock("app\n", 'accept.bazel-missing-package = ["lib"]\n' + bzlmod("2.3.2"), platforms=platforms) == {}
    assert sorted(calls(project, "pip.parse")[0]["requirements_by_platform"].values()) == [
        "windows_aarch64",
        "windows_x86_64",
    ]


def test_a_workspace_that_misnames_the_host_gets_no_markers(project, lock, two_cpus):
    assert lock('pure; platform_machine == "x86_64"\n', workspace("2.3.2"), platforms=TWO_CPUS) == {}
    assert len(calls(project, "pip_parse", WORKSPACE_HUBS)[0]["requirements_by_platform"]) == 2


def test_an_extra_that_was_respelled(lock, index):
    index.publish(wheel("app 1.0", 'lib; extra == "with_lib"', extras=["with_lib"]), wheel("lib 1.0"))
    assert (
        'app[with-lib] | set rules-python = "1.8.5"'
        in lock("app[with_lib]\n", bzlmod("1.8.4"))["bazel-missing-package"]
    )
    assert lock("app[with_lib]\n", bzlmod("1.8.5")) == {}


def test_a_pin_that_is_a_url(project, lock, index):
    app = wheel("app 1.0")
    index.files[f"/some-token/{app.filename}"] = app.data
    line = f"app @ {index.base}/${{TOKEN}}/{app.filename}\n"
    assert lock(line, bzlmod("2.3.2")) == {}
    assert calls(project, "pip.parse")[0]["envsubst"] == ["TOKEN"]
    assert "TOKEN" in lock(line, bzlmod("1.7.0"))["bazel-missing-package"]
    assert "the hub lacks app" in lock(line, workspace("1.7.0"))["bazel-missing-package"]
    assert lock(line, workspace("1.8.5")) == {}


def test_repo_mapping_is_left_out_of_a_module(project, lock):
    archive = (
        f'[tool.updater.archives.x]\nurl = "https://a.invalid/x.zip"\nsha256 = "{SHA}"\nrepo-mapping."@a" = "@b"\n'
    )
    assert list(lock("", bzlmod("2.3.2") + archive)) == ["bazel-ignored-setting"]
    assert lock("", 'accept.bazel-ignored-setting = ["x"]\n' + bzlmod("2.3.2") + archive) == {}
    assert "repo_mapping" not in project.read(MODULE)
    assert lock("", workspace("1.4.1") + archive) == {}
    assert "repo_mapping" in project.read("bazel/archives.bzl")


@pytest.mark.parametrize(
    ("release", "keys", "says"),
    [
        (
            "1.7.0",
            {"exclude_dependencies": ["lib"]},
            "cannot leave out lib, so the packages that require it do not build",
        ),
        ("2.3.2", {"exclude_dependencies": ["lib"]}, ""),
        ("2.3.2", {"exclude_dependencies": ["lib; sys_platform == 'darwin'"]}, "cannot leave out lib on only some"),
        ("2.3.2", {"override_dependencies": ["tint"]}, "only an override turns on: tint (of app)"),
        ("2.3.2", {"override_dependencies": ["lib<2"]}, ""),
    ],
)
def test_rules_python_reads_the_wheel_and_not_the_overrides(index, lock, release, keys, says):
    index.publish(wheel("app 1.0", "lib", "tint; sys_platform == 'win32'"), wheel("lib 1.0"), wheel("tint 1.0"))
    found = lock("app\n", bzlmod(release), platforms=LINUX_AND_MAC, **keys)
    assert says in found["bazel-missing-package"] if says else "bazel-missing-package" not in found


@pytest.mark.parametrize(
    ("release", "declared", "is_refused"), [("2.3.2", "[]", False), ("1.7.0", "[]", True), ("2.3.2", '["tint"]', True)]
)
def test_declared_metadata_may_only_take_dependencies_away(index, lock, release, declared, is_refused):
    index.publish(wheel("app 1.0", "lib"), wheel("tint 1.0"))
    entry = f'[[tool.updater.dependency-metadata]]\nname = "app"\nrequires-dist = {declared}\n'
    assert ("bazel-missing-package" in lock("app\n", entry + bzlmod(release))) == is_refused


def test_a_finding_about_a_key_of_one_set_is_at_its_line(project, index, lock):
    index.publish(wheel("app 1.0"), wheel("tint 1.0"))
    project.write("dev.in", "app\n")
    entry = 'dependency-metadata = [{ name = "app", requires-dist = ["tint"] }]'
    dev = f'[tool.updater.sets.dev]\ninput = "dev.in"\noutput = "dev_{{python}}.txt"\n{entry}\n'
    lock("tint\n", dev + bzlmod("2.3.2"))
    (finding,) = [finding for finding in project.findings("check") if finding["code"] == "bazel-missing-package"]
    assert project.read("pyproject.toml").splitlines()[finding["line"] - 1] == entry
