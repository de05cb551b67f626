"""The script that runs inside a tested venv: `python -I probe.py FOLDER MODE`.

It uses only the standard library, runs on Pythons older than the tool's own, and imports little, so that it hides
no import that the tested code forgot. It reads FOLDER/input, and reports through files in FOLDER:

    output    all that was printed
    error     the exception, as the fields of `updater.wheeltest.probe.Raised`
    done      exists if the code ran to its end
    attempts  a line for each thing that guard.py refused: the module, a tab, and what it tried
    exports   the names in the module's `__all__` that its import did not define
    maps      the process's mapped files as it exits
    N/        in the mode `tree`, the same files for the module numbered N, and its exit `status`
"""

# pathlib would import much else.
# ruff: noqa: PTH102, PTH110, PTH118, PTH120, PTH123, PTH208

import atexit
import faulthandler
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    Node = tuple[int, str, list["Node"]]
    """A number, a module or entry point, and those below it."""

# After an import that loads this many modules of other packages, its siblings find them loaded.
WORTH_PRELOADING = 50


def load_part(name: str) -> "Any":
    """Run a file beside this one. Its folder is not on sys.path, where the tested code could find it too."""
    part = type(sys)(name)
    path = os.path.join(os.path.dirname(__file__), name + ".py")
    with open(path, encoding="utf-8") as file:
        exec(compile(file.read(), path, "exec"), vars(part))
    return part


class MissedImports:
    """The last finder on sys.meta_path. It finds nothing, and notes who looked for a module that is absent."""

    def __init__(self) -> None:
        self.importers: dict[str, str] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        if frame:
            self.importers[name] = str(frame.f_globals.get("__name__"))


missed_imports = MissedImports()


