"""On random graphs, the result is held against a search of every choice of versions."""

import itertools
import os
import random
from contextlib import closing
from unittest import mock

import pytest
from packaging.requirements import Requirement

from tests.support.packages import wheel
from tests.support.project import INPUT
from updater.index.client import IndexClient
from updater.lockfile.workspace import load_workspace
from updater.locking.options import LockOptions
from updater.locking.preferences import request_for
from updater.project.config.loader import load_config
from updater.resolver.engine.run import Engines
from updater.resolver.problem import initial_problem
from updater.resolver.solver import search

NAMES, VERSIONS = "abcde", "123"


def requirement(chance, names):
    return chance.choice(names) + chance.choice(["", ">=2", "<3", "!=2", "==1", "==3"])


def solutions(graph, lines):
    found = set()
    for versions in itertools.product(VERSIONS, repeat=len(NAMES)):
        chosen, reached, needs = dict(zip(NAMES, versions, strict=True)), set(), [*map(Requirement, lines)]
        for need in needs:
            if chosen[need.name] not in need.specifier:
                break
            if need.name not in reached:
                reached.add(need.name)
                needs += map(Requirement, graph[need.name, chosen[need.name]])
        else:
            found.add(frozenset((name, chosen[name]) for name in reached))
    return found


@pytest.mark.parametrize(
    ("engine", "seed"), [*(("builtin", seed) for seed in [*range(30), 251]), *(("uv", seed) for seed in range(6))]
)
def test_a_solution_is_found_if_there_is_one_and_no_pin_moves_without_need(project, index, engine, seed):
    chance = random.Random(seed)
    graph = {
        (name, version): [requirement(chance, NAMES.replace(name, "")) for _ in range(chance.randrange(3))]
        for name in NAMES
        for version in VERSIONS
    }
    index.publish(*(wheel(f"{name} {version}", *requires) for (name, version), requires in graph.items()))
    project.configure(engine=engine)
    old, lines = {}, []
    for _ in range(5):
        lines = [*lines[-2:], requirement(chance, NAMES)]
        project.write(INPUT, "\n".join(lines))
        possible = solutions(graph, lines)
        project.run("lock", code=0 if possible else 1)
        if possible:
            new = {pin.name: str(pin.version) for pin in project.lock().pins}
            assert frozenset(new.items()) in possible
            if any(all(old.get(name, version) == version for name, version in each) for each in possible):
                assert all(old.get(name, version) == version for name, version in new.items())
            old = new


@pytest.mark.parametrize(("engine", "seeds"), [("uv", 12), ("pip-tools", 2)])
def test_an_engine_finds_a_solution_exactly_where_the_solver_does(project, index, engine, seeds):
    """A run asks an engine only once the solver has found a solution, so here it is asked directly."""
    chance = random.Random(4)
    for name, version in itertools.product(NAMES, VERSIONS):
        index.publish(
            wheel(
                f"{name} {version}",
                *(requirement(chance, NAMES.replace(name, "")) for _ in range(chance.randrange(1, 3))),
            )
        )
    solvable = set()
    with mock.patch.dict(os.environ, project.environment(), clear=True), closing(Engines()) as engines:
        for _ in range(seeds):
            project.configure(f"{requirement(chance, NAMES)}\n")
            workspace = load_workspace(load_config(project.root / "pyproject.toml"))
            (spec,) = workspace.config.locks
            request = request_for(workspace, spec, spec.targets[0], LockOptions(), aligned=False)
            with closing(IndexClient(project.root)) as client:
                problem = initial_problem(request, client, LockOptions())
                solvable.add(has_solution := search(problem).graph is not None)
                assert (engines.solve(engine, problem) is not None) == has_solution
    assert solvable == {True, False} or seeds < 3
