"""Importing thousands of modules quickly, each apart from the others."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from updater.system.threads import parallel_map
from updater.wheeltest.modules import parents_of
from updater.wheeltest.probe import WORKERS, ProbeResult, read_report, read_result, run_probe
from updater.wheeltest.venv import Venv

CAN_FORK = sys.platform == "linux"
"""Windows has no fork, and on macOS it is not safe. There, the modules of one package share a process."""

# Each batch imports the top package once more.
_MODULES_WORTH_A_BATCH = 50
# A wait of much over 24 days overflows the system call.
_MAX_BATCH_SECONDS = 2_000_000
_UNAFFECTED_BY_BATCHING = (
    *("ImportError", "ModuleNotFoundError", "SyntaxError", "NameError", "AttributeError"),
    *("ImproperlyConfigured", "AppRegistryNotReady"),
)
_CIRCULAR_IMPORT = re.compile("circular import|cannot import name")
_MAX_ORDERS_TRIED = 4


class _Node(NamedTuple):
    number: int
    name: str
    children: list[_Node]

    def as_literal(self) -> tuple[int, str, list[object]]:
        return self.number, self.name, [child.as_literal() for child in self.children]


class Importer:
    """Imports modules, and loads entry points, in a venv. scripts/loading.py gives the form of the names."""

    def __init__(self, venv: Venv, names: Collection[str], timeout: float, *, apart: bool, trace: bool) -> None:
        """Unless they are loaded `apart`, the names share processes, which is faster where many load the same."""
        self.results: dict[str, ProbeResult] = {}
        """For each name and each package above one, unless a package above it failed."""
        self.loaded_files: set[str] = set()
        self._venv = venv
        self._timeout = timeout
        self._apart = apart
        self._trace = trace
        self._names = sorted({*names, *(parent for name in names for parent in parents_of(name))})
        self._nodes = {name: _Node(number, name, []) for number, name in enumerate(self._names)}
        for name, node in self._nodes.items():
            parents = parents_of(name)
            if parents:
                self._nodes[parents[-1]].children.append(node)

    def run(self) -> None:
        """Fill `results`: top packages in fresh processes, the rest in batches, and again what a batch left open."""
        depths = {name: len(parents_of(name)) for name in self._names}
        top_level = [name for name in self._names if depths[name] == 0]
        self._import_fresh(top_level)
        batches = [batch for name in top_level if not self.results[name].failure for batch in self._batches(name)]
        for results in parallel_map(self._import_batch, batches, WORKERS):
            self.results = results | self.results
        for depth in sorted(set(depths.values())):
            self._import_fresh(name for name in self._names if depths[name] == depth and not self.deciding(name))

    def deciding(self, name: str) -> str:
        """Return the package above a name that failed or, with none, the name itself once it has a result."""
        for parent in parents_of(name):
            if parent in self.results and self.results[parent].failure:
                return parent
        return name if name in self.results else ""

    def predecessor(self, module: str) -> str:
        """For a module that failed in a circle of imports, return another in that circle after which it imports."""
        raised = self.results[module].raised
        if raised is None or not _CIRCULAR_IMPORT.search(raised.message):
            return ""
        named = set(re.findall(r"'([\w.]+)'", raised.message))
        start = next((position for position, name in enumerate(raised.importing) if name in named), None)
        circle = raised.importing[start + 1 :] if start is not None else ()
        for first in list(dict.fromkeys([*circle[-1:], *circle]))[:_MAX_ORDERS_TRIED]:
            if not run_probe(self._venv, "import", f"{first} {module}", self._timeout).failure:
                return first
        return ""

    def _import_fresh(self, names: Iterable[str]) -> None:
        def run(name: str) -> ProbeResult:
            return run_probe(self._venv, "import", name, self._timeout, trace=self._trace)

        names = list(names)
        for name, result in zip(names, parallel_map(run, names, WORKERS), strict=True):
            self.results[name] = result
            self.loaded_files |= result.loaded_files

    def _batches(self, package: str) -> list[_Node]:
        number, _, children = self._nodes[package]
        if self._apart and not CAN_FORK:
            modules = [child for child in children if not child.children]
            below = [batch for child in children if child.children for batch in self._batches(child.name)]
            return [_Node(number, package, modules), *below] if modules else below
        return [_Node(number, package, share) for share in _deal(children)]

    def _import_batch(self, root: _Node) -> dict[str, ProbeResult]:
        """Return only the results that a fresh process would give too."""
        nodes = list(_walk(root))
        seconds = min(self._timeout * (len(nodes) + 1), _MAX_BATCH_SECONDS)
        arguments = repr((self._timeout, self._apart and CAN_FORK, root.as_literal()))
        batch = run_probe(self._venv, "tree", arguments, seconds, trace=self._trace)
        self.loaded_files.update(batch.loaded_files)
        results = {}
        for number, name, _ in nodes:
            folder = batch.folder / str(number)
            status = read_report(folder / "status")
            if not status:
                continue
            result = read_result(self._venv, folder, None if status == "timeout" else int(status), self._timeout)
            # A fork copies one thread, so a module that waits for another may hang or crash here and nowhere else.
            really_hangs = status == "timeout" and not (folder / "threads").exists()
            if not result.failure or result.failure.startswith(_UNAFFECTED_BY_BATCHING) or really_hangs:
                results[name] = result
        return results


def _walk(node: _Node) -> Iterator[_Node]:
    yield node
    for child in node.children:
        yield from _walk(child)


def _deal(branches: list[_Node]) -> list[list[_Node]]:
    """Divide the branches of a package among the workers, about equally."""
    sizes = {branch.number: len(list(_walk(branch))) for branch in branches}
    share_count = min(WORKERS, 1 + sum(sizes.values()) // _MODULES_WORTH_A_BATCH)
    shares: list[list[_Node]] = [[] for _ in range(share_count)]
    loads = [0] * share_count
    for branch in sorted(branches, key=lambda branch: -sizes[branch.number]):
        lightest = loads.index(min(loads))
        shares[lightest].append(branch)
        loads[lightest] += sizes[branch.number]
    return [sorted(share) for share in shares if share]
