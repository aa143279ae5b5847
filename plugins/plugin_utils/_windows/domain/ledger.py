"""A member's VM: its account record, and what the cluster knows of other VMs that claim an account."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._pve.api import Api
from ....module_utils._pve.cluster import Cluster
from ....module_utils._pve.guest.account import AccountRecord, record_of
from ....module_utils._pve.guest.lookup import Lookup, config_at, vm_path
from ....module_utils._pve.guest.mark import account_of, owner_of, with_account
from ....module_utils._pve.guest.model import Vm
from ....module_utils._pve.guest.tracker import Gone, Tracker, vanished
from ....module_utils._pve.refusals import Refused
from .entry import Holder
from .proof import Witness

TIMEOUT = 600
_TRIES = 5


class Ledger(Witness):
    keeps_records = True

    def __init__(self, cluster: Cluster, vm: Vm) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._vm = vm
        self.record = account_of(vm)

    def holder(self) -> Holder:
        vm = self._vm
        return Holder(None, owner_of(vm), self._cluster_id, str(vm.vmid), vm.uuid, vm.name)

    def is_gone(self, holder: Holder) -> bool:
        """Its id is free or another guest's, and it has not been restored under a new one."""
        if not holder.cluster or holder.cluster != self._cluster_id or not str(holder.vmid).isdecimal():
            return False
        vmid = int(str(holder.vmid))
        listed = next((guest for guest in self._cluster.guests() if guest.vmid == vmid), None)
        if listed is None and not self._cluster.is_free(vmid):
            return False
        if listed and not listed.container:
            occupant = self._cluster.read_each(_claim, [listed], certain=False, live=True).get(vmid)
            if occupant is None or not holder.uuid or occupant["uuid"] == holder.uuid:
                return False
        return not holder.uuid or all(other["uuid"] != holder.uuid for other in self._others.values())

    def claimant(self, sid: str) -> str | None:
        claims = (f"{other['name']} (VM {vmid})" for vmid, other in self._others.items() if other["sid"] == sid)
        return next(claims, None)

    def write(self, record: AccountRecord) -> None:
        """Each try reads the VM anew and sends its digest, so that neither another VM nor an edit is overwritten."""
        tracker = Tracker(self._api, Lookup(self._cluster, TIMEOUT), self._vm, TIMEOUT)
        for tries_left in reversed(range(_TRIES)):
            try:
                tracker.when_free(partial(_describe, tracker, record))
                break
            except Gone:
                raise vanished(str(self._vm)) from None
            except Failure as failure:
                overtaken = isinstance(failure, Refused) and (failure.stale_digest or failure.no_such_vm)
                if not tries_left or not (overtaken or failure.code == "api_answer_lost"):
                    raise
        self.record = record

    @cached_property
    def _cluster_id(self) -> str | None:
        return self._cluster.authority(self._vm.node)[:16] or None

    @cached_property
    def _others(self) -> dict[int, Any]:
        """What each other VM claims, by id. It costs a request per VM, once per task."""
        vms = [guest for guest in self._cluster.guests() if not guest.container and guest.vmid != self._vm.vmid]
        return self._cluster.read_each(_claim, vms, certain=False, live=False)


def _describe(tracker: Tracker, record: AccountRecord) -> None:
    vm = tracker.read()
    if record_of(vm) != record:
        description = with_account(vm, record)
        tracker.write("PUT", vm_path(vm, "config"), description=description, digest=vm.config["digest"])


def _claim(api: Api, base: str) -> dict[str, str | None]:
    vm = config_at(api, base)
    record = record_of(vm)
    return {"name": vm.name, "uuid": vm.uuid, "sid": record.sid if record and not record.left else None}
