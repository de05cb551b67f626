"""Compiling, importing and loading entry points: what fails, and what is only skipped."""

import pytest

from tests.support.packages import wheel

ENTRY_POINTS = "app-1.0.dist-info/entry_points.txt"


def app(files, *requires, **more):
    return wheel("app 1.0", *requires, files={"app/__init__.py": "", **files}, **more)


def summaries(wheels, severity="error"):
    findings = [finding for finding in wheels.findings if finding["severity"] == severity]
    return [finding["message"].split("\n")[0].partition(": its output")[0] for finding in findings]


@pytest.mark.parametrize("can_fork", [True, False], ids=["with fork", "as on Windows and macOS"])
def test_every_module_is_imported_and_a_crash_names_its_own(wheels, monkeypatch, can_fork):
    monkeypatch.setattr("updater.wheeltest.importing.importer.CAN_FORK", can_fork)
    files = {f"app/sub/module{number}.py": "" for number in range(5)}
    files |= {"app/sub/__init__.py": "", "app/sub/crashes.py": "import os; os.abort()", "app/sub/raises.py": "1 / 0"}
    wheels.test(app(files), code=1)
    assert summaries(wheels) == [
        "import app.sub.crashes failed: it crashed with SIGABRT",
        "import app.sub.raises failed: ZeroDivisionError: division by zero",
    ]


def test_a_module_that_needs_a_thread_of_its_package_does_not_hang(wheels):
    files = {
        "app/__init__.py": "import concurrent.futures as f\npool = f.ThreadPoolExecutor(1)\npool.submit(int).result()",
        "app/waits.py": "import app; app.pool.submit(int).result()",
    }
    wheels.configure(import_timeout=2)
    assert wheels.test(app(files))["imports"]["summary"] == "2 modules"


def test_a_syntax_error_fails_in_a_file_that_nothing_imports(wheels):
    files = {"app/_late.py": "\ndef f(:", "app/tests/data/bad.py": "print 1", "app/templates/{{name}}.py": "{% if %}"}
    wheels.test(app(files), code=1)
    assert [summary.partition(" does")[0] for summary in summaries(wheels)] == ["app/_late.py:2"]
    assert len(summaries(wheels, "warning")) == 2


def test_what_only_lacks_something_optional_is_skipped_with_the_reason(wheels):
    files = {
        "app/plain.py": "import absent.sub",
        "app/wrapped.py": "try:\n import yaml\nexcept ImportError:\n raise RuntimeError('please install PyYAML')",
        "app/guarded.py": "try:\n import cv2\nexcept ImportError:\n cv2 = None\nclass A(cv2.Base): pass",
        "app/web/__init__.py": "import server",
        "app/web/views.py": "",
        "app/registry.py": "import winreg",
        "app/console.py": "import ctypes; ctypes.windll",
        "app/stale.pyc": "of an old Python",
        "app/setup.py": "raise SystemExit('no commands supplied')",
        "app/mac.py": "import sys; assert sys.platform == 'darwin'",
    }
    step = wheels.test(app(files, "server; extra == 'web'", extras=["web"]))["imports"]
    assert step["summary"] == "1 module, and 10 skipped"
    assert dict(step["rows"]) == {
        "app.plain": "skipped: needs absent, which the wheel does not require",
        "app.wrapped": "skipped: needs yaml, which the wheel does not require",
        "app.guarded": "skipped: needs cv2, which the wheel does not require",
        "app.web, app.web.views": "skipped: needs server, of the extra web",
        "app.registry": "skipped: needs winreg, which this Python's standard library lacks",
        "app.stale": "skipped: is only bytecode, of another Python",
        "app.setup": "skipped: is a build script",
        "app.console, app.mac": "skipped: is for another operating system",
    }


def test_a_module_is_tested_under_the_extra_that_it_needs(wheels, index):
    index.publish(wheel("server 1.0"))
    package = app({"app/web.py": "import server; server.gone"}, "server; extra == 'web'", extras=["web"])
    steps = wheels.test(package, "--extra", "web", code=1)
    assert (steps["imports"]["status"], steps["[web] imports"]["status"]) == ("passed", "failed")


def test_an_extension_for_another_system_may_be_absent_only_for_that_systems_module(wheels):
    files = {
        "app/backend_macosx.py": "from . import _macosx",
        "app/everywhere.py": "from . import _macosx",
        "app/windows.py": "from . import gone",
    }
    wheels.test(app(files), code=1)
    assert {summary.split()[1] for summary in summaries(wheels)} == {"app.everywhere", "app.windows"}


