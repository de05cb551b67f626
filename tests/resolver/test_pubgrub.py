"""The algorithm alone, against brute force."""

import itertools
import random

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.support.packages import wheel
from updater.resolver import pubgrub
from updater.resolver.pubgrub import ABSENT, Incompatibility
from updater.resolver.version_masks import VersionMasks, bits_of


class Graph:
    """Packages are numbers. A fact is the terms of its incompatibility, so that a proof can be checked."""

    def __init__(self, chance):
        self.versions = {
            package: [2 << n for n in range(chance.randint(1, 4))] for package in range(chance.randint(2, 6))
        }
        self.roots = [
            {package: ~self.some_versions(chance, package)} for package in chance.sample(list(self.versions), 2)
        ]
        self.needs = {}
        self.broken = set()
        for package, versions in self.versions.items():
            others = [other for other in self.versions if other != package]
            for version in versions:
                needed = chance.sample(others, min(len(others), chance.randint(0, 3)))
                self.needs[package, version] = [
                    {package: version, other: ~self.some_versions(chance, other)} for other in needed
                ]
                if chance.random() < 0.08:
                    self.broken.add((package, version))

    def some_versions(self, chance, package):
        return sum(version for version in self.versions[package] if chance.random() < 0.75) or self.versions[package][0]

    def choose(self, package, allowed):
        version = next(bits_of(allowed[package]))
        return fact({package: version}) if (package, version) in self.broken else version

    def dependencies(self, package, version):
        return map(fact, self.needs[package, version])

    def review(self, solution):
        return None

    def solutions(self, facts):
        for chosen in itertools.product(*([ABSENT, *versions] for versions in self.versions.values())):
            if not any(all(chosen[package] & term for package, term in terms.items()) for terms in facts):
                yield chosen

    def all_facts(self):
        broken = [{package: version} for package, version in self.broken]
        return [*self.roots, *broken, *itertools.chain(*self.needs.values())]


def fact(terms):
    return Incompatibility(terms, terms)


@pytest.mark.parametrize("reorder_after", [1, 5])
def test_the_solver_agrees_with_brute_force(monkeypatch, reorder_after):
    monkeypatch.setattr(pubgrub, "_CONFLICTS_BEFORE_REORDERING", reorder_after)
    monkeypatch.setattr(pubgrub, "_TRIES_BEFORE_GIVING_WAY", 2 * reorder_after)
    proofs = 0
    for seed in range(600):
        graph = Graph(random.Random(seed))
        solutions = list(graph.solutions(graph.all_facts()))
        try:
            found = pubgrub.solve(graph, map(fact, graph.roots))
        except pubgrub.NoSolution as error:
            assert not solutions, seed
            assert not any(graph.solutions(error.facts)), f"the facts of the proof leave a solution: {seed}"
            proofs += 1
            continue
        chosen = tuple(found.get(package, ABSENT) for package in graph.versions)
        assert chosen in solutions, seed
        # A lower bit is a newer version, or no version at all.
        better = [other for other in solutions if other != chosen and all(map(int.__le__, other, chosen))]
        assert not [other for other in better if other.count(ABSENT) == chosen.count(ABSENT)], seed
    assert 60 < proofs < 540


def test_a_long_history_gives_way_to_a_shorter_one_that_ends_the_search():
    """No release of either package fits, as when awscli and a recent boto3 meet an old urllib3."""
    long, short, shared = range(3)
    graph = Graph(random.Random(0))
    graph.versions = {long: [2 << n for n in range(1000)], short: [2 << n for n in range(200)], shared: [2, 4]}
    graph.broken = set()
    graph.needs = {
        (package, bit): [{package: bit, shared: ~2}] for package in (long, short) for bit in graph.versions[package]
    }
    graph.needs[shared, 4] = []
    roots = [{long: ~sum(graph.versions[long])}, {short: ~sum(graph.versions[short])}, {shared: ~4}]
    with pytest.raises(pubgrub.NoSolution) as raised:
        pubgrub.solve(graph, map(fact, roots))
    assert not [terms for terms in raised.value.facts if long in terms]


def test_an_early_decision_does_not_send_a_package_through_its_history():
    """The newest `early` rules out every `middle`, which all releases of `late` but the first need."""
    early, late, middle = range(3)
    graph = Graph(random.Random(0))
    graph.versions = {early: [2, 4], late: [2 << n for n in range(100)], middle: [2, 4]}
    graph.broken = set()
    graph.needs = {(late, bit): [{late: bit, middle: ~6}] for bit in graph.versions[late]}
    graph.needs |= {(middle, bit): [{middle: bit, early: ~4}] for bit in graph.versions[middle]}
    graph.needs |= {(early, 2): [], (early, 4): [], (late, graph.versions[late][-1]): []}
    roots = [{early: ~6}, {late: ~sum(graph.versions[late])}]
    assert pubgrub.solve(graph, map(fact, roots)) == {early: 4, late: 2, middle: 2}


def test_masks_agree_with_packaging():
    endings = ["", ".0", ".1", "a1", "a1.post1", "rc1.dev1", "rc1", ".dev0", ".dev1", ".post0", ".post1", ".post1.dev1"]
    public = [base + ending for base in ["0.9", "1", "1.0", "1.4", "1.10", "2.0", "1!1.0"] for ending in endings]
    local = [f"{version}+{build}" for version in public for build in ["cpu", "2"]]
    clauses = [f"{operator}{version}" for operator in ["<", "<=", ">", ">="] for version in public]
    clauses += [f"{operator}{version}" for operator in ["==", "!=", "==="] for version in public + local[::7]]
    clauses += [
        f"{operator}{prefix}.*" for operator in ["==", "!="] for prefix in ["1", "1.0", "1.0.0", "1.4", "1!1", "v1"]
    ]
    clauses += [f"~={version}" for version in public if len(Version(version).release) > 1]
    chance = random.Random(0)
    for count in 0, 1, 12, 60, len(public + local):
        versions = sorted(set(map(Version, chance.sample(public + local, count))), reverse=True)
        masks = VersionMasks(versions)
        assert [masks.version(masks.bit(version)) for version in versions] == versions
        for specifier in [*clauses, *(",".join(chance.sample(clauses, 2)) for _ in range(100))]:
            expected = list(SpecifierSet(specifier).filter(versions, prereleases=True))
            assert list(map(masks.version, bits_of(masks.matching(specifier)))) == expected, specifier


def test_a_search_that_would_not_end_stops_at_the_limit(project, index, monkeypatch):
    """Each pigeon needs a hole of its own, and there is one hole too few."""
    monkeypatch.setattr(pubgrub, "MAX_STEPS", 2000)
    for pigeon, hole in itertools.product(range(1, 8), range(1, 7)):
        index.publish(wheel(f"pigeon{pigeon} {hole}", f"hole{hole}=={pigeon}"), wheel(f"hole{hole} {pigeon}"))
    project.configure("".join(f"pigeon{pigeon}\n" for pigeon in range(1, 8)))
    (finding,) = project.findings("lock")
    assert finding["code"] == "search-limit"
    assert "2,000 steps" in finding["message"]
    assert "pigeon" in finding["message"]
