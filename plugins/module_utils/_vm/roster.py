"""The VM names that the run's inventory accounts for. The controller knows, and tells the task of each host.

A name that is missing here only makes a guard stricter.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from .._core.options import Params
from .._pve.sharing import Sharing

_FILE = "drawbridge-roster"


def is_for_a_host(params: Params) -> bool:
    """As opposed to a task of the vm module, which knows of no inventory."""
    return params.get("state_is_default") is not None


def enrol(sharing: Sharing, names: Iterable[str]) -> None:
    if sharing.directory:
        # One write, since other forks append too.
        with (sharing.directory / _FILE).open("ab", buffering=0) as file:
            file.write("".join(f"{name.lower()}\n" for name in names).encode(errors="replace"))


def enrolled(sharing: Sharing) -> set[str]:
    """In lower case."""
    with suppress(FileNotFoundError):
        if sharing.directory:
            return set((sharing.directory / _FILE).read_text(encoding="utf-8").splitlines())
    return set()
