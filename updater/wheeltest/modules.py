"""The modules of a wheel, and which of them to import."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.project.config.wheel import WheelSettings
from updater.system.text import decode, read_text
from updater.wheeltest.wheel import SITE, EntryPoint, Wheel, display_path

MAX_LIST_SIZE = 2**20
GENERIC_NAMES = frozenset(
    {"test", "tests", "testing", "conftest", "doc", "docs", "example", "examples", "benchmarks", "scripts", "setup"}
)
"""Parts of a source tree that a build can take for top-level packages by mistake."""

_TEST_FOLDERS = {"test", "tests", "testing", "testdata", "test_data"}
_EXAMPLE_FOLDERS = {"example", "examples", "demo", "demos", "samples", "tutorials", "benchmark", "benchmarks"}
_EXAMPLE_FILE = re.compile(r"test_\w+|(example|demo)s?(_\w+)?|\w+_(tests?|example|demo|benchmark)")

# A bare libx.so is a library for the loader, and no module.
_MODULE_FILE = re.compile(r"(?!lib\w+\.so$)(\w+)(?:\.pyc?|(?:\.(?:cp|abi3)[\w-]*)?\.(?:so|pyd))")


@dataclass(frozen=True)
class ModuleTree:
    """The modules that some files make importable."""

    modules: frozenset[str]
    packages: frozenset[str]
    """The modules that have an `__init__`. Other folders are namespace packages (PEP 420)."""

    @classmethod
    def from_paths(cls, installed_paths: Iterable[str]) -> ModuleTree:
        """Return the modules among the files of `Wheel.files`."""
        modules = set()
        packages = set()
        for path in installed_paths:
            name = module_name(path)
            if name.endswith(".__init__"):
                packages.add(name.removesuffix(".__init__"))
            elif name and name != "__init__":
                modules.add(name)
        return cls(frozenset(modules | packages), frozenset(packages))

    def is_top_level(self, name: str) -> bool:
        """Return whether a module is in none of these packages. It may be in a namespace package."""
        return not any(parent in self.packages for parent in parents_of(name))

    def is_template(self, name: str) -> bool:
        """Return whether a file is in a `templates` folder that is only data of the package around it."""
        folders = [parent for parent in parents_of(name) if parent.endswith(".templates")]
        return any(folder not in self.packages and not self.is_top_level(folder) for folder in folders)

    def owns(self, name: str) -> bool:
        """Return whether a module, present or not, could come only from these files."""
        return name in self.modules or any(parent in self.modules for parent in parents_of(name))

    def provides(self, name: str) -> bool:
        """Return whether a module is among these, or is a namespace package of theirs."""
        return name in self.modules or any(module.startswith(f"{name}.") for module in self.modules)


def module_name(installed_path: str) -> str:
    """Return the name by which a file is imported, ending in `__init__` for a package. Empty if it is no module."""
    *folders, filename = installed_path.removeprefix(f"{SITE}/").split("/")
    found = _MODULE_FILE.fullmatch(filename)
    if found and all(part.isidentifier() for part in (*folders, found[1])) and "__pycache__" not in folders:
        return ".".join([*folders, found[1]])
    return ""


def parents_of(name: str) -> list[str]:
    """Return a and a.b for a.b.c, and for the entry point a.b:c."""
    parts = name.partition(":")[0].split(".")
    length = len(parts) + 1 if ":" in name else len(parts)
    return [".".join(parts[:end]) for end in range(1, length)]


def public_modules(wheel: Wheel) -> set[str]:
    """Return the modules that users may import. Bundled tests need pytest, which is no dependency."""
    accidental = GENERIC_NAMES - {wheel.name}
    return {
        name
        for name in ModuleTree.from_paths(wheel.files).modules
        if name.partition(".")[0] not in accidental and not any(map(_is_private, name.split(".")))
    }


def helper_modules(wheel: Wheel) -> set[str]:
    """Return the public modules that are examples, templates, tests or their helpers. To import one may run it."""
    return example_modules(wheel) | _modules_named(wheel, lambda part: part.lower() in _TEST_FOLDERS)


def is_test_code(name: str) -> bool:
    """Return whether a module is, or is under, a `test` or `testing` package or the like."""
    return not _TEST_FOLDERS.isdisjoint(name.lower().split("."))


def example_modules(wheel: Wheel) -> set[str]:
    """Return the examples, templates and single tests. Unlike a helper for tests, nothing builds on those."""
    tree = ModuleTree.from_paths(wheel.files)
    return _modules_named(wheel, _names_example) | set(filter(tree.is_template, public_modules(wheel)))


def is_helper_path(installed_path: str, package: str) -> bool:
    """Return whether a file of a package's wheel is in a folder of tests, examples or documents."""
    top_level, *folders = display_path(installed_path).lower().split("/")[:-1] or [""]
    if top_level in GENERIC_NAMES - {package}:
        return True
    return any(folder in _TEST_FOLDERS or folder in _EXAMPLE_FOLDERS or folder in ("doc", "docs") for folder in folders)


