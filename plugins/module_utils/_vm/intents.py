"""What the run is about to do with the addresses of its VMs. Preflight knows, and tells the task of each host.

So one run can hand an address from one VM to another, in whichever order its forks get to the two.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .._pve.guest.holdings import Holding
from .._pve.sharing import Sharing


@dataclass(frozen=True)
class Intent:
    vmid: int | None  # None for a VM that is new
    state: str
    addresses: Mapping[str, str] = field(default_factory=dict)  # by Holding.setting; empty text for no static one

    def gives_up(self, holding: Holding, *, taker_boots: bool) -> bool:
        """A running guest keeps its old address until it restarts, and takes no new one either."""
        moves = self.addresses.get(holding.setting, holding.address) != holding.address
        return self.state in ("stopped", "template", "absent") or (
            moves and (self.state == "restarted" or not taker_boots)
        )


def announce(sharing: Sharing, intents: Mapping[str, Intent]) -> None:
    """`intents` is by the VM's name in lower case."""
    if sharing.directory:
        draft = _file(sharing).with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({name: asdict(intent) for name, intent in intents.items()}))
        draft.replace(_file(sharing))


def announced(sharing: Sharing) -> dict[str, Intent]:
    with suppress(FileNotFoundError):
        if sharing.directory:
            return {name: Intent(**fields) for name, fields in json.loads(_file(sharing).read_bytes()).items()}
    return {}


def _file(sharing: Sharing) -> Path:
    return Path(str(sharing.directory), f"drawbridge-intents-{hashlib.sha256(sharing.cluster.encode()).hexdigest()}")
