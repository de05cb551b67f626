import random

from updater.bazel.cycles import find_cycles


def reachable(edges, start):
    found = {start}
    for _ in edges:
        found |= {child for node in found for child in edges[node]}
    return found


def test_groups_are_the_nodes_that_all_lead_to_each_other():
    for seed in range(200):
        generator = random.Random(seed)
        edges = {node: generator.sample("abcdefgh", generator.randrange(3)) for node in "abcdefgh"}
        reach = {node: reachable(edges, node) for node in edges}
        groups = {tuple(sorted(other for other in reach[node] if node in reach[other])) for node in edges}
        assert find_cycles(edges) == sorted(list(group) for group in groups if len(group) > 1)


def test_a_long_cycle_needs_no_recursion():
    edges = {str(number): [str((number + 1) % 5000), "unknown"] for number in range(5000)}
    assert find_cycles(edges) == [sorted(edges)]
