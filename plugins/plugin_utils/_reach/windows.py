"""The way into a guest over WinRM: its address, its administrator, and its listener's certificate."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ...module_utils._core.errors import Failure
from ...module_utils._pve.guest.watch import is_forbidden
from ...module_utils._scout.asking import Asking
from ...module_utils._scout.search import search
from ...module_utils._scout.target import is_final
from .._agent import windows
from .._agent.channel import Channel, no_agent
from .._agent.session import AgentSession
from .._controller.run import display
from .._windows.bootstrap.guest import WindowsGuest
from .._windows.bootstrap.listener import served_certificate
from .._windows.bootstrap.note import NOTE_FILE, WayIn, parse_note
from .cluster import open_cluster
from .host import GuestHost
from .memory import Answer

# The guest words the name. With a domain in it, the administrator's password would be tried on that domain.
_LOCAL_NAME = re.compile(r"[^\\/@\x00-\x1f]+")


@dataclass(frozen=True)
class WinRmQuestion:
    host: GuestHost
    has_address: bool
    needs_pin: bool
    has_password: bool  # of the inventory's own, with which a host can be reached as if it were no guest
    patience: float
    doubts_note: bool

    def ask(self) -> Answer:
        """`lacks_listener` says that there is no certificate to be had, and that waiting would not help."""
        try:
            cluster = open_cluster(self.host, self.host.settings)
            asking = Asking(cluster.api, search(cluster, self.host.target, self.patience), self.patience)
        except Failure as failure:
            return self._without_pin(failure, lasts=False, has_address=self.has_address)
        vm = asking.vm
        if not vm.has_agent:
            asking.require_running()
        found = {"vmid": vm.vmid, "address": None if self.has_address else asking.address(self.host.wish)}
        try:
            way = self._way_in(asking)
        except Failure as failure:
            return found | self._without_pin(failure, lasts=not vm.has_agent or is_forbidden(failure))
        found["user"] = way.administrator
        if self.needs_pin and not way.certificate:
            return found | self._without_pin(_no_listener(asking), lasts=True)
        return {**found, "certificate": way.certificate, "is_pinned": bool(way.certificate)}

    def _way_in(self, asking: Asking) -> WayIn:
        vm = asking.vm
        if not vm.has_agent:
            raise no_agent(vm)
        note = asking.until_answered(lambda: asking.read(NOTE_FILE))
        way = None if self.doubts_note else parse_note(note or "", vm.uuid or str(vm.vmid))
        way = way or self._by_script(asking)
        return way if _LOCAL_NAME.fullmatch(way.administrator) else replace(way, administrator="Administrator")

    def _by_script(self, asking: Asking) -> WayIn:
        channel = Channel(asking.api, lambda: asking.vm, self.patience)
        guest = WindowsGuest(AgentSession(channel, windows), str(asking.vm), int(self.patience), asking.api.progress)
        actual = guest.read()
        if actual.winrm is None and self.needs_pin:
            raise _no_listener(asking)
        certificate = served_certificate(actual)
        return WayIn(actual.administrator, certificate.fingerprint if certificate else None)

    def _without_pin(self, failure: Failure, *, lasts: bool, has_address: bool = True) -> Answer:
        if is_final(failure.code) or not has_address:
            raise failure
        if not self.needs_pin and lasts:
            return {"user": "Administrator"}
        if not self.has_password:
            raise Failure(
                failure.code,
                f"The way into {self.host.name} cannot be read, so no password was sent. {failure.cause}",
                fix=f"{failure.fix} Or set proxmox_winrm_certificate, ansible_user and ansible_password.",
            )
        display.warning(f"{self.host.name} is reached without a certificate from its guest agent. {failure.cause}")
        return {"lacks_listener": lasts}


def _no_listener(asking: Asking) -> Failure:
    return Failure(
        "winrm_listener_missing",
        f"{asking.vm} has no WinRM listener for HTTPS on port 5986, or its WinRM service is stopped.",
        fix="Run drawbridge.proxmox.up with windows_bootstrap_admin_password, which sets one up.",
    )
