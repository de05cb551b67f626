"""On random graphs, the result is held against a search of every choice of versions."""

import itertools
import random

import pytest
from packaging.requirements import Requirement

from tests.support.packages import wheel
from tests.support.project import INPUT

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


@pytest.mark.parametrize("seed", [*range(15), 251])
def test_a_solution_is_found_if_there_is_one_and_no_pin_moves_without_need(project, index, seed):
    chance = random.Random(seed)
    graph = {
        (name, version): [requirement(chance, NAMES.replace(name, "")) for _ in range(chance.randrange(3))]
        for name in NAMES
        for version in VERSIONS
    }
    index.publish(*(wheel(f"{name} {version}", *requires) for (name, version), requires in graph.items()))
    project.configure()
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
