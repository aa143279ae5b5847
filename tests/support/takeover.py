"""Lets a stranger's VM take the id of ours, at a chosen request to a standalone simulator."""

import re
from dataclasses import dataclass, field

from lab.pve import ApiError
from lab.pve.access import ROOT

MISHAPS = ("lost request", "lost answer", "lock", "late answer")


@dataclass
class Takeover:
    """The stranger is as like ours as Proxmox lets it be: the same name, notes, node, disks, snapshots and power."""

    cluster: object
    vmid: int
    changes: dict = field(default_factory=dict)
    portrait: object = None

    def at(self, method, path, mishap):
        """At the first such request. With the mishap "none", the id changes hands just before the request arrives."""
        cluster, handle = self.cluster, self.cluster.handle
        if mishap.startswith("lost"):
            cluster.inject(method, path, drop="after")

        def handling(caller, asked_method, asked_path, *rest):
            if caller == ROOT or self.portrait or asked_method != method or not re.search(path, asked_path):
                return handle(caller, asked_method, asked_path, *rest)
            answer, ours = None, self._likeness()
            if mishap in ("lost answer", "late answer"):
                answer = handle(caller, asked_method, asked_path, *rest)
                self._finish_tasks()
                ours = self._likeness() or ours
            self.now(ours)
            if mishap == "lock":
                raise ApiError(f"can't lock file '/var/lock/qemu-server/lock-{self.vmid}.conf' - got timeout")
            return handle(caller, asked_method, asked_path, *rest) if mishap == "none" else answer

        cluster.handle = handling
        return self

    def now(self, likeness=None):
        call = self.cluster.call
        node, config, running, snapshots = likeness or self._likeness() or ("pve1", {"name": "web01"}, False, [])
        if ours := self.cluster.state.vms.get(self.vmid):
            call("POST", f"/nodes/{ours.node}/qemu/{self.vmid}/status/stop")
            call("DELETE", f"/nodes/{ours.node}/qemu/{self.vmid}")
        path = f"/nodes/{node}/qemu/{self.vmid}"
        alike = {"name": config["name"], "description": re.sub(r" uuid=\S+", "", config.get("description", "-"))}
        call("POST", "/nodes/pve1/qemu/9000/clone", newid=self.vmid, target=node, **{**alike, **self.changes})
        if "scsi1" in config:
            call("POST", f"{path}/config", scsi1="local-lvm:1")
        for name in snapshots:
            call("POST", f"{path}/snapshot", snapname=name)
        if running:
            call("POST", f"{path}/status/start")
        self.portrait = self._portrait()

    def left_the_stranger_alone(self):
        assert self.portrait, "The request never came."
        self._finish_tasks()
        return self._portrait() == self.portrait

    def _likeness(self):
        vm = self.cluster.state.vms.get(self.vmid)
        return vm and (vm.node, dict(vm.config), vm.running, list(vm.snapshots))

    def _portrait(self):
        vm = self.cluster.state.vms.get(self.vmid)
        return vm and (vm.node, vm.digest, vm.started, repr(vm.snapshots), self.cluster.state.access.pool_of(self.vmid))

    def _finish_tasks(self):
        state = self.cluster.state
        with state.locked():
            state.changed.wait_for(lambda: all(task.result for task in state.tasks.values()))
