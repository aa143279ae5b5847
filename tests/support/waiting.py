"""Waiting for what a server or another thread does."""

import time


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
