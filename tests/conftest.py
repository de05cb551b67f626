from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests.support.project import Project
from tests.support.server import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, metavar="N", help="run only the first N cases of each parametrized test")


def pytest_collection_modifyitems(config, items):
    limit = config.getoption("cases")
    if limit is None:
        return
    counts = Counter()
    kept = []
    for item in items:
        counts[item.function] += 1
        if counts[item.function] <= limit:
            kept.append(item)
    items[:] = kept


@pytest.fixture
def index():
    with Server() as server:
        yield server


@pytest.fixture
def other():
    """A private index, or a mirror."""
    with Server() as server:
        yield server


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path / "project", index)