def test_a_package_may_load_the_libraries_of_its_modules_itself(wheels):
    files = {
        "app/__init__.py": "loaded = False\ndef __getattr__(name):\n global loaded; loaded = name == 'fft'\n"
        " if not loaded: raise AttributeError(name)\n return __import__('app.fft').fft",
        "app/fft.py": "import app\nif not app.loaded: raise ImportError('libown.so.1: cannot open shared object file')",
        "app/blas.py": "raise ImportError('Failure finding libcublas.so.12')",
        "app/broken.py": "raise ImportError('Failure finding libother.so.1')",
    }
    step = wheels.test(app(files), code=1)["imports"]
    assert dict(step["rows"]) == {"app.blas": "skipped: needs libcublas.so.12, which is not installed"}
    assert [summary.split()[1] for summary in summaries(wheels)] == ["app.broken"]


def test_a_plugin_may_need_the_host_that_is_released_with_it(wheels):
    plugin = app({"app/__init__.py": "import front", ENTRY_POINTS: "[front_plugins]\ncuda = app"})
    wheels.test(plugin, code=1)
    wheels.test(plugin, wheels.put(wheel("front 1.0")))


def test_what_is_not_optional_fails(wheels, index):
    index.publish(wheel("lib 1.0"))
    files = {
        "app/own.py": "import app.gone",
        "app/relative.py": "from . import missing",
        "app/disguised.py": "try:\n import app.native\nexcept ImportError:\n raise ImportError('install numpy')",
        "app/too_old.py": "import lib.newer",
        "second.py": "import forgotten",
    }
    wheels.test(app(files, "lib", "forgotten; extra == 'dev'", extras=["dev"]), code=1)
    failed = {summary.split()[1] for summary in summaries(wheels)}
    assert failed == {"app.own", "app.relative", "app.disguised", "app.too_old", "second"}


def test_a_top_level_package_and_its_script_are_excused_by_an_extra(wheels, index):
    # The module is not named like the package that has it.
    index.publish(wheel("web-framework 1.0", files={"framework.py": ""}))
    files = {"appd.py": "import framework\ndef main(): pass", ENTRY_POINTS: "[console_scripts]\nappd = appd:main [d]"}
    steps = wheels.test(app(files, "web-framework; extra == 'd'", extras=["d"]))
    row = ["appd", "skipped: needs framework, of the extra d"]
    assert steps["imports"]["rows"] == steps["entry-points"]["rows"] == [row]


def test_every_entry_point_is_loaded_and_none_is_called(wheels):
    files = {
        "app/cli.py": "value = 1\ndef main(): raise SystemExit(1)",
        "app/optional.py": "import undeclared",
        "app/plugin.py": "import pytest",
        ENTRY_POINTS: """
            [console_scripts]
            good = app.cli:main
            no-module = app.gone:main
            no-function = app.cli:gone
            not-callable = app.cli:value
            undeclared = app.optional:main
            [pytest11]
            plugin = app.plugin
        """,
    }
    step = wheels.test(app(files), code=1)["entry-points"]
    assert {summary.split()[3] for summary in summaries(wheels)} == {
        "no-module",
        "no-function",
        "not-callable",
        "undeclared",
    }
    assert step["rows"] == [["plugin", "skipped: needs pytest, which is what loads it"]]


def test_a_step_that_could_load_nothing_is_skipped(wheels):
    files = {
        "app/__init__.py": "",
        "app/plugin.py": "import pytest",
        "app-1.0.dist-info/entry_points.txt": "[pytest11]\nplugin = app.plugin\n",
    }
    step = wheels.test(app(files))["entry-points"]
    assert (step["status"], step["rows"]) == ("skipped", [["plugin", "skipped: needs pytest, which is what loads it"]])


def test_a_package_behind_a_compat_module_or_a_fallback_is_found(wheels, index):
    index.publish(wheel("soup 1.0", files={"bs.py": ""}))
    files = {
        "app/compat/__init__.py": "try:\n from fast.core import Engine\nexcept ImportError:\n pass",
        "app/engine.py": "from app.compat import Engine",
        "app/typo.py": "from app.compat import Engin",
        "app/html.py": "try:\n import bs\nexcept ImportError:\n import ancient_bs",
        "app/colors.py": "import colorama",
    }
    requires = "soup; extra == 'html'", "colorama; sys_platform == 'nowhere'"
    assert dict(wheels.test(app(files, *requires, extras=["html"]), code=1)["imports"]["rows"]) == {
        "app.engine": "skipped: needs fast, which the wheel does not require",
        "app.html": "skipped: needs bs, of the extra html",
        "app.colors": "skipped: needs colorama, which the wheel requires only on other platforms or Pythons",
    }
    assert [summary.split()[1] for summary in summaries(wheels)] == ["app.typo"]
    assert summaries(wheels, "warning") == ["it imports fast, which neither it nor an extra for users brings"]


