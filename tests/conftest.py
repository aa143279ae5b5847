"""The lab as pytest fixtures."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from lab import Lab, LabUnavailable


def pytest_collection_finish() -> None:
    # Every worker holds every test and module to the end, and each full collection would walk them all.
    gc.collect()
    gc.freeze()


def _start(stack: ExitStack, **options: Any) -> Lab:
    try:
        return stack.enter_context(Lab(**options))
    except LabUnavailable as error:
        reason = str(error)
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture
def start_lab() -> Iterator[Callable[..., Lab]]:
    """Start labs with options, such as `start_lab(pve=8)`. They stop when the test ends."""
    with ExitStack() as stack:
        yield lambda **options: _start(stack, **options)


@pytest.fixture
def lab(start_lab: Callable[..., Lab]) -> Lab:
    return start_lab()


@pytest.fixture(scope="module")
def shared_lab() -> Iterator[Lab]:
    with ExitStack() as stack:
        yield _start(stack)


@pytest.fixture(scope="module")
def windows_lab() -> Iterator[Lab]:
    with ExitStack() as stack:
        yield _start(stack, windows=True, bastions=2)
