"""Telling a broken module from one that only lacks something optional here."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.wheeltest import cuda
from updater.wheeltest.binaries import elf
from updater.wheeltest.importing.guarded_names import source_of, words_of_condition
from updater.wheeltest.importing.systems import (
    is_for_another_system,
    is_optional_standard_module,
    is_package_of_another_system,
    names_another_system,
)
from updater.wheeltest.modules import ModuleTree, parents_of
from updater.wheeltest.probe import Raised
from updater.wheeltest.shipped import ExtraContents, is_for_users
from updater.wheeltest.wheel import SITE, Wheel

_MISSING_LIBRARY = re.compile(r"(?:^|[\s:])([\w.+-]+): cannot open shared object file")
_LIBRARY_NAME = re.compile(r"\b(lib[\w+-]+\.so(?:\.[0-9]+)*)")
# A manylinux wheel may link these (PEP 599), though a server or a container often has none of them.
_DESKTOP_LIBRARIES = ("libGL", "libX11", "libXext", "libXrender", "libICE", "libSM", "libg*-2.0")
_UNDEFINED_NAME = re.compile(
    r"cannot import name '(?P<imported>\w+)'|name '(?P<used>\w+)' is not defined"
    r"|module '(?P<module>[\w.]+)' has no attribute '(?P<attribute>\w+)'"
)


class Excuse(NamedTuple):
    """Why a module that does not import is skipped."""

    reason: str
    undeclared: str = ""
    """The module that it lacks, if neither the wheel nor an extra brings that."""


_OTHER_SYSTEM = Excuse("is for another operating system")
_DJANGO_PROJECT = Excuse("needs a configured Django project")


@dataclass(frozen=True, kw_only=True)
class Excuses:
    """Decides about the import failures of one wheel in one venv."""

    wheel: Wheel
    installed: Sequence[Wheel]
    extras: Collection[str]
    """Those that are installed."""
    extra_contents: ExtraContents
    external_libraries: Sequence[str]
    released: Sequence[Wheel]
    """The wheels that are tested together."""

    @cached_property
    def own(self) -> ModuleTree:
        """The wheel's modules."""
        return ModuleTree.from_paths(self.wheel.files)

    def missing_own_module(self, raised: Raised) -> str:
        """Return the module of the wheel's own whose absence is the cause, if there is one."""
        for error in _causes(raised):
            if error.type == "ModuleNotFoundError" and self.own.owns(error.module):
                return error.module
            # `from pkg import gone` looks for the module pkg.gone before it gives up.
            name = re.match(r"cannot import name '(\w+)'", error.message)
            if name and self.own.owns(error.module) and f"{error.module}.{name[1]}" in raised.missed_imports:
                return "" if self._package_behind_name(raised) else f"{error.module}.{name[1]}"
        return ""

    def for_optional_module(self, module: str, raised: Raised) -> Excuse | None:
        """Return why a module below a top-level package may fail like this, if it may."""
        missing = self.missing_own_module(raised)
        if missing:
            # An extension for one system is only in that system's wheel, as matplotlib's _macosx is.
            both_name_it = all(names_another_system(name.partition(".")[2]) for name in (module, missing))
            return _OTHER_SYSTEM if both_name_it else None
        if module.endswith(".setup") and raised.type == "SystemExit":
            return Excuse("is a build script")
        if module.endswith(".__main__") and raised.type == "SystemExit":
            return Excuse("runs the program in one of its imports")
        if raised.module == module and raised.message.startswith("bad magic number"):
            return Excuse("is only bytecode, of another Python")
        if _needs_django_project(raised):
            return _DJANGO_PROJECT
        if self.missing_package(raised):
            excuses = [self._for_missing_package(module, package) for package in self._alternatives(raised)]
            return min(excuses, key=lambda excuse: bool(excuse.undeclared))
        library = self._missing_library(raised)
        if library and self._is_optional_library(library):
            return Excuse(f"needs {library}, which is not installed")
        if self._searched_for_library(raised):
            return Excuse(f"needs a library of the system: {_first_line(raised)}")
        for error in _causes(raised):
            if error.is_import_error and "lib-dynload" in error.path:
                return Excuse(f"needs {error.module}, which this Python's standard library lacks")
            if is_for_another_system(module, error):
                return _OTHER_SYSTEM
        return self._for_request_to_install(raised) or self._library_of_an_extra(library)

    def for_exported_name(self, module: str, raised: Raised) -> Excuse | None:
        """Return why a name in a module's `__all__` may fail to load like this, if it may.

        One of a top-level package is optional only if the package says so, or an extra for users brings what it lacks.
        """
        is_refused = raised.explicit and raised.is_import_error and self.own.owns(raised.raised_in)
        if is_refused and raised.raised_in == module and not raised.cause and not self.missing_package(raised):
            return Excuse(f"its module withholds it: {_first_line(raised)}")
        if is_refused or not self.own.is_top_level(module):
            return self.for_optional_module(module, raised)
        return self.for_required_module(raised)

    def for_required_module(self, raised: Raised, plugin_group: str = "", *, any_extra: bool = False) -> Excuse | None:
        """Return why a top-level package or an entry point may fail like this, if it may.

        A dependency that is only in an extra such as `dev` was forgotten, unless `any_extra` is set.
        """
        if self.missing_own_module(raised):
            return None
        if _needs_django_project(raised):
            return _DJANGO_PROJECT
        package = self.missing_package(raised)
        if not package:
            library = self._missing_library(raised)
            if cuda.is_driver(elf.library_stem(library)):
                return Excuse("needs the NVIDIA driver, which this host lacks")
            return self._library_of_an_extra(library)
        if _is_host_of(package, plugin_group) or self._is_released_with_its_host(package):
            return Excuse(f"needs {package}, which is what loads it")
        extra = self._extra_providing(package)
        if extra and (any_extra or is_for_users(extra)):
            return Excuse(f"needs {package}, of the extra {extra}")
        return None

    def _for_missing_package(self, module: str, package: str) -> Excuse:
        top_level = package.partition(".")[0]
        if is_optional_standard_module(top_level):
            return Excuse(f"needs {package}, which this Python's standard library lacks")
        if is_package_of_another_system(top_level) or names_another_system(module.partition(".")[2]):
            return _OTHER_SYSTEM
        if any(_is_host_of(package, entry_point.group) for entry_point in self.wheel.entry_points):
            return Excuse(f"needs {package}, which is what loads it")
        extra = self._extra_providing(package)
        if extra:
            return Excuse(f"needs {package}, of the extra {extra}")
        if any(dependency.name == canonicalize_name(top_level) for dependency in self.wheel.metadata.requires):
            return Excuse(f"needs {package}, which the wheel requires only on other platforms or Pythons")
        return Excuse(f"needs {package}, which the wheel does not require", undeclared=package)

    def _is_released_with_its_host(self, package: str) -> bool:
        """A plugin that its host requires cannot require the host in turn, as with JAX's CUDA plugin."""
        is_plugin = any(_is_host_of(package, entry_point.group) for entry_point in self.wheel.entry_points)
        return is_plugin and any(ModuleTree.from_paths(wheel.files).provides(package) for wheel in self.released)

    def _extra_providing(self, module: str) -> str:
        """Most packages are named like their module, and then no extra need be resolved."""
        extra = self.extra_contents.requiring(module, self.extras)
        if extra and is_for_users(extra):
            return extra
        for contents in self.extra_contents.search(besides=self.extras):
            if contents.modules.provides(module):
                return contents.extra
        return extra

    def _library_of_an_extra(self, library: str) -> Excuse | None:
        if not library:
            return None
        for contents in self.extra_contents.search(besides=self.extras):
            if library in contents.library_names:
                return Excuse(f"needs {library}, of the extra {contents.extra}")
        return None

    def missing_package(self, raised: Raised) -> str:
        """Return the absent third-party module that explains the error, if there is one."""
        for error in _causes(raised):
            if error.type == "ModuleNotFoundError" and error.module:
                return error.module if self._is_third_party(error.module) else ""
        guarded = self._package_behind_name(raised)
        if guarded:
            return guarded
        # The module may have caught the ImportError, and raised its own later or used the name anyway.
        if _is_deliberate(raised):
            text = raised.message
        elif raised.type == "NameError" or "NoneType" in raised.message:
            text = raised.source.rstrip().rpartition("\n")[2]
        else:
            return ""
        words = set(re.findall(r"\w+", text.lower().replace("-", "_")))
        for missed, importer in raised.missed_imports.items():
            # The standard library looks for modules of other Pythons, such as Jython's `org`.
            is_standard = importer.partition(".")[0] in sys.stdlib_module_names
            if missed.lower() in words and not is_standard and self._is_third_party(missed):
                return missed
        return ""

    def _alternatives(self, raised: Raised) -> list[str]:
        """The missing package and, if it was imported in an `except ImportError`, those that were tried before it."""
        packages = [self.missing_package(raised)]
        error = list(_causes(raised))[-1].cause
        while error and error.type == "ModuleNotFoundError" and self._is_third_party(error.module):
            packages.insert(0, error.module)
            error = error.cause
        return packages

    def _package_behind_name(self, raised: Raised) -> str:
        """The absent package without which a module of the wheel leaves a name undefined."""
        found = _UNDEFINED_NAME.match(raised.message)
        if not found:
            return ""
        module = found["module"] or (raised.module if found["imported"] else raised.raised_in)
        name = found["imported"] or found["used"] or found["attribute"]
        missed = {package.lower(): package for package in raised.missed_imports}
        for word in words_of_condition(self.wheel, module, name):
            if word.lower() in missed and self._is_third_party(missed[word.lower()]):
                return missed[word.lower()]
        return ""

    def _for_request_to_install(self, raised: Raised) -> Excuse | None:
        """For a module that gave up on a package whose name in the message is not its import name."""
        asks = re.search(r"\binstall|\brequire|\bnot (found|available)", raised.message, re.IGNORECASE)
        if not (asks and raised.is_import_error and _is_deliberate(raised)):
            return None
        misses = [name for name, importer in raised.missed_imports.items() if importer == raised.raised_in]
        if not any(map(self._is_third_party, misses)):
            return None
        return Excuse(f"needs an optional package: {_first_line(raised)}")

    def _searched_for_library(self, raised: Raised) -> bool:
        """Whether a module gave up after `ctypes.util.find_library`, which finds only what the system has."""
        is_about_library = raised.explicit and "librar" in raised.message.lower()
        return is_about_library and b"find_library(" in source_of(self.wheel, raised.raised_in)

    def _is_third_party(self, module: str) -> bool:
        """Whether an absent module belongs to no installed package."""
        top_level = module.partition(".")[0]
        if self.own.owns(module) or top_level.removeprefix("_") in self.own.packages:
            return False
        if module == top_level or top_level in sys.stdlib_module_names:
            return canonicalize_name(module) not in {wheel.name for wheel in self.installed}
        for parent in parents_of(module):
            path = f"{SITE}/{parent.replace('.', '/')}"
            owners = [wheel for wheel in self.installed if {f"{path}/__init__.py", f"{path}.py"} & wheel.files.keys()]
            # Several packages write the `__init__.py` of an old-style namespace.
            if len(owners) == 1:
                return False
        return canonicalize_name(top_level) != self.wheel.name

    def _missing_library(self, raised: Raised) -> str:
        """The library that the loader did not find, unless the venv has it in some version."""
        for error in _causes(raised):
            found = _MISSING_LIBRARY.search(error.message)
            if not found and _is_deliberate(error):
                # A package that looks for its libraries itself has its own words for not finding one.
                found = _LIBRARY_NAME.search(error.message)
            if found:
                stems = {elf.library_stem(path) for wheel in self.installed for path in wheel.libraries}
                stem = elf.library_stem(found[1])
                return found[1] if cuda.is_driver(stem) or stem not in stems else ""
        return ""

    def _is_optional_library(self, library: str) -> bool:
        stem = elf.library_stem(library)
        if cuda.is_driver(stem) or cuda.is_cuda_library(stem):
            return True
        return elf.matches_library(library, [*self.external_libraries, *_DESKTOP_LIBRARIES])


def _first_line(raised: Raised) -> str:
    return raised.message.strip().partition("\n")[0][:100]


def _needs_django_project(raised: Raised) -> bool:
    if raised.type == "AppRegistryNotReady":
        return True
    return raised.type == "ImproperlyConfigured" and "settings are not configured" in raised.message


def _is_deliberate(error: Raised) -> bool:
    """Compiled modules have no bytecode to tell by, but the import system always names the module."""
    return error.explicit or (error.is_import_error and not error.module)


def _causes(raised: Raised) -> Iterator[Raised]:
    """Yield an exception and those that it reports. An accident in an `except` block reports nothing."""
    error: Raised | None = raised
    while error:
        yield error
        error = error.cause if _is_deliberate(error) else None


def _is_host_of(package: str, plugin_group: str) -> bool:
    """Whether a package is the one that loads a group of entry points, as pytest loads `pytest11`."""
    host = re.split("[^a-z]", plugin_group.lower())[0]
    return host == package.partition(".")[0].strip("_").lower()
