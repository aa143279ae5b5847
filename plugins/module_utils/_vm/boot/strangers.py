"""Who answers SSH at a guest's address. What answers while the VM is off is not that guest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.errors import Failure
from ..._pve.guest.addresses import static_addresses
from ..._pve.guest.knocking import key_at
from ..._pve.guest.model import Vm
from ..._ssh.gateway import Gateway
from ..steps import Power, VmStep


@dataclass(frozen=True)
class Stranger:
    address: str
    key: str


def stranger_before_start(gateway: Gateway, before: Vm | None, after: Vm, steps: Sequence[VmStep]) -> Stranger | None:
    """Refuses to start a guest that only its address would identify. An agent can still vouch for another's key."""
    own = static_addresses(before) if before and before.running else []
    address = next(iter(static_addresses(after)), None)
    if after.windows or address is None or address in own or Power("start") not in steps:
        return None
    key = key_at(gateway, address)
    if key and not after.has_agent:
        raise address_taken(after, Stranger(address, key))
    return Stranger(address, key) if key else None


def address_taken(vm: Vm, stranger: Stranger) -> Failure:
    return Failure(
        "address_in_use",
        f"Another machine has {stranger.address}, the address of {vm}: SSH answered there with the host key "
        f"{stranger.key} before the VM was started with it.",
        fix="Give the VM a free address. If the two are on separate networks, set check_address: false, and "
        "an ansible_host that leads to the VM.",
    )
