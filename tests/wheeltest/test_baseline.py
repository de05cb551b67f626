"""The earlier release as the baseline: what is lost, and which failures are new."""

import shutil
from dataclasses import replace

import pytest

from tests.support.packages import wheel

ENTRY_POINTS = "app-{}.dist-info/entry_points.txt"


def app(version, files=None, *requires, **more):
    return wheel(f"app {version}", *requires, files={"app/__init__.py": "x = 1", **(files or {})}, **more)


def severities(wheels):
    return {finding["message"].partition(":")[0]: finding["severity"] for finding in wheels.findings}


def test_only_a_failure_that_is_new_blocks_the_release(wheels, index):
    old = {"app/odd.py": "raise LookupError(f'no context for {object()}')", "app/template.py": "{% if %}"}
    index.publish(app("1.0", {**old, "app/broke.py": "", "app/changed.py": "1 / 0"}))
    wheels.test(app("1.1", {**old, "app/broke.py": "", "app/changed.py": "1 / 0"}), "--against", "1.0")
    new = {"app/broke.py": "assert 0", "app/changed.py": "[][0]", "app/new.py": "{}[0]"}
    wheels.test(app("1.1", old | new), "--against", "1.0", code=1)
    assert severities(wheels) == {
        "import app.broke failed": "error",
        "import app.changed failed": "error",
        "import app.new failed": "error",
        "import app.odd failed": "warning",
        "import app.template failed": "warning",
        "app/template.py": "warning",
    }
    assert "it loaded in app 1.0" in wheels.messages


def test_a_wheel_of_which_nothing_imports_fails_even_if_the_last_did(wheels, index):
    index.publish(app("1.0", {"app/__init__.py": "1 / 0"}))
    wheels.test(app("1.1", {"app/__init__.py": "1 / 0"}), "--against", "1.0", code=1)


def test_a_module_that_is_now_skipped_fails_unless_that_is_allowed(wheels, index):
    files = {"app/web.py": "import server"}
    index.publish(wheel("server 1.0"), app("1.0", files, "server"))
    package = app("1.1", files, "server; extra == 'web'", extras=["web"])
    wheels.test(package, "--against", "1.0", code=1)
    assert "or, if the module is meant to be optional now, name it in allow-removed" in wheels.messages
    wheels.configure(allow_removed=["app.web"])
    wheels.test(package, "--against", "1.0")


def test_a_script_or_an_export_is_an_old_failure_only_if_it_was_declared_before(wheels, index):
    def release(version, names):
        scripts = "".join(f"{name} = app:{name}\n" for name in names)
        files = {"app/__init__.py": f"__all__ = {names}", ENTRY_POINTS.format(version): f"[console_scripts]\n{scripts}"}
        return app(version, files)

    index.publish(release("1.0", ["old"]))
    wheels.test(release("1.1", ["old", "new"]), "--against", "1.0", code=1)
    errors = [finding["message"] for finding in wheels.findings if finding["severity"] == "error"]
    assert [message.split()[:4] for message in errors] == [
        ["app.new", "is", "in", "__all__,"],
        ["the", "entry", "point", "new"],
    ]


def test_a_baseline_that_cannot_be_installed_excuses_nothing_and_is_said(wheels, index):
    index.publish(app("1.0", {"app/odd.py": "1 / 0"}, "vanished"))
    wheels.test(app("1.1", {"app/odd.py": "1 / 0"}), "--against", "1.0", code=1)
    assert "app 1.0 cannot be installed" in wheels.result["not_judged"][0]


@pytest.mark.parametrize(
    ("before", "after", "summary"),
    [
        ({"app/py.typed": ""}, {}, "the typing marker app/py.typed of app 1.0 is gone"),
        ({"app/a.pyi": "", "app/a.py": ""}, {"app/a.py": ""}, "the stub app/a.pyi of app 1.0 is gone"),
        ({"app/__main__.py": ""}, {}, "the module app.__main__ of app 1.0 is gone"),
        ({"lib-stubs/a.pyi": ""}, {}, "the stub lib-stubs/a.pyi of app 1.0 is gone"),
        ({"app/a.html": "", "app/b.css": ""}, {"app/b.css": ""}, "every .html file of app 1.0 is gone: app/a.html"),
        ({"app-1.0.data/scripts/run": ""}, {}, "the program bin/run of app 1.0 is gone"),
        (
            {"app/run.sh": "#!/bin/sh"},
            {"app/run.sh": "#!/bin/sh"},
            "app/run.sh has lost the executable bit that it had in app 1.0",
        ),
    ],
)
def test_a_lost_file_that_users_need_fails_unless_that_is_allowed(wheels, index, before, after, summary):
    index.publish(app("1.0", before, executable=before))
    assert wheels.read(app("1.1", after), "--against", "1.0", code=1)["against"]["summary"] == summary
    wheels.configure(allow_removed=["app/*", "lib-stubs", "bin/run"])
    assert "1 removal allowed" in wheels.read(app("1.1", after), "--against", "1.0")["against"]["summary"]


