"""How to reach the guest that a task leaves running, and which host key to trust there."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._core.errors import Failure
from ..._core.options import Params
from ..._pve.guest.addresses import static_addresses
from ..._pve.guest.boot_record import STRANGER, boot_record
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.knocking import key_at
from ..._pve.guest.model import Vm
from ..._pve.guest.records import CLOUD, ON_THE_NEW_DISK, ROLL
from ..._pve.guest.watch import GuestWatch
from ..._pve.session import Session
from ..._runner import Unfinished
from ..arrival.landing import Landing
from ..arrival.outlook import Outlook, delivery_of
from ..arrival.plan import NETWORK
from ..configure import plan_configure
from ..edits import Edit, Note, SetRecords
from ..remote import RemoteVm
from ..steps import Power, VmStep
from .guest import Guest
from .provisioning import Boot, Noter
from .strangers import Stranger, address_taken, stranger_before_start


class Readiness:
    """Made before the first step, since it has to know what answers at the guest's address while the VM is off."""

    def __init__(
        self, session: Session, params: Params, before: Vm | None, planned: Vm | None, steps: Sequence[VmStep]
    ) -> None:
        self._session = session
        self._params = params
        self._before = before
        self.record: CloudRecord | None = None  # the cloud-init record, if the guest has given cause to change it
        self._started = Power("start") in steps
        self._woken = any(isinstance(step, Power) and step.powers_on for step in steps)
        checks = params["wait_for_cloud_init"] if params["check_address"] is None else params["check_address"]
        self._checks_address = bool(checks)
        self._stranger = stranger_before_start(session.gateway, before, planned, steps) if checks and planned else None

    def reach(self, after: Vm, outlook: Outlook, remote: RemoteVm | None) -> dict[str, Any]:
        """The return values that lead to the guest. `remote` is None in check mode."""
        before, started = self._before, self._started
        if after.status != "running" or (self._woken and remote is None):
            addresses = static_addresses(after) if after.running else []
            return {"addresses": addresses, "host_keys": [], "host_key_trust": "none"}
        is_on_a_new_disk = ROLL.of(after).get("stage") == ON_THE_NEW_DISK
        must = before is None or is_on_a_new_disk or (started and outlook.reprovisions)
        anew = delivery_of(after) == "proxmox" or any(map(NETWORK.fullmatch, outlook.at_next_start))
        start = Boot(started, must or (started and anew), must)
        # In check mode the guest is still as it was, but its record is as the plan leaves it.
        real = after if remote or before is None else before
        vm = real.as_running().with_config({"description": after.config.get("description")})
        notes = _Notes(self._session, vm, remote.apply if remote else None)
        guest = Guest(self._session, vm, self._params["timeout"], start, notes.write, self._params["cloud_init"])
        watch = GuestWatch(self._session.cluster.api, vm, self._params["timeout"])
        landing = Landing(watch, outlook, started=started)
        found = self._ask(guest, vm, landing)
        # A rebuild can still go back to the old disk, so it keeps the record itself.
        if self._params["wait_for_cloud_init"] and not (vm.windows or is_on_a_new_disk):
            for record, summary in landing.follow_up(remote.confirmed if remote else None):
                notes.keep(SetRecords({CLOUD: record.as_fields()}), summary)
                self.record = record
        if self._stranger and found["host_key_trust"] == "agent":
            self._session.warn(f"{address_taken(vm, self._stranger).cause} Only the VM's own key is trusted.")
        if found["host_key_trust"] == "first_use" and self._checks_address and not self._is_its_own(vm, notes.write):
            found["host_key_trust"] = "none"
        return {**found, **({"changed": True, "steps": notes.summaries} if notes.summaries else {})}

    def _ask(self, guest: Guest, vm: Vm, landing: Landing) -> dict[str, Any]:
        wanted = self._params["wait_for_address"]
        if wanted == "linux":
            wanted = None if vm.windows else "auto"
        waits = self._params["wait_for_cloud_init"] and not vm.windows
        if waits:
            guest.await_cloud_init(accept=self._params["accept_cloud_init_failure"])
            if landing.await_edit():
                guest.await_cloud_init(accept=self._params["accept_cloud_init_failure"])
        # A silent agent holds one of Proxmox's three workers for 3 s, and a guest that just started is silent.
        addresses = guest.await_addresses(wanted) if wanted else guest.addresses(ask_agent=not self._started)
        keys = guest.await_host_keys(addresses) if waits else [] if vm.windows else None
        trust = "first_use" if keys is None else "agent" if keys else "none"
        return {"addresses": addresses, "host_keys": keys or [], "host_key_trust": trust}

    def _is_its_own(self, vm: Vm, note: Noter) -> bool:
        """Whether the key at the guest's static address can be the guest's."""
        address = next(iter(static_addresses(vm)), None)
        if self._before and not self._started and not vm.has_agent and address not in static_addresses(self._before):
            return address is None  # The guest takes a new address only when it starts.
        foreign = self._stranger.key if self._stranger else boot_record(vm).get(STRANGER)
        if foreign is None or address is None:
            return True
        shown = key_at(self._session.gateway, address)
        wrote = note({STRANGER: foreign if shown in (None, foreign) else None})
        if shown == foreign:
            failure = address_taken(vm, Stranger(address, foreign))
            raise Unfinished.of(failure) if wrote else failure
        return shown is not None


class _Notes:
    """Writes to the VM's record. No plan can hold these steps, since they follow from what the guest does."""

    def __init__(self, session: Session, vm: Vm, apply: Callable[[VmStep], None] | None) -> None:
        self._warn = session.warn
        self._vm = vm
        self._apply = apply
        self.summaries: list[str] = []

    def write(self, fields: Mapping[str, str | None]) -> bool:
        return self.keep(Note(fields))

    def keep(self, edit: Edit, summary: str | None = None) -> bool:
        try:
            steps, after = plan_configure([edit], self._vm)
            if self._apply and steps:
                self._apply(*steps)
        except Failure as failure:
            self._warn(f"Later runs may not know what this one found in {self._vm}. {failure}")
            return False
        self._vm = after
        self.summaries += [summary or step.summary for step in steps]
        return bool(steps and self._apply)
