"""Who answers SSH at a guest's address. What answers while the VM is off is not that guest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.errors import Failure
from ..._pve.guest.addresses import static_addresses
from ..._pve.guest.model import Vm
from ..._ssh.gateway import Gateway, Remote
from ..._ssh.shared.route import endpoint
from ..steps import Power, VmStep

# No server has this key, so a probe ends at the handshake and never logs in.
_NO_KEY = "SHA256:" + "A" * 43
_SHOWN_KEY = re.compile(rf"(SHA256:[A-Za-z0-9+/]{{43}}).*{_NO_KEY}")
# Nothing answers at a free address, and a new VM should not wait long to learn that.
_BRIEFLY = ("-o", "ConnectTimeout=3")


@dataclass(frozen=True)
class Stranger:
    address: str
    key: str


def probe(gateway: Gateway, address: str, *ssh_args: str) -> Remote:
    return gateway.host(endpoint(address, host_keys=(_NO_KEY,), ssh_args=ssh_args))


def key_at(gateway: Gateway, address: str) -> str | None:
    """The fingerprint that SSH shows there right now."""
    try:
        remote = probe(gateway, address, *_BRIEFLY)
        remote.reset()  # The broker remembers the last answer.
        remote.connect()
    except Failure as failure:
        match = _SHOWN_KEY.search(failure.cause)
        return match[1] if match else None
    return None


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
