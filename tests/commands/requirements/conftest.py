import pytest

from tests.support.packages import wheel


@pytest.fixture(autouse=True)
def packages(index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0"), wheel("tool 1.0"))
    index.publish([wheel(f"web {version}.0", 'lib; extra == "fast"', extras=["fast", "safe"]) for version in (1, 2, 3)])