def with_mains(modules: set[str], tree: ModuleTree) -> set[str]:
    """Return some modules, and the `__main__` of each that has one."""
    return modules | ({f"{name}.__main__" for name in modules} & tree.modules)


def reference_of(entry_point: EntryPoint, tree: ModuleTree) -> str:
    """Return what to load for an entry point, in the form of scripts/loading.py."""
    reference = entry_point.reference
    if entry_point.is_script:
        return f"{reference}()"
    # Some hosts of plugins take `module.Class`, as fsspec does.
    module, _, attribute = reference.rpartition(".")
    if ":" not in reference and module in tree.modules and not tree.provides(reference):
        return f"{module}:{attribute}"
    return reference


def matches_module(name: str, patterns: Iterable[str]) -> bool:
    """Return whether a pattern matches a module or a package above it."""
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for pattern in patterns)


def select_modules(wheel: Wheel, tree: ModuleTree, settings: WheelSettings, root: Path) -> tuple[set[str], set[str]]:
    """Return the modules to import, and those among them that the user listed by name.

    Raises Refusal for a list that cannot be used.
    """
    listed = set(_read_list(wheel, settings.imports_file, root)) if settings.imports_file else set()
    helpers = helper_modules(wheel)
    matched = set()
    if settings.imports is None and not settings.imports_file:
        matched = with_mains(public_modules(wheel) - helpers, tree)
    for pattern in settings.imports or ():
        if "*" not in pattern and "?" not in pattern:
            listed.add(pattern)
            continue
        candidates = public_modules(wheel) | tree.packages | set(filter(tree.is_top_level, tree.modules))
        matches = {name for name in candidates if fnmatchcase(name, pattern)}
        if not matches:
            raise _bad_list(f"no module of {wheel} matches {pattern}, which imports lists")
        # A pattern such as pkg.* does not ask for the examples, and pkg.examples.* does.
        matched |= (matches - helpers) or matches
    selected = {name for name in listed | matched if not matches_module(name, settings.skip_imports)}
    return selected, listed & selected


def _names_example(part: str) -> bool:
    return part.lower() in _EXAMPLE_FOLDERS or bool(_EXAMPLE_FILE.fullmatch(part))


def _modules_named(wheel: Wheel, matches: Callable[[str], bool]) -> set[str]:
    """The name of what the wheel is made for does not count, as in zope.testing."""
    tree = ModuleTree.from_paths(wheel.files)
    public = public_modules(wheel)
    roots = set(filter(tree.is_top_level, public))
    ordinary = {root for root in roots if not any(map(matches, root.split(".")))}
    ordinary |= {root for root in roots if canonicalize_name(root) == wheel.name}
    found = set()
    for name in public:
        root = next((root for root in (*parents_of(name), name) if root in (ordinary or roots)), "")
        if any(map(matches, name.removeprefix(root).split("."))):
            found.add(name)
    return found


def _is_private(part: str) -> bool:
    return part.startswith("_") or part.endswith("__mypyc") or part in ("tests", "conftest")


def _read_list(wheel: Wheel, path: str, root: Path) -> list[str]:
    in_wheel = wheel.read(path, MAX_LIST_SIZE)
    text = read_text(root, path, MAX_LIST_SIZE) if in_wheel is None else decode(in_wheel, path)
    if text is None:
        raise _bad_list(f"the imports-file {path} is neither in the wheel nor in the workspace")
    names = []
    for number, line in enumerate(text.split("\n"), 1):
        name = line.partition("#")[0].strip()
        if not name:
            continue
        if not all(part.isidentifier() for part in name.split(".")):
            message = f"{name[:80]!r} is not a module's name"
            fix = "write one dotted name a line"
            if in_wheel is None:
                raise UsageError(message, fix=fix, path=path, line=number)
            raise _bad_list(f"{path}:{number}: {message}", fix)
        names.append(name)
    if not names:
        raise _bad_list(f"the imports-file {path} lists no module")
    return names


def _bad_list(summary: str, fix: str = "correct it in [tool.updater.wheel]") -> Refusal:
    return Refusal.from_findings([Finding(code=Code.BAD_IMPORT_LIST, summary=summary, fix=fix)])
