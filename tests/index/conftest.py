import contextlib
import os
from unittest import mock

import pytest

from updater.index.client import IndexClient


@pytest.fixture
def client(project):
    """An index client in this process, with the project's cache and no secret of an earlier test."""
    with (
        mock.patch.dict(os.environ, project.environment(), clear=True),
        mock.patch.dict("updater.system.secrets._stand_ins", clear=True),
        contextlib.closing(IndexClient(project.root)) as opened,
    ):
        yield opened
