"""`init` keeps the pins of the locks that a project has, whichever tool wrote them."""

import pytest

from tests.support.packages import native, wheel

PYPROJECT = """
[project]
name = "demo"
version = "1"
requires-python = "==3.11.*"
dependencies = ["alpha"]
[project.optional-dependencies]
dev = ["beta"]
"""
UV_LOCK = """
version = 1
requires-python = "==3.11.*"
[[package]]
name = "demo"
version = "1"
source = { virtual = "." }
dependencies = [{ name = "alpha" }]
optional-dependencies = { dev = [{ name = "beta" }] }
[[package]]
name = "alpha"
version = "1.0"
source = { registry = "INDEX" }
[[package]]
name = "beta"
version = "1.0"
source = { registry = "INDEX" }
"""
PACKAGES = '[[package]]\nname = "alpha"\nversion = "1.0"\n[[package]]\nname = "beta"\nversion = "1.0"\n'


def test_the_header_gives_the_extras_constraints_and_overrides(project, index, adoption):
    index.publish(wheel("beta 1.0", "alpha>=2"))
    project.write("pyproject.toml", PYPROJECT)
    project.write("limits.txt", "beta<2\n")
    project.write("overrides.txt", "alpha<2\n")
    command = "uv pip compile pyproject.toml --extra dev -c limits.txt --override overrides.txt --python-version 3.12"
    project.write("requirements.txt", adoption.compiled("alpha==1.0", "beta==1.0", via="demo", command=command))
    report = adoption.complete()
    keys = "python", "extras", "constraints", "override-dependencies"
    assert [adoption.settings[key] for key in keys] == [["3.12"], ["dev"], ["limits.txt"], ["alpha<2"]]
    assert project.pins("requirements.txt") == "alpha==1.0 beta==1.0"
    assert ("requirements.txt", 2) in [(fact["path"], fact["line"]) for fact in report["facts"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", UV_LOCK),
        ("poetry.lock", f'{PACKAGES}[metadata]\nlock-version = "2.0"\n'),
        ("pdm.lock", f'[metadata]\ngroups = ["default", "dev"]\n{PACKAGES}'),
        ("pylock.toml", f'lock-version = "1.0"\ncreated-by = "test"\n{PACKAGES.replace("package", "packages")}'),
    ],
)
def test_the_pins_of_another_format_are_kept(project, index, adoption, name, text):
    text = text.replace("INDEX", index.url)
    project.write("pyproject.toml", PYPROJECT)
    project.write(name, text)
    adoption.complete()
    assert project.pins() == "alpha==1.0 beta==1.0"
    assert project.read(name) == text


def test_the_settings_and_indexes_of_uv_are_carried_over(project, index, other, adoption):
    other.publish(wheel("beta 1.0"))
    settings = f"""
        [tool.uv]
        constraint-dependencies = ["alpha<2"]
        sources = {{ beta = {{ index = "corp" }} }}
        index = [{{ name = "corp", url = "{other.url}", explicit = true }}]
    """
    project.write("pyproject.toml", PYPROJECT + settings)
    project.write("uv.lock", other.url.join(UV_LOCK.replace("INDEX", index.url, 1).split("INDEX")))
    adoption.complete()
    assert adoption.settings["constraint-dependencies"] == ["alpha<2"]
    assert list(adoption.settings["indexes"].values()) == [{"url": other.url, "packages": ["beta"]}]


def test_a_lock_that_includes_another_becomes_a_layer(project, adoption):
    project.write("base.in", "alpha\n")
    project.write("base.txt", adoption.compiled("alpha==1.0", via="-r base.in"))
    project.write("all.in", "-r base.txt\nbeta\n")
    project.write(
        "all.txt", adoption.compiled("alpha==1.0", via="-r base.txt") + adoption.compiled("beta==1.0", via="-r all.in")
    )
    adoption.complete()
    assert (project.pins("base.txt"), project.pins("all.txt")) == ("alpha==1.0", "alpha==1.0 beta==1.0")
    adoption.run("lock", "-P", "alpha")
    assert project.pins("all.txt") == "alpha==2.0 beta==1.0"


@pytest.mark.parametrize("way_on", ["fix", "prune"])
def test_a_pin_that_would_be_dropped_stops_init(project, adoption, way_on):
    project.write("requirements.in", "alpha\n")
    project.write("requirements_lock.txt", adoption.compiled("alpha==1.0", "beta==1.0"))
    (error,) = adoption.refusal()
    assert (error["code"], error["path"], error["line"]) == ("dropped-pin", "requirements_lock.txt", 4)
    assert ("beta==1.0" in error["message"], error["fix"]) == (True, "add beta to requirements.in")
    if way_on == "fix":
        project.write("requirements.in", "alpha\nbeta\n")
        adoption.complete()
        assert project.pins("requirements_lock.txt") == "alpha==1.0 beta==1.0"
    else:
        adoption.complete("--prune")
        assert project.pins("requirements_lock.txt") == "alpha==1.0"


def test_a_pin_that_must_move_is_listed_with_its_reason(project, adoption):
    project.write("requirements.in", "alpha>1\nbeta\n")
    project.write("requirements_lock.txt", adoption.compiled("alpha==1.0", "beta==1.0"))
    (moved,) = [finding for finding in adoption.complete()["findings"] if finding["code"] == "moved-pin"]
    assert "alpha must move from 1.0 to 2.0" in moved["message"]
    assert "requirements.in:1" in moved["message"]
    assert project.pins("requirements_lock.txt") == "alpha==2.0 beta==1.0"


def test_every_platform_that_had_hashes_keeps_them(project, index, adoption):
    platforms = "manylinux_2_17_x86_64", "macosx_11_0_arm64", "win_amd64"
    wheels = [file for platform in platforms for file in native("fast 1.0", "311", platform=platform)]
    index.publish(wheels)
    project.write("requirements.in", "fast\n")
    project.write("requirements_lock_3_11.txt", adoption.compiled("fast==1.0"))
    adoption.complete()
    assert project.hashes("fast", "requirements_lock_3_11.txt") == {file.sha256 for file in wheels}


def test_a_login_in_the_projects_files_is_not_copied(project, index, adoption):
    project.write("requirements.in", "alpha\n")
    with_login = index.url.replace("://", "://user:hunter2hunter2@")
    project.write("requirements_lock.txt", f"--index-url {with_login}\n" + adoption.compiled("alpha==1.0"))
    report = project.run("init")
    assert adoption.settings["index"] == index.url
    assert "hunter2" not in report.text


def test_a_pin_for_another_python_is_no_loss_to_a_lock_that_is_named_for_its_own(project, adoption):
    project.write("requirements.in", "alpha\n")
    pins = "alpha==1.0 ; python_version < '3.12'", "alpha==2.0 ; python_version >= '3.12'"
    project.write("requirements_lock_3_11.txt", adoption.compiled(*pins))
    (warning,) = [finding for finding in adoption.complete()["findings"] if finding["code"] == "not-adopted"]
    assert "alpha==2.0" in warning["message"]
    assert project.pins("requirements_lock_3_11.txt") == "alpha==1.0"
