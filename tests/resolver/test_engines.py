"""The changes that are made to pip."""

from pip._vendor.resolvelib.resolvers import resolution
from pip._vendor.resolvelib.resolvers.criterion import Criterion
from pip._vendor.resolvelib.structs import RequirementInformation

from updater.resolver.engine.pip_compile import stopping_at_cycles


def test_pip_gets_past_a_cycle_on_its_way_to_the_root(monkeypatch):
    monkeypatch.setattr(resolution, "_has_route_to_root", stopping_at_cycles(resolution._has_route_to_root))
    parents = {"a": ["b", None], "b": ["a"], "c": ["d"], "d": ["c"]}
    criteria = {
        name: Criterion([], [RequirementInformation(name, parent) for parent in listed], [])
        for name, listed in parents.items()
    }
    keys = {id(name): name for name in [*parents, None]}
    assert [name for name in parents if resolution._has_route_to_root(criteria, name, keys, {None})] == ["a", "b"]
