"""Waiting for another thread or process."""

import time

import pytest


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")
