import pytest

from tests.support.packages import wheel
from tests.support.project import INPUT


@pytest.fixture
def packages(project, index):
    """`a` and `b` depend on each other. The input asks for `c`."""
    index.publish(wheel("a 1.0", "b"), wheel("b 1.0", "a", "c"), wheel("c 1.0"))
    project.write(INPUT, "c\n")
