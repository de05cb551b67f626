"""Dependency cycles, which Bazel does not allow between targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping


def find_cycles(edges: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Return the groups of two or more nodes that all lead to each other, sorted. Edges to unknown nodes are ignored.

    This is Kosaraju's algorithm for strongly connected components, with no recursion, since chains can be long.
    """
    children = {node: [child for child in edges[node] if child in edges] for node in edges}
    parents: dict[str, list[str]] = {node: [] for node in edges}
    for node in edges:
        for child in children[node]:
            parents[child].append(node)

    visited: set[str] = set()
    finished = [node for start in edges for node in _post_order(start, children, visited)]
    visited.clear()
    groups = [sorted(_post_order(start, parents, visited)) for start in reversed(finished)]
    return sorted(group for group in groups if len(group) > 1)


def _post_order(start: str, edges: Mapping[str, list[str]], visited: set[str]) -> list[str]:
    """Visit the new nodes that `start` leads to, and return them in the order in which the search leaves them."""
    if start in visited:
        return []
    visited.add(start)
    order = []
    stack = [(start, iter(edges[start]))]
    while stack:
        node, neighbours = stack[-1]
        following = next((neighbour for neighbour in neighbours if neighbour not in visited), None)
        if following is None:
            stack.pop()
            order.append(node)
        else:
            visited.add(following)
            stack.append((following, iter(edges[following])))
    return order