def test_other_lost_files_are_listed_and_nothing_is_gone_only_if_that_is_so(wheels, index):
    kept = {"app/a.json": "", "app/py.typed": "", "app/typed.py": "def f() -> int: ..."}
    names = "app/b.json", "app/README.md", "app/tests/data.csv", "app/examples/old.py", "app/typed.pyi", "app/_old.py"
    index.publish(app("1.0", kept | dict.fromkeys(names, "")), app("1.1", kept))
    step = wheels.read(app("1.2", kept), "--against", "1.0")["against"]
    assert step["summary"] == "compared with app 1.0: 6 files gone"
    step = wheels.read(app("1.2", kept), "--against", "1.1")["against"]
    assert step["summary"] == "no file, entry point or extra of app 1.1 is gone"


def test_a_higher_floor_is_a_warning_unless_another_wheel_keeps_the_old_one(wheels, index):
    index.publish(app("1.0", tag="cp39-abi3-manylinux2014_x86_64"))
    package = app("1.1", tag="cp310-abi3-manylinux_2_28_x86_64")
    wheels.read(package, "--against", "1.0")
    assert "it needs glibc 2.28, and app 1.0 needed only 2.17" in wheels.messages
    assert "it needs Python 3.10, and app 1.0 needed only 3.9" in wheels.messages
    wheels.read(package, wheels.put(app("1.1", tag="cp310-abi3-manylinux2014_x86_64")), "--against", "1.0")
    assert "glibc 2.28," not in wheels.messages


def test_latest_is_the_release_that_users_have(wheels, index):
    index.publish(app("0.9"), app("1.0"), app("1.1", yanked=True), app("1.2rc1"), app("1.2"), app("2.0"))
    wheels.configure(against="latest")
    assert "app 1.0" in wheels.read(app("1.2+local"))["against"]["summary"]
    assert "app 0.9" in wheels.read(app("1.2"), "--against", "0.9")["against"]["summary"]
    assert wheels.read(app("0.1"))["against"]["status"] == "skipped"
    assert "the index has no release before app 0.1" in wheels.result["not_judged"][0]


def test_each_package_may_have_its_own_baseline_in_the_workspace(wheels, project):
    earlier = app("1.0", {"app/gone.py": ""})
    project.write(f"released/{earlier.filename}", earlier.data)
    wheels.configure(tables='packages.app.against = "released/*.whl"')
    wheels.read(app("1.1"), wheels.put(wheel("other 1.1")), code=1)
    assert [step["package"] for step in wheels.result["steps"] if step["name"] == "against"] == ["app"]


def test_no_baseline_is_chosen_unasked(wheels, index):
    index.publish(app("1.0", {"app/gone.py": ""}))
    wheels.test(app("1.1"))
    assert index.requests == []
    assert "there is no baseline. Add --against latest" in wheels.result["not_judged"][0]


def test_a_wheelhouse_has_the_baseline_too(wheels, project, index):
    files = {"app/odd.py": "1 / 0"}
    index.publish(wheel("old-lib 1.0"), app("1.0", files, "old-lib"))
    wheels.configure(against="latest")
    project.run("wheelhouse", "house", "--wheel", wheels.put(app("1.1", files)))
    index.close()
    shutil.rmtree(project.cache)
    wheels.test(app("1.1", files), "--wheelhouse", "house")
    assert "it failed the same way in app 1.0" in wheels.messages


def test_a_renamed_wheel_is_a_warning_if_the_last_was_renamed_too(wheels, index):
    def renamed(version):
        return replace(app(version), filename=f"app-{version}-py2.py3-none-any.whl")

    index.publish(app("1.0"), renamed("1.1"))
    assert wheels.read(renamed("1.2"), "--against", "1.0", code=1)["contents"]["status"] == "passed"
    wheels.read(renamed("1.2"), "--against", "1.1")
    assert wheels.codes == ["renamed-wheel"]
