"""Waiting for the guest inside a running VM: for its address, for cloud-init and for its host key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..._core.errors import Failure
from ..._pve.guest import agent
from ..._pve.guest.addresses import expected_address, matches, reported_addresses, static_addresses
from ..._pve.guest.boot_record import CLOUD_INIT, PROVISIONING, READER, boot_record
from ..._pve.guest.knocking import probe
from ..._pve.guest.model import Vm
from ..._pve.guest.watch import GuestWatch, is_forbidden
from ..._pve.refusals import Refused
from ..._pve.session import Session
from .provisioning import Boot, Noter, Provisioning
from .reader import WITHOUT_SSH, declared_reader

# The controller need not have a way to the guests at all, so this wait is short and only warns.
_SSH_SECONDS = 120
# Where cloud-init does not make the host keys, sshd's own service does, which can start after the agent.
_KEYGEN_SECONDS = 20
# How long a guest without cloud-init has to go from DHCP to its static address. Not every one sets it.
_STATIC_SECONDS = 20
HOST_KEY_FILES = tuple(f"/etc/ssh/ssh_host_{kind}_key.pub" for kind in ("ed25519", "ecdsa", "rsa"))


class Guest:
    def __init__(
        self, session: Session, vm: Vm, timeout: float, start: Boot, note: Noter, cloud_init: Mapping[str, Any] | None
    ) -> None:
        self._session = session
        self._api = session.cluster.api
        self._watch = GuestWatch(self._api, vm, timeout)
        self._vm = vm
        self._start = start
        self._note = note
        self._may_read = vm.has_agent
        self._reader = declared_reader(cloud_init, boot_record(vm).get(READER))

    def addresses(self, *, ask_agent: bool) -> list[str]:
        """What is known right now."""
        try:
            interfaces = agent.interfaces(self._api, self._vm) if ask_agent and self._vm.has_agent else None
        except Refused as refused:
            if refused.code != "permission_denied":
                raise
            interfaces = None
        return static_addresses(self._vm) if interfaces is None else reported_addresses(self._vm, interfaces)

    def await_addresses(self, wanted: str) -> list[str]:
        """All the addresses, with the one that was waited for first."""
        if not self._vm.has_agent or not self._vm.nics:
            return self._without_agent(wanted)
        if wanted == "auto" and self._reader and self._start.booted and static_addresses(self._vm):
            return self._await_static_or_other()
        return self._await(expected_address(self._vm, self._start.provisions) if wanted == "auto" else wanted)

    def _await_static_or_other(self) -> list[str]:
        addresses, static = self._await(expected_address(self._vm, False)), static_addresses(self._vm)[0]
        for attempt in self._watch.attempts(f"the address {static} of {self._vm}", _STATIC_SECONDS):
            interfaces = agent.interfaces(self._api, self._vm) if attempt else None
            addresses = (reported_addresses(self._vm, interfaces) if interfaces else None) or addresses
            if static in addresses:
                return sorted(addresses, key=lambda address: address != static)
        self._session.warn(
            f"{self._vm} has {addresses[0]}, not {static}. Its image has no cloud-init and has not taken the NIC's ip, "
            f"so set the address in its {self._reader} config."
        )
        return addresses

    def _await(self, wanted: str) -> list[str]:
        self._session.log(f"wait for an address of {self._vm}: {wanted}")
        seen: list[str] | None = None
        for attempt in self._watch.attempts(f"an address of {self._vm} that matches {wanted}"):
            interfaces = (attempt == 0 and self._vm.interfaces) or agent.interfaces(self._api, self._vm)
            if interfaces is None:
                continue
            seen = [entry["ip-address"] for each in interfaces for entry in each.get("ip-addresses", [])]
            addresses = reported_addresses(self._vm, interfaces)
            if any(matches(address, wanted) for address in addresses):
                return sorted(addresses, key=lambda address: not matches(address, wanted))
        if seen is None:
            raise self._watch.silent()
        raise Failure(
            "guest_address_timeout",
            f"{self._vm} had no address that matches {wanted} within {self._watch.timeout} s. "
            f"It has: {', '.join(seen) or 'none'}.",
            fix="Check the NIC's bridge, vlan and ip, and the DHCP server.",
        )

    def await_cloud_init(self, *, accept: bool) -> None:
        """Before the address: a guest whose cloud-init has failed may never get one, and a reboot can change it."""
        if self._may_read and self._vm.has_cloud_init and not self._reader:
            provisioning = Provisioning(self._watch, self._start, self._note, self._session.warn, accept=accept)
            with self._unless_forbidden():
                self._reader = provisioning.await_success()
            if not self._may_read:
                provisioning.refuse_recorded_failure()
        # Only beside a start, so that a task which finds all in place changes nothing.
        if self._start.booted and self._reader != boot_record(self._vm).get(READER):
            self._note({READER: self._reader, **({CLOUD_INIT: None, PROVISIONING: None} if self._reader else {})})

    def await_host_keys(self, addresses: list[str]) -> list[str] | None:
        """They are final only after cloud-init, which replaces the template's. None if no agent may give them."""
        if self._reader in WITHOUT_SSH:
            return [] if self._may_read else None
        if self._may_read:
            with self._unless_forbidden():
                return self._host_keys()
        self._await_ssh(addresses)
        return None

    @contextmanager
    def _unless_forbidden(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if not is_forbidden(failure):
                raise
            self._may_read = False
            self._session.warn(f"Neither cloud-init nor the host keys of {self._vm} could be checked. {failure}")

    def _host_keys(self) -> list[str]:
        is_early = self._watch.booting if self._reader else self._start.booted and not self._vm.has_cloud_init
        patience = _KEYGEN_SECONDS if is_early else 0
        for _attempt in self._watch.attempts(f"the host keys of {self._vm}", patience):
            for file in HOST_KEY_FILES:
                if key := self._watch.read(file):
                    # They are being made just now, and later runs take the first kind that there is.
                    key = (self._watch.read(HOST_KEY_FILES[0]) if patience and file != HOST_KEY_FILES[0] else "") or key
                    return [" ".join(key.split()[:2])]
        self._session.warn(f"{self._vm} has no host key in /etc/ssh, so only one that you pin or know is trusted.")
        return []

    def _await_ssh(self, addresses: list[str]) -> None:
        """The one sign that needs no agent: cloud-init lets sshd start once the accounts and keys exist."""
        if not addresses or not self._watch.booting:
            return None
        guest = probe(self._session.gateway, addresses[0])
        for _attempt in self._watch.attempts(f"SSH at {addresses[0]}", _SSH_SECONDS):
            try:
                return guest.connect()
            except Failure as failure:
                if failure.code != "ssh_unreachable":
                    return None
        return self._session.warn(f"SSH does not answer at {addresses[0]}, the address of {self._vm}, yet.")

    def _without_agent(self, wanted: str) -> list[str]:
        declared = static_addresses(self._vm)
        if wanted == "auto" or any(matches(address, wanted) for address in declared):
            return sorted(declared, key=lambda address: wanted != "auto" and not matches(address, wanted))
        raise Failure(
            "guest_agent_silent",
            f"{self._vm} has no guest agent to ask, and no static address that matches {wanted}.",
            fix="Set agent: true and install qemu-guest-agent, or give a NIC a static ip.",
        )
