"""The VM names that the run's inventory accounts for. The controller knows, and tells the task of each host.

A name that is missing here only makes a guard stricter.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from .._core.options import Params
from .._pve.sharing import Sharing

_FILE = "drawbridge-roster"
_CLUSTERS = "drawbridge-roster-clusters"


def is_for_a_host(params: Params) -> bool:
    """As opposed to a task of the vm module, which knows of no inventory."""
    return params.get("state_is_default") is not None


def enrol(sharing: Sharing, names: Mapping[str, Sequence[str]], *, presumed: bool = False) -> None:
    """`names` is by host. Those that are `presumed` count until that host's own are given."""
    if sharing.directory:
        # One write, since other forks append too.
        with (sharing.directory / _FILE).open("ab", buffering=0) as file:
            file.write(f"{json.dumps([presumed, names])}\n".encode())


def note_clusters(sharing: Sharing, by_host: Mapping[str, str]) -> None:
    """For a task that runs alone."""
    if sharing.directory:
        (sharing.directory / _CLUSTERS).write_text(json.dumps(by_host))


def enrolled(sharing: Sharing, cluster: str | None) -> set[str]:
    """In lower case, and without those that are known to be of another cluster."""
    by_host: dict[str, list[str]] = {}
    with suppress(FileNotFoundError):
        # What follows the last line's end is still being written.
        lines = (sharing.directory / _FILE).read_bytes().split(b"\n")[:-1] if sharing.directory else []
        for presumed, names in map(json.loads, lines):
            by_host |= {host: each for host, each in names.items() if not (presumed and host in by_host)}
    clusters = json.loads((sharing.directory / _CLUSTERS).read_text()) if cluster and sharing.directory else {}
    return {name.lower() for host, names in by_host.items() if clusters.get(host, cluster) == cluster for name in names}
