"""Questions to the agent of a guest that may be starting. They only read."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TypeVar

from .._core.errors import Failure
from .._core.waiting import attempts
from .._pve.api import Api
from .._pve.guest import agent
from .._pve.guest.addresses import matches, reported_addresses, static_addresses
from .._pve.guest.lookup import vm_path
from .._pve.guest.model import Vm
from .._pve.guest.watch import BOOT_SECONDS, is_forbidden
from .._pve.refusals import Refused
from .target import AddressWish

_T = TypeVar("_T")
# For a guest that has been up for long, whose agent is most likely not about to start.
_BRIEF_SECONDS = 5


class Premature(Failure):
    """A failure only once the time is up."""


class Asking:
    def __init__(self, api: Api, vm: Vm, patience: float) -> None:
        self.api = api
        self.vm = vm.as_running()
        self.patience = patience
        self._answers = False
        self._given_up: Failure | None = None

    def require_running(self) -> Vm:
        now = self.vm.with_status(self.api.get(vm_path(self.vm, "status", "current")))
        if now.status != "running":
            raise Failure(
                "vm_not_running",
                f"{self.vm} is not running, but {now.status}.",
                fix="Start it, as drawbridge.proxmox.up does, then run again.",
            )
        return now

    def until_answered(self, ask: Callable[[], _T]) -> _T:
        if self._given_up:
            raise self._given_up
        started, tell = time.monotonic(), self.api.waiting_for(f"the guest agent of {self.vm}")
        for _attempt in attempts(self.patience, first_pause=0.3, longest_pause=3, tell=tell):
            try:
                return ask()
            except Premature as premature:
                last = premature
            except Refused as refused:
                if not (refused.agent_silent or refused.agent_frozen):
                    self.require_running()
                    raise
                last = self._silent()
            self._answers = False
            if self.require_running().uptime >= BOOT_SECONDS and time.monotonic() - started >= _BRIEF_SECONDS:
                break
        self._given_up = last
        raise last

    def read(self, file: str) -> str | None:
        """For `until_answered`. None only if the guest says that it has no such file."""
        with nullcontext() if self._answers else agent.turn(self.api, self.vm):
            content = agent.file_content(self.api, self.vm, file)
        self._answers = True
        return content

    def address(self, wish: AddressWish) -> str | None:
        """None leaves it to the host's name. What is declared may be waiting for a restart, so the agent leads."""
        found = static = static_addresses(self.vm) or wish.declared
        if self.vm.has_agent:
            try:
                found = self.until_answered(self._reported)
            except Failure as failure:
                if not static or not (isinstance(failure, Premature) or is_forbidden(failure)):
                    raise
        wanted = wish.awaited
        return min(found, key=lambda each: (not _matches(each, wanted), ":" in each, each not in static), default=None)

    def _reported(self) -> list[str]:
        if (interfaces := agent.interfaces(self.api, self.vm)) is None:
            raise self._silent()
        self._answers = True
        # The guest words this answer.
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            if addresses := reported_addresses(self.vm, interfaces):
                return addresses
        raise Premature(
            "guest_address_timeout",
            f"The guest agent of {self.vm} reports no address on the VM's NICs.",
            fix="Check the NIC's bridge, vlan and ip, and the DHCP server. Or set ansible_host.",
        )

    def _silent(self) -> Premature:
        return Premature(
            "guest_agent_silent",
            f"The guest agent of {self.vm} does not answer.",
            fix="Start qemu-guest-agent in the guest, or turn the VM's agent option off. On a slow boot, raise "
            "proxmox_agent_timeout.",
        )


def _matches(address: str, wanted: str) -> bool:
    with suppress(ValueError):
        return matches(address, wanted)
    return False
