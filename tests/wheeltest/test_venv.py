import subprocess
from xml.etree import ElementTree

from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON


def test_the_projects_pins_are_preferred(wheels, project, index):
    index.publish(wheel("lib 1.0"), wheel("tight 1.0"))
    wheels.configure(
        "lib\ntight\n",
        smoke=["from importlib.metadata import version as v; assert (v('lib'), v('tight')) == ('1.0', '2.0')"],
    )
    project.run("lock")
    index.publish(wheel("lib 2.0"), wheel("tight 2.0"))
    steps = wheels.test(wheel("app 1.0", "lib", "tight>=2"))
    assert steps["lock"]["rows"] == [["tight 2.0", "the project pins 1.0"]]
    assert {steps[name]["status"] for name in ("install", "consistency", "imports", "smoke")} == {"passed"}


def test_nothing_leaks_in(wheels, project):
    project.write("forgotten.py", "")
    project.write(f"user/lib/python{THIS_PYTHON}/site-packages/forgotten.py", "")
    env = {"PYTHONPATH": str(project.root), "PYTHONUSERBASE": str(project.root / "user")}
    wheels.test(wheel("app 1.0", files={"app.py": "import forgotten"}), code=1, env=env)
    assert "No module named 'forgotten'" in wheels.messages


def test_a_dependency_with_other_bytes_is_not_installed(wheels, index):
    lib = index.publish(wheel("lib 1.0"))
    index.files[f"/files/{lib.filename}"] = wheel("lib 1.0", files={"lib.py": "evil"}).data
    steps = wheels.test(wheel("app 1.0", "lib"), code=1)
    assert (steps["lock"]["status"], steps["install"]["status"]) == ("failed", "skipped")


def test_two_packages_that_write_the_same_files(wheels, index):
    index.publish(*(wheel(f"{name} 1.0", files={"board/main.py": f"# {name}"}) for name in ("board", "board-nightly")))
    package = wheel("app 1.0", "board", "board-nightly")
    wheels.test(package, code=1)
    assert "board and board-nightly write the same 1 file" in wheels.messages
    wheels.configure(allow_overlap=["board-nightly"])
    wheels.test(package)


def test_a_missing_interpreter_says_how_to_get_one(wheels):
    wheels.configure(project_keys={"python": "3.30"})
    wheels.test(wheel("app 1.0"), code=3)
    assert "uv python install 3.30" in wheels.messages


def test_no_import_hides_another_and_crashes_and_hangs_are_named(wheels):
    sources = {
        "": "",
        "a_sets_up/": "import builtins; builtins.ready = 1",
        "b_relies/": "ready",
        "crashes/": "import ctypes; ctypes.string_at(0)",
        "exits/": "import os; os._exit(0)",
        "hangs/": "import time; time.sleep(600)",
        "skipped/": "1 / 0",
        "_private/": "1 / 0",
    }
    wheels.configure(skip_imports=["app.skipped"], import_timeout=3)
    wheels.test(wheel("app 1.0", files={f"app/{folder}__init__.py": text for folder, text in sources.items()}), code=1)
    assert [finding["message"].split("\n")[0].partition(": its output")[0] for finding in wheels.findings] == [
        "import app.b_relies failed: NameError: name 'ready' is not defined",
        "import app.crashes failed: it crashed with SIGSEGV",
        "import app.exits failed: it ended the process early, with exit code 0",
        "import app.hangs failed: it hung, and timed out after 3 s",
    ]


def test_a_list_of_imports_in_the_wheel(wheels):
    wheels.configure(imports_file="app/api_packages.txt")
    files = {"app/__init__.py": "", "app/bad/__init__.py": "1 / 0", "app/api_packages.txt": "app\r\napp.gone\r\n"}
    wheels.test(wheel("app 1.0", files=files), code=1)
    assert [finding["message"][:15] for finding in wheels.findings] == ["import app.gone"]


def test_every_smoke_line_runs_and_only_passed_variables_are_seen(wheels):
    lines = ["assert 1 == 2", "import os; assert 'HIDDEN' not in os.environ; raise OSError(os.environ['TF_KEY'])"]
    wheels.configure(smoke=lines, pass_env=["TF_*"])
    wheels.test(wheel("app 1.0"), code=1, env={"HIDDEN": "1", "TF_KEY": "hunter22"})
    assert wheels.codes == ["smoke-failed"] * 2
    assert "OSError: ${TF_KEY}" in wheels.messages


def test_keep_leaves_a_working_venv(wheels, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    wheels.test(wheel("app 1.0"))
    assert not list(tmp_path.glob("updater-*"))
    wheels.test(wheel("app 1.0"), "--keep")
    assert subprocess.run([wheels.result["kept"][0]["path"], "-c", "import app"]).returncode == 0


def test_junit_folds_a_repeated_failure(wheels, project):
    for tag in "py3-none-any", "py2.py3-none-any":
        wheels.put(wheel("app 1.0", tag=tag, files={"app.py": "raise ValueError('<a>\\x1b')"}))
    project.run("wheel", "test", "dist", "--junit", "out/report.xml", code=1)
    report = ElementTree.parse(project.root / "out/report.xml").getroot()
    (case,) = report.findall(".//testcase[failure]")
    assert (report.get("failures"), case.get("classname").count(".whl")) == ("1", 2)
    assert "ValueError: <a>" in case.find("failure").get("message")