def read(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return file.read()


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


def describe(error: BaseException, depth: int = 0) -> "dict[str, object]":
    import linecache
    import opcode

    facts: dict[str, object] = {"type": type(error).__name__, "message": str(error)}
    if isinstance(error, ImportError):
        facts.update(is_import_error=True, module=str(error.name or ""), path=str(error.path or ""))
    entries = [error.__traceback__] if error.__traceback__ else []
    while entries and entries[-1].tb_next:
        entries.append(entries[-1].tb_next)
    importing = [entry.tb_frame for entry in entries if entry.tb_frame.f_code.co_name == "<module>"]
    facts["importing"] = tuple(str(frame.f_globals.get("__name__")) for frame in importing)
    if entries:
        innermost = entries[-1]
        code = innermost.tb_frame.f_code
        numbers = range(innermost.tb_lineno - 2, innermost.tb_lineno + 1) if innermost.tb_lineno else ()
        instruction = code.co_code[innermost.tb_lasti : innermost.tb_lasti + 1]
        facts["raised_in"] = str(innermost.tb_frame.f_globals.get("__name__"))
        facts["source"] = "".join(linecache.getline(code.co_filename, number) for number in numbers)
        facts["explicit"] = instruction == bytes([opcode.opmap["RAISE_VARARGS"]])
    cause = error.__cause__ or error.__context__
    if cause and depth < 10:
        facts["cause"] = describe(cause, depth + 1)
    return facts


def attempt(folder: str, action: "Callable[[], object]", may_exit: bool = False) -> bool:
    """Run tested code, and report how it ended."""
    try:
        action()
    except BaseException as error:
        if not (may_exit and isinstance(error, SystemExit) and error.code in (None, 0)):
            import traceback

            frames = error.__traceback__
            while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            write(folder, "error", ascii(dict(describe(error), missed_imports=missed_imports.importers)))
            return False
    write(folder, "done")
    return True


def run_code(source: str) -> None:
    """As `python -c` would."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    exec(compile(source, "<smoke>", "exec"), vars(main))


class Loader:
    """Loads names under the guard, and writes the reports of each."""

    def __init__(self, folder: str) -> None:
        self.report = folder
        self.loading = load_part("loading")
        load_part("guard").Guard(self.note_attempt).install()
        sys.meta_path.append(missed_imports)

    def load(self, report: str, references: str) -> bool:
        """Load one name, or several with spaces between them in that order."""
        self.report = report

        def load_and_list() -> None:
            for reference in references.split():
                self.loading.load(reference)
            self.list_exports(report, references)

        return attempt(report, load_and_list)

    def list_exports(self, report: str, module: str) -> None:
        names = self.loading.unloaded_exports(module)
        if names:
            write(report, "exports", "\n".join(names))

    def note_attempt(self, module: str, action: str) -> None:
        with open(os.path.join(self.report, "attempts"), "a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(module + "\t" + " ".join(action.split()) + "\n")


class TreeImporter:
    """Imports a package, and then each module below it in a copy of the process that has imported its parent.

    So no import hides the failure of another, a crash ends only one of them, and no package is imported twice.
    """

    def __init__(self, folder: str, timeout: float, can_fork: bool) -> None:
        self.folder = folder
        self.loader = Loader(folder)
        self.timeout = timeout
        self.can_fork = can_fork

    def import_here(self, node: "Node") -> None:
        number, reference, children = node
        report = self.report_folder(number)
        capture_output(report)
        faulthandler.dump_traceback_later(self.timeout, exit=True)
        passed = self.loader.load(report, reference)
        faulthandler.cancel_dump_traceback_later()
        write(report, "status", "0" if passed else "1")
        if passed:
            self.import_children(children)

    def import_children(self, nodes: "list[Node]") -> None:
        for position, node in enumerate(nodes):
            number, reference, children = node
            if not self.can_fork:
                self.import_here(node)
            elif sys.modules.get(reference) is not None:
                report = self.report_folder(number)
                self.loader.list_exports(report, reference)
                write(report, "done")
                write(report, "status", "0")
                self.import_children(children)
            else:
                report = self.import_in_child(node)
                if len(nodes) - position > 2 and os.path.exists(os.path.join(report, "preload")):
                    self.preload(read(report, "preload").split())

    def import_in_child(self, node: "Node") -> str:
        report = self.report_folder(node[0])
        if len(os.listdir("/proc/self/task")) > 1:
            write(report, "threads")
        child = os.fork()
        if not child:
            code = 1
            try:
                code = self.run_child(report, node)
            finally:
                os._exit(code)
        write(report, "status", self.wait(child, report))
        return report

    def run_child(self, report: str, node: "Node") -> int:
        _, reference, children = node
        capture_output(report)
        already_loaded = set(sys.modules)
        passed = self.loader.load(report, reference)
        own_prefix = reference.replace(":", ".").partition(".")[0] + "."
        foreign = [name for name in list(sys.modules) if name not in already_loaded and not name.startswith(own_prefix)]
        if len(foreign) >= WORTH_PRELOADING:
            write(report, "preload", "\n".join(foreign))
        if passed:
            self.import_children(children)
        return 0 if passed else 1

    def wait(self, child: int, report: str) -> str:
        """Return the exit code of the child's own import, or `timeout`."""
        start = time.monotonic()
        while not os.path.exists(os.path.join(report, "done")):
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return str(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
            waited = time.monotonic() - start
            if waited > self.timeout:
                os.kill(child, 9)
                os.waitpid(child, 0)
                return "timeout"
            time.sleep(min(0.001 + waited / 10, 0.05))
        # The modules below it have timeouts of their own.
        os.waitpid(child, 0)
        return "0"

    def preload(self, modules: "list[str]") -> None:
        for module in modules:
            try:
                __import__(module)
            except Exception:
                # Not every key of sys.modules can be imported. A module that needs this one imports it itself.
                continue

    def report_folder(self, number: int) -> str:
        folder = os.path.join(self.folder, str(number))
        os.mkdir(folder)
        return folder


def compile_files(folder: str, paths: "list[str]") -> None:
    """Write the bytecode that the imports will use, and list the files that have none in `syntax-errors`."""
    import py_compile
    import warnings

    warnings.simplefilter("ignore")
    errors = {}
    for path in paths:
        try:
            py_compile.compile(path, doraise=True)
        except py_compile.PyCompileError as failure:
            error = failure.exc_value
            message = str(getattr(error, "msg", error))
            errors[path] = getattr(error, "lineno", 0) or 0, failure.exc_type_name + ": " + message
    write(folder, "syntax-errors", ascii(errors))


def main() -> bool:
    folder, mode = sys.argv[1:]
    del sys.argv[1:]
    capture_output(folder)
    faulthandler.enable()
    if sys.platform == "linux":
        atexit.register(save_maps, folder)
    text = read(folder, "input")
    if mode == "code":
        return attempt(folder, lambda: run_code(text), may_exit=True)
    if mode == "compile":
        return attempt(folder, lambda: compile_files(folder, text.split("\0")))
    if mode == "import":
        return Loader(folder).load(folder, text)
    timeout, can_fork, root = eval(text)
    TreeImporter(folder, timeout, can_fork).import_here(root)
    return True


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
