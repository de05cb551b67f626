"""What `lock` makes of [tool.updater.bazel.packages] for a hermetic hub."""

import pytest

from tests.bazel.settings import bzlmod, calls, hermetic_table, lock_offline
from tests.sdist.sources import configure, source
from tests.support.packages import native, wheel
from tests.support.project import INPUT

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"
APP = "[tool.updater.bazel.packages.app]\n"


def test_repositories_keep_their_names_when_pins_move(project, index):
    def lock(version):
        index.publish(wheel(f"pure {version}"), native(f"fast {version}", "311 312"))
        project.run("lock", "--upgrade")
        return {name: file["version"] for name, file in hermetic_table(project, "FILES").items()}

    project.configure("pure\nfast\n", python="3.11 3.12", tables=HERMETIC)
    names = "pypi.fast.3_11_linux_x86_64", "pypi.fast.3_12_linux_x86_64", "pypi.pure"
    assert lock("1.0") == dict.fromkeys(names, "1.0")
    assert lock("2.0") == dict.fromkeys(names, "2.0")


def test_a_pin_with_a_target_is_neither_downloaded_nor_built(project, index):
    index.publish(source("app 1.0", "lib"), wheel("lib 1.0"), wheel("user 1.0", "app"))
    configure(project, "user\n", tables=f'{HERMETIC}{APP}target = "//app"')
    project.run("lock")
    assert sorted(hermetic_table(project, "FILES")) == ["pypi.lib", "pypi.user"]
    assert "app-1.0" not in project.read("lockfiles/downloads.lock")
    assert hermetic_table(project, "HUBS")["pypi"]["packages"]["user"][0]["deps"] == ["app"]
    assert project.codes("check", code=0) == []

    configure(project, "user\n", tables=f'{HERMETIC}{APP}target = "//app"\nexclude = ["tests"]')
    assert "bazel-unused-setting" in project.codes("lock", code=0)


@pytest.mark.parametrize("setting", ['target = "//app"', 'exclude = ["tests/**"]'])
def test_pip_parse_refuses_what_it_would_ignore(project, index, setting):
    index.publish(wheel("app 1.0"))
    project.write(INPUT, "app\n")
    (finding,) = lock_offline(project, bzlmod("1.7.0") + APP + setting, code=1)
    assert (finding["code"], "hermetic = true" in finding["fix"]) == ("bazel-ignored-setting", True)


@pytest.mark.parametrize(
    "setting", ['target = "app"', *(f"exclude = ['{pattern}']" for pattern in ("/a", "../a", "a**", "a?", "a\\b", ""))]
)
def test_a_label_or_pattern_that_bazel_would_refuse(project, setting):
    project.configure("", tables=HERMETIC + APP + setting)
    assert "pyproject.toml:7" in project.run("lock", code=2).text


@pytest.mark.parametrize(
    ("content", "is_refused"),
    [
        ('filegroup(name = "h", srcs = glob(["site-packages/**/*.h"]))', True),
        ('filegroup(name = "h", srcs = ["site-packages/app/app.h"])', True),
        ('# no glob() here\nfilegroup(name = "h", srcs = [":extracted_whl_files"])', False),
    ],
)
def test_build_content_cannot_name_the_files_of_a_source_package(project, index, content, is_refused):
    index.publish(source("app 1.0"))
    project.write("app.BUILD", content)
    for setting in f"build-content = '''{content}'''", 'build-content-file = "//:app.BUILD"':
        configure(project, tables=HERMETIC + APP + setting)
        assert ("bazel-ignored-setting" in project.codes("lock", code=int(is_refused))) == is_refused


@pytest.mark.parametrize(
    ("release", "module", "repository", "is_generated"),
    [
        ("2.3.2", "", "package_metadata", True),
        ("1.7.0", "", None, False),
        ("1.7.0", 'bazel_dep(name = "package_metadata", repo_name = "sbom")', "sbom", False),
    ],
)
def test_package_metadata_comes_from_one_bazel_dep(project, release, module, repository, is_generated):
    project.write("MODULE.bazel", module)
    project.configure("", tables=bzlmod(release, "hermetic = true"))
    project.run("lock")
    assert hermetic_table(project, "FLAGS")["metadata_repository"] == repository
    assert ("package_metadata" in [call["name"] for call in calls(project, "bazel_dep")]) == is_generated


def test_an_index_with_a_variable_is_not_named_in_a_purl(project, index):
    index.publish(wheel("app 1.0"))
    project.configure("app\n", index=f"{index.base}/${{FOLDER}}", tables=HERMETIC)
    project.run("lock", env={"FOLDER": "simple"})
    assert "index" not in hermetic_table(project, "FILES")["pypi.app"]
