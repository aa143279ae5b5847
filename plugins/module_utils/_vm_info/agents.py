"""Asks many guest agents from several threads, without taking all of a node's API workers."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator

from .._core.options import Params
from .._pve.api import Api
from .._pve.guest import agent
from .._pve.guest.addresses import reported_addresses, static_addresses
from .._pve.guest.model import Vm
from .._pve.refusals import Refused
from .model import Reach, some

_KEY_TYPES = ("ed25519", "ecdsa", "rsa")


class Agents:
    """A seat is held for a whole round trip, since nothing tells beforehand that an agent will answer.

    Requests cannot be pipelined on a seat's connection: pveproxy starts on the next while it has forwarded the last.
    """

    def __init__(self, api: Api, nodes: Iterable[str], params: Params) -> None:
        self._api = api
        self._ask = params["ask_agents"]
        self._read_host_keys = params["read_host_keys"]
        self._turns = {node: threading.Semaphore(agent.PER_NODE) for node in nodes}
        self._silent: list[str] = []
        self._denied: list[Refused] = []

    def reach(self, vm: Vm) -> Reach:
        reported: list[str] | None = None
        keys: tuple[str, ...] = ()
        if self._ask and vm.running and vm.has_agent:
            with self._turns[vm.node]:
                reported = self._addresses(vm)
                if reported is not None and self._read_host_keys and not vm.windows:
                    keys = self._host_keys(vm)
        if reported:
            return Reach(tuple(reported), "agent", keys)
        declared = static_addresses(vm)
        return Reach(tuple(declared), "config" if declared else None, keys)

    def notices(self) -> Iterator[str]:
        if self._silent:
            yield (
                f"No guest agent answered in {some(sorted(self._silent))}, so only static addresses are known there. "
                "Start qemu-guest-agent in the guest, or turn the VM's agent option off."
            )
        if self._denied:
            yield f"Not every guest agent could be asked. {min(map(str, self._denied))}"

    def _addresses(self, vm: Vm) -> list[str] | None:
        try:
            if (interfaces := agent.interfaces(self._api, vm)) is not None:
                return reported_addresses(vm, interfaces)
        except Refused as refused:
            if refused.code == "permission_denied":
                self._denied.append(refused)
                return None
        except (AttributeError, KeyError, TypeError, ValueError):
            # The guest words this answer, and one guest must not break the listing of all.
            pass
        self._silent.append(str(vm))
        return None

    def _host_keys(self, vm: Vm) -> tuple[str, ...]:
        files = (agent.read_file(self._api, vm, f"/etc/ssh/ssh_host_{kind}_key.pub") for kind in _KEY_TYPES)
        try:
            first = next(filter(None, files), None)
        except Refused as refused:
            self._denied.append(refused)
            return ()
        return (" ".join(first.split()[:2]),) if first else ()
