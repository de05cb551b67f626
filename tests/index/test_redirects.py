"""A package that is bound to an index does not come from another through a redirect."""

import pytest

from tests.support.packages import wheel
from tests.support.server import Answer, Server


@pytest.mark.parametrize(
    ("to", "status", "is_followed"),
    [
        ("default", 302, False),
        ("default", 301, False),
        ("stranger", 302, False),
        ("stranger", 307, False),
        ("stranger", 301, True),
        ("stranger", 308, True),
    ],
)
def test_only_a_move_for_good_to_an_unknown_host_is_followed(project, index, other, to, status, is_followed):
    with Server() as stranger:
        target = {"default": index, "stranger": stranger}[to]
        target.publish(wheel("house 1.0"))
        other.intercept = lambda request, _: Answer(status, headers={"Location": target.base + request.path})
        project.configure("house\n", tables=f'[tool.updater.indexes.corp]\nurl = "{other.url}"\npackages = ["house"]\n')
        assert project.codes("lock", code=int(not is_followed)) == ([] if is_followed else ["not-found"])
        assert bool(target.requests) == is_followed


def test_a_redirect_within_the_index_is_followed(project, other):
    other.publish(wheel("house 1.0"))
    moved = Answer(302, headers={"Location": "/simple/house/"})
    other.intercept = lambda request, _: moved if request.path.startswith("/old/") else None
    project.configure("house\n", tables=f'[tool.updater.indexes.corp]\nurl = "{other.base}/old"\npackages = ["*"]\n')
    project.run("lock")
    assert project.pins() == "house==1.0"