def test_a_circle_of_imports_is_a_warning_only_if_another_order_works(wheels):
    files = {
        "app/a.py": "from app.b import B\nA = 1",
        "app/b.py": "B = 1\nfrom app.a import A",
        "app/c.py": "from app.d import D\nC = 1",
        "app/d.py": "from app.c import C\nD = 1",
    }
    wheels.test(app(files), code=1)
    assert [summary.split()[1] for summary in summaries(wheels)] == ["app.c", "app.d"]
    assert [summary.split()[1] for summary in summaries(wheels, "warning")] == ["app.a"]
    assert "app.a works after import app.b" in wheels.messages


def test_each_name_in_all_must_load(wheels, index):
    index.publish(wheel("server 1.0"), wheel("helper 1.0"))
    lazy = (
        "__all__ = ['Plain', 'Web', 'Client', 'Beta', 'gone', 'deep']\n"
        "def __getattr__(name):\n"
        "    if name == 'Beta': raise ImportError('enable it first')\n"
        "    if name[0].isupper(): return __import__('app._' + name.lower())\n"
        "    raise AttributeError(name)"
    )
    files = {"app/__init__.py": lazy, "app/_plain.py": "", "app/_web.py": "import server"}
    files |= {"app/_client.py": "import helper", "app/deep/__init__.py": "", "app/deep/old.py": "__all__ = ['a', 'b']"}
    package = app(files, "server; extra == 'web'", "helper; extra == 'dev'", extras=["web", "dev"])
    assert dict(wheels.test(package, code=1)["imports"]["rows"]) == {
        "app.Beta": "skipped: its module withholds it: enable it first",
        "app.Web": "skipped: needs server, of the extra web",
    }
    assert [summary.split()[0] for summary in summaries(wheels)] == ["app.Client", "app.gone"]
    assert summaries(wheels, "warning") == [
        "app.deep.old.a, app.deep.old.b is in __all__, and does not load: nothing defines it"
    ]


def test_a_main_is_checked_and_not_run(wheels):
    mains = {
        "sound": "import sys\nfrom ..cli import main\ndef own(): pass\nown(); sys.exit(main(sys.argv))",
        "optional": "try:\n import absent\nexcept ImportError:\n raise SystemExit(1)",
        "moved": "if __name__ == '__main__':\n from app.old_cli import main\n main()",
        "renamed": "from app import cli\ncli.run()",
        "argument": "from app.cli import main\nraise SystemExit(main())",
        "forgotten": "from app.cli import main\nsys.exit(main(1))",
    }
    files = {"app/cli.py": "def main(arguments): 1 / 0"}
    for name, source in mains.items():
        files |= {f"app/{name}/__init__.py": "", f"app/{name}/__main__.py": source}
    wheels.test(app(files), code=1)
    assert {summary.split(".")[1] for summary in summaries(wheels)} == {"moved", "renamed", "argument", "forgotten"}


def test_a_script_is_called_with_no_argument(wheels):
    source = (
        "import functools\ndef needs(path): pass\ndef default(path=None): pass\n"
        "decorated = functools.wraps(needs)(lambda: needs('x'))"
    )
    scripts = (
        "[console_scripts]\na = app:needs\nb = app:default\nc = app:decorated\n[plugins]\nd = app:needs\ne = app.needs"
    )
    wheels.test(app({"app/__init__.py": source, ENTRY_POINTS: scripts}), code=1)
    assert [summary.split()[3] for summary in summaries(wheels)] == ["a"]


def test_a_module_may_need_a_django_project_or_a_library_of_the_system(wheels):
    files = {
        "app/models.py": "class AppRegistryNotReady(Exception): pass\nraise AppRegistryNotReady",
        "app/gis.py": "from ctypes.util import find_library\nif not find_library('absent-gis'): raise OSError('no GIS library')",
    }
    assert dict(wheels.test(app(files))["imports"]["rows"]) == {
        "app.models": "skipped: needs a configured Django project",
        "app.gis": "skipped: needs a library of the system: no GIS library",
    }
