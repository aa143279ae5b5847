"""The request for each step, worked out from the VM as it is when the request is sent."""

from __future__ import annotations

from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._core.properties import format_size
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.ha_waits import await_ha, await_outcome
from .._pve.guest.lookup import vm_path
from .._pve.guest.model import Vm
from .._pve.guest.tracker import Tracker
from .._pve.guest.values import DRIVE
from .._pve.refusals import Refused
from .._runner import Overtaken
from .cloud_init import SetPassword
from .edits import outstanding
from .freeing import turn_to_free
from .seed.model import own_files
from .seed.steps import UseIso
from .steps import Configure, Destroy, DestroyDisk, GrowDisk, JoinPool, MakeTemplate, Migrate, MoveDisk, Power, VmStep
from .survey import with_password
from .volume_guards import check_detached_volumes


class Writer:
    def __init__(self, cluster: Cluster, tracker: Tracker, params: Params) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._tracker = tracker
        self._params = params

    def send(self, step: VmStep) -> None:
        """Where Proxmox takes a digest, that ties the write to the VM that was read. Elsewhere it is `confirmed`."""
        tracker = self._tracker
        match step:
            case Configure():
                self._configure(step)
            case GrowDisk():
                self._with_digest("PUT", tracker.current(), "resize", disk=step.slot, size=format_size(step.size))
            case MoveDisk():
                target = {"storage": step.storage, "format": step.convert and step.convert[1]}
                self._with_digest("POST", self._holding(step), "move_disk", disk=step.slot, **target, delete=True)
            case DestroyDisk():
                self._with_digest("POST", self._holding(step), "config", delete=step.slot, force=True)
            case JoinPool():
                tracker.write("PUT", "pools", poolid=step.pool, vms=tracker.confirmed().vmid, **{"allow-move": True})
            case Migrate() | Power():
                await_ha(self._api, tracker, self._params["timeout"])
                task = self._migrate(step) if isinstance(step, Migrate) else self._power(step)
                how = {"by_ha": ":ha" in str(task), "moves": isinstance(step, Migrate)}
                await_outcome(self._api, tracker, self._params["timeout"], step.summary, step.holds, **how)
            case MakeTemplate():
                tracker.write("POST", vm_path(tracker.confirmed(), "template"))
            case Destroy():
                # For one try only, or a locked VM would hold up all the others.
                with turn_to_free(self._cluster, step.vm):
                    self._destroy(step)

    def _with_digest(self, method: str, vm: Vm, action: str, /, **params: Any) -> None:
        self._tracker.write(method, vm_path(vm, action), **params, digest=vm.config["digest"])

    def _configure(self, step: Configure) -> None:
        vm = self._tracker.current()
        values = outstanding(step.edits, as_step_sees(self._api, step, vm))
        if not values:
            return
        sets = {key: value for key, value in values.items() if value is not None}
        delete = ",".join(key for key in values if key not in sets) or None
        # PUT answers at once, but would be cut off after 30 s of allocating or importing a disk.
        allocates = any(slot not in vm.config for slot in filter(DRIVE.fullmatch, sets))
        self._tracker.expect(vm.with_config(values))
        self._with_digest("POST" if allocates else "PUT", vm, "config", **sets, delete=delete)

    def _holding(self, step: MoveDisk | DestroyDisk) -> Vm:
        """The VM, if the slot still has the volume that the plan was made and checked for."""
        vm = self._tracker.current()
        held = vm.fields(step.slot).get("file") or vm.volumes.get(step.slot)
        if isinstance(step, DestroyDisk) and held is None and step.volume not in vm.volumes.values():
            raise Overtaken
        # A clone's volumes have no names yet when it is planned.
        if held != step.volume and not step.volume.endswith((":new", ":new.qcow2", ":new.vmdk", ":new-cloudinit")):
            raise _changed(vm, f"{step.slot} no longer holds {step.volume}")
        check_detached_volumes(self._cluster, vm, step)
        return vm

    def _migrate(self, step: Migrate) -> str | None:
        vm = self._tracker.confirmed()
        live = {"online": True, "with-local-disks": True} if vm.running else {}
        storages = ",".join(map(":".join, step.storage_map.items())) or None
        return self._tracker.write("POST", vm_path(vm, "migrate"), target=step.node, targetstorage=storages, **live)

    def _power(self, step: Power) -> str | None:
        where = vm_path(self._tracker.confirmed(), "status", step.action)
        if step.action != "shutdown":
            return self._tracker.write("POST", where)
        grace = self._params["shutdown_timeout"]
        return self._tracker.write("POST", where, patience=grace, timeout=grace, forceStop=self._params["force_stop"])

    def _destroy(self, step: Destroy) -> None:
        check_detached_volumes(self._cluster, self._tracker.current(), step)
        vm = self._tracker.confirmed()
        if unplanned := {*vm.own_volumes.values(), *own_files(vm)} - {*step.destroys, *own_files(step.vm)}:
            raise _changed(vm, f"it has gained {', '.join(sorted(unplanned))}")
        try:
            self._tracker.write("DELETE", vm_path(vm), purge=True)
        except Refused as refused:
            # The process that a backup gives a stopped VM makes Proxmox call it running.
            if vm.config.get("lock") == "backup":
                fix = "Let the backup finish, or raise timeout."
                raise Refused(
                    "vm_locked", f"{vm} is being backed up.", fix=fix, text="VM is locked (backup)"
                ) from refused
            raise


def as_step_sees(api: Api, step: VmStep, vm: Vm) -> Vm:
    edits = step.edits if isinstance(step, Configure) else ()
    return with_password(api, vm) if any(isinstance(edit, (SetPassword, UseIso)) for edit in edits) else vm


def _changed(vm: Vm, how: str) -> Failure:
    return Failure(
        "vm_changed",
        f"{vm} was changed after this task had made its plan: {how}. Nothing was destroyed.",
        fix="Look at the new plan with --check --diff, then run again.",
    )
