"""The script that runs inside a tested venv: `python -I probe.py FOLDER MODE ARGUMENT...`.

It uses only the standard library, runs on Pythons older than the tool's own, and imports little, so that it hides
no import that the tested code forgot. It reports through files in FOLDER:

    output    all that was printed
    error     the exception, in one line
    done      there if the code ran to its end
    maps      the process's mapped files as it exits
    N/        the same files for the Nth module of the mode `fork`, and `status`
"""

# pathlib would import much else.
# ruff: noqa: PTH102, PTH110, PTH118, PTH123, PTH208

import atexit
import faulthandler
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def write(folder: str, name: str, text: str = "") -> None:
    with open(os.path.join(folder, name), "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def capture_output(folder: str) -> None:
    """To a file: with a pipe, a daemon that the code leaves behind would keep the caller waiting."""
    output = os.open(os.path.join(folder, "output"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


def save_maps(folder: str) -> None:
    with open("/proc/self/maps", "rb") as maps, open(os.path.join(folder, "maps"), "ab") as copy:
        copy.write(maps.read())


def attempt(folder: str, action: "Callable[[], object]", may_exit: bool = False) -> int:
    try:
        action()
    except BaseException as error:
        if not (may_exit and isinstance(error, SystemExit) and error.code in (None, 0)):
            import traceback

            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals is globals():
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            write(folder, "error", f"{type(error).__name__}: {error}")
            return 1
    write(folder, "done")
    return 0


def run_code(path: str) -> None:
    """As `python -c` would."""
    with open(path, encoding="utf-8") as file:
        code = compile(file.read(), "<smoke>", "exec")
    main = sys.modules["__main__"] = type(sys)("__main__")
    exec(code, vars(main))


def import_in_child(folder: str, name: str, timeout: float) -> str:
    """The exit code, or `timeout`."""
    os.mkdir(folder)
    child = os.fork()
    if not child:
        code = 1
        try:
            capture_output(folder)
            code = attempt(folder, lambda: __import__(name))
        finally:
            os._exit(code)
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return str(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
        time.sleep(0.002)
    os.kill(child, 9)
    os.waitpid(child, 0)
    return "timeout"


def import_each(folder: str, timeout: float, names: "list[str]") -> None:
    """Importing a.b begins with importing a. So do that once, and give each module its own copy of the process."""
    __import__(names[0].partition(".")[0])
    if len(os.listdir("/proc/self/task")) > 1:
        write(folder, "threads")
    failed: tuple[str, ...] = ()
    for number, name in enumerate(names):
        if not name.startswith(failed):
            own = os.path.join(folder, str(number))
            write(own, "status", import_in_child(own, name, timeout))
            if not os.path.exists(os.path.join(own, "done")):
                failed += (name + ".",)


def main() -> int:
    folder, mode, argument = sys.argv[1:4]
    del sys.argv[1:]
    write(folder, "pid", str(os.getpid()))
    capture_output(folder)
    faulthandler.enable()
    if sys.platform == "linux":
        atexit.register(save_maps, folder)
    if mode == "import":
        return attempt(folder, lambda: __import__(argument))
    if mode == "code":
        return attempt(folder, lambda: run_code(os.path.join(folder, "input")), may_exit=True)
    with open(os.path.join(folder, "input"), encoding="utf-8") as file:
        names = file.read().split()
    return attempt(folder, lambda: import_each(folder, float(argument), names))


if __name__ == "__main__":
    sys.exit(main())
