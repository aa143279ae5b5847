"""A member's VM: its account record, and what the cluster knows of other VMs that claim an account."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._core.waiting import attempts
from ....module_utils._pve.api import Api, path
from ....module_utils._pve.cluster import Cluster, Listed
from ....module_utils._pve.guest.account import AccountRecord, record_of
from ....module_utils._pve.guest.lookup import Lookup, vm_path
from ....module_utils._pve.guest.mark import account_of, described, notes_of, owner_of
from ....module_utils._pve.guest.model import Vm
from ....module_utils._pve.refusals import Refused
from .entry import Holder
from .proof import Witness

TIMEOUT = 600


class Ledger(Witness):
    keeps_records = True

    def __init__(self, cluster: Cluster, vm: Vm) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._lookup = Lookup(cluster, TIMEOUT)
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
        for _attempt in attempts(TIMEOUT, first_pause=0.5, longest_pause=5, tell=self._api.waiting_for(str(self._vm))):
            vm = self._reread()
            try:
                if record_of(vm) != record:
                    description = described(notes_of(vm), owner_of(vm), vm.vmid, vm.uuid, record)
                    self._api.request("PUT", vm_path(vm, "config"), description=description, digest=vm.config["digest"])
            except Failure as failure:
                passing = isinstance(failure, Refused) and (failure.busy or failure.stale_digest or failure.no_such_vm)
                if not passing and failure.code != "api_answer_lost":
                    raise
                last = failure
            else:
                self.record = record
                return
        raise last

    def _reread(self) -> Vm:
        vm = self._lookup.read(Listed(int(self._vm.vmid or 0), self._vm.node, self._vm.name, None))
        if vm is None or not vm.same_as(self._vm):
            raise Failure(
                "vm_vanished",
                f"{self._vm} was removed before its computer account could be recorded on it.",
                fix="Check for another run that removes it. Then run again.",
            )
        return vm

    @cached_property
    def _cluster_id(self) -> str | None:
        """A cluster's name needs Sys.Audit, and a single node has none. Any user may read its authority."""
        certificates = self._api.get(path("nodes", self._vm.node, "certificates", "info"))
        fingerprints = {each.get("filename"): each.get("fingerprint") for each in certificates}
        return str(fingerprints.get("pve-root-ca.pem") or "").replace(":", "").lower()[:16] or None

    @cached_property
    def _others(self) -> dict[int, Any]:
        """What each other VM claims, by id. It costs a request per VM, once per task."""
        vms = [guest for guest in self._cluster.guests() if not guest.container and guest.vmid != self._vm.vmid]
        return self._cluster.read_each(_claim, vms, certain=False, live=False)


def _claim(api: Api, base: str) -> dict[str, str | None]:
    """Without waiting for a clone or a move to end."""
    config = {key: str(value) for key, value in api.get(f"{base}/config").items()}
    vm = Vm(int(base.rpartition("/")[2]), "", config)
    record = record_of(vm)
    return {"name": vm.name, "uuid": vm.uuid, "sid": record.sid if record and not record.left else None}
