"""An import reaches no network and no terminal, and examples are not run."""

import socket
import sys

import pytest

from tests.support.native import library
from tests.support.packages import wheel


def app(files):
    return wheel("app 1.0", files={"app/__init__.py": "x = 1", **files})


def side_effects(wheels):
    found = [finding["message"] for finding in wheels.findings if finding["code"] == "side-effect"]
    return [message.removesuffix(", which the test refused") for message in found]


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def assert_not_reached(listener):
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("can_fork", [True, False], ids=["with fork", "as on Windows and macOS"])
def test_an_import_that_tries_the_network_or_the_terminal_is_named(wheels, listener, monkeypatch, can_fork):
    monkeypatch.setattr("updater.wheeltest.importing.importer.CAN_FORK", can_fork)
    if not can_fork:
        monkeypatch.setattr("updater.wheeltest.no_network._forbid_network_sockets", lambda: None)
    port = listener.getsockname()[1]
    files = {
        "app/asks.py": "input('password: ')",
        "app/fetches.py": f"import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}')",
        "app/quiet.py": f"import socket\ntry: socket.socket().connect(('127.0.0.1', {port}))\nexcept OSError: pass",
        "app/reads.py": "import sys; sys.stdin.read()",
        "app/user.py": "import app.fetches",
        "app/writes.py": "open('/dev/tty', 'w')",
    }
    step = wheels.test(app(files))["imports"]
    assert_not_reached(listener)
    assert step["summary"] == "3 modules, and 4 skipped"
    assert side_effects(wheels) == [
        "import app.asks tries to read from the terminal",
        f"import app.fetches tries to connect to 127.0.0.1:{port}",
        "import app.quiet tries to open a network socket",
        "import app.reads tries to read from the terminal",
        "import app.writes tries to open the terminal /dev/tty",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
def test_compiled_code_and_child_processes_reach_no_network_and_smoke_lines_do(wheels, listener):
    port = listener.getsockname()[1]
    source = f"""
        #include <arpa/inet.h>
        int call(void) {{
            struct sockaddr_in address = {{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}};
            return connect(socket(AF_INET, SOCK_STREAM, 0), (void *) &address, sizeof address);
        }}
    """
    connect = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
    files = {
        "app/libcall.so": library(source),
        "app/native.py": "import app, ctypes; assert ctypes.CDLL(app.__path__[0] + '/libcall.so').call() == -1",
        "app/child.py": f"import subprocess, sys; assert subprocess.run([sys.executable, '-c', {connect!r}]).returncode",
    }
    assert wheels.test(app(files))["imports"]["summary"] == "3 modules"
    assert_not_reached(listener)

    wheels.configure(smoke=[connect])
    assert wheels.test(app({}))["smoke"]["status"] == "passed"
    listener.accept()[0].close()


def test_what_stays_on_the_host_is_allowed(wheels):
    files = {
        "app/loop.py": "import asyncio; asyncio.new_event_loop().close()",
        "app/adopts.py": "import socket; socket.socket(fileno=socket.socketpair()[0].detach())",
        "app/name.py": "import socket; socket.gethostbyname('localhost')",
        "app/has_ipv6.py": "import socket\ntry: socket.socket(socket.AF_INET6).close()\nexcept OSError: pass",
    }
    assert wheels.test(app(files))["imports"]["summary"] == "5 modules"
    assert wheels.codes == []


def test_examples_and_test_helpers_are_compiled_and_run_only_if_listed(wheels, tmp_path):
    ran = tmp_path / "ran"
    names = "examples/login.py", "test/helper.py", "testing/__init__.py", "test_core.py", "core_demo.py", "__main__.py"
    names += ("templates/new/env.py",)
    files = {f"app/{name}": f"open({str(ran)!r}, 'w')" for name in names}
    steps = wheels.test(app(files))
    assert (steps["compile"]["summary"], steps["imports"]["summary"]) == ("8 files", "2 modules")
    assert not ran.exists()
    wheels.configure(imports=["app.testing"])
    wheels.test(app(files))
    assert ran.exists()


def test_a_package_for_tests_is_imported_and_a_stray_example_is_not(wheels):
    files = {"zone/testing/__init__.py": "", "zone/testing/tools.py": "", "demo.py": "1 / 0"}
    assert wheels.test(wheel("zone.testing 1.0", files=files))["imports"]["summary"] == "2 modules"
