"""Clusters with only an API, and a Windows guest of its own for each test that asks, by its number.

Booting and joining are mostly waiting, so the guests for all selected tests of a module are made at once.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import Lab
from lab.pve import Standalone, standalone
from support.stock import await_winrm, join_by_hand, make_vm

_KINDS = ("workgroup_vm", "member_vm", "other_member_vm")


@pytest.fixture
def start_api(tmp_path: Path) -> Iterator[Callable[[str], Standalone]]:
    with ExitStack() as stack:

        def start(name: str) -> Standalone:
            (tmp_path / name).mkdir()
            site = stack.enter_context(standalone(tmp_path / name))
            site.cluster.set_timing(task=0, fork=0, agent_ping=0)
            return site

        yield start


@pytest.fixture(scope="module")
def ready_lab(windows_lab: Lab) -> Lab:
    windows_lab.cluster.add_template("windows-2025-ready")
    return windows_lab


@pytest.fixture(scope="module")
def stock(ready_lab: Lab, request: pytest.FixtureRequest) -> dict[str, Iterator[int]]:
    tests = [test for test in request.session.items if test.path == request.path]
    numbers = {kind: [make_vm(ready_lab) for test in tests if kind in test.fixturenames] for kind in _KINDS}
    members = numbers["member_vm"] + numbers["other_member_vm"]
    await_winrm(ready_lab, *numbers["workgroup_vm"], *members)
    if members:
        join_by_hand(ready_lab, *members)
    return {kind: iter(each) for kind, each in numbers.items()}


@pytest.fixture
def workgroup_vm(stock: dict[str, Iterator[int]]) -> int:
    return next(stock["workgroup_vm"])


@pytest.fixture
def member_vm(stock: dict[str, Iterator[int]]) -> int:
    """It has joined under its VM's name, and neither the VM nor the account says so."""
    return next(stock["member_vm"])


@pytest.fixture
def other_member_vm(stock: dict[str, Iterator[int]]) -> int:
    return next(stock["other_member_vm"])
