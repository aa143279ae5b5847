"""Gives a claimed VM its disk by running Windows Setup on it.

The VM's build record has the stage, so that any run can go on from where another stopped.
"""

from __future__ import annotations

import tempfile
from typing import Any

from ..._core.errors import Failure
from ..._core.libraries import require
from ..._core.options import Params
from ..._image.module import IMAGE
from ..._pve.cluster import Cluster
from ..._pve.guest.building import is_template_or_becoming_one
from ..._pve.guest.lookup import Lookup
from ..._pve.guest.mark import image_of
from ..._pve.guest.model import Vm
from ..._pve.guest.records import BUILD
from ..._pve.guest.tracker import Tracker
from ..._pve.guest.values import DRIVE
from ..._pve.privileges import PRIVILEGES
from ..._pve.refusals import refusal
from ..._runner import validate
from ..._vm.checks import listed_size
from ..._vm.dotted import without_fields_of
from ..._vm.module import VM
from ..._vm.plan import Situation, plan_vm
from ..claim import BuildClaim
from ..work import Work
from .answer_iso import answer_iso
from .hardware import refuse_unfit
from .installer import CD_SLOTS, Installer, file_in
from .media import iso_storage, node_for
from .step import InstallWindows
from .watch import SetupWatch, Stuck

_SETUP, _GENERALIZED, _FAILED = "setup", "generalized", "failed"
# Setup is to see one disk and three CDs. The rest comes after sysprep.
_AFTER_SYSPREP = ("tpm", "cloud_init", "pci", "usb", "on_boot")
_ADDRESSES = ("ip", "gateway", "ip6", "gateway6")
# With the disk first, Setup's restarts never come back to the CD.
_BOOT_ORDER = ["scsi0", CD_SLOTS["iso"]]
_SHUTDOWN_SECONDS = 600


class FromInstaller:
    def __init__(self, work: Work, claim: BuildClaim, cluster: Cluster, installer: Installer, timeout: float) -> None:
        self._work = work
        self._claim = claim
        self._cluster = cluster
        self._template = work.template
        self._installer = installer
        self._timeout = timeout
        self._has_waited = False  # for a build that had not failed

    def hardware(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options to check before the VM is made, and those to make it with."""
        node = node_for(self._cluster, self._template, self._installer)
        for download in self._template.downloads().values():
            self._work.apply(IMAGE, {**download, "node": node}, only_check=True)
        self._check(node)
        declared = {**self._template.vm_options(), "node": node}
        options = {name: value for name, value in declared.items() if name not in _AFTER_SYSPREP}
        config = {
            key: value for key, value in declared["config"].items() if key == "efidisk0" or not DRIVE.fullmatch(key)
        }
        # Online, Windows updates its Store apps, which stops sysprep. But scripts are likely to need the network.
        cable = {} if self._installer.scripts else {"link_down": True}
        nics = [{**{key: nic[key] for key in nic if key not in _ADDRESSES}, **cable} for nic in declared["nics"]]
        unset = [*(declared.get("unset") or ()), "tpmstate0"]
        early = {**options, "config": config, "nics": nics, "unset": unset}
        return declared, without_fields_of(early, lambda key: key not in ("cpu", "machine"))

    def plan(self, vm: Vm | None, which: Params) -> dict[str, Any]:
        node = vm.node if vm else node_for(self._cluster, self._template, self._installer)
        self._check(node)
        self._fetch(node)
        self._work.steps.append(self._step(node, vm).summary)
        if vm:
            return {"vmid": vm.vmid, "node": vm.node}
        return self._work.apply(VM, {**self._template.vm_options(), **which, "node": node})

    def begin(self, claimed: Vm) -> dict[str, Any] | None:
        self._has_waited = True
        tracker = self._tracker(Lookup(self._cluster, self._timeout).by_id(int(claimed.vmid or 0)) or claimed)
        vm, step = tracker.last, self._step(claimed.node)
        answers = f"{step.storage}:iso/drawbridge-answers-{vm.name}-{vm.vmid}.iso"
        try:
            self._check_privileges(vm, step)
            media = {**self._installer.volumes, **self._fetch(vm.node), "answers": answers}
            self._claim.note_image(vm, {"stage": _SETUP, "answers": answers})
        except Failure:
            self._work.withdraw(vm)
            raise
        try:
            self._upload(vm.node, answers)
            self._start(vm, media)
        except Failure:
            self._work.withdraw(vm)
            self._remove_answers(vm.node, answers)
            raise
        return self._follow(tracker, _SETUP)

    def resume(self, vm: Vm) -> dict[str, Any] | None:
        """A failed build fails the runs that have waited for it. A later run starts anew."""
        if not is_template_or_becoming_one(vm):
            cause = f"{vm} on {vm.node} has this template's name and owner, but no build has made it."
            raise Failure(
                "vm_not_owned", cause, fix="Use another name. Keep cloud_template_owner apart from provision_owner."
            )
        record = BUILD.of(vm)
        stage = record.get("stage")
        if stage == _FAILED and self._has_waited:
            cause = f"The build of {vm} on {vm.node} has failed. Another run has reported why."
            raise Failure(record["code"], cause, fix="See that run's output, and the VM's console. Then run again.")
        self._has_waited = stage != _FAILED
        if not self._claim.take_over(vm):
            return None
        # One that is off may have booted since sysprep, and cannot be asked.
        if stage in (_SETUP, _GENERALIZED) and vm.running and image_of(vm) == self._template.fingerprint:
            return self._follow(self._tracker(vm), stage)
        self._work.discard(vm)
        return None

    def _step(self, node: str, unfinished: Vm | None = None) -> InstallWindows:
        storage = iso_storage(self._cluster, self._template, node)
        return InstallWindows(self._template.name, self._installer, storage, unfinished)

    def _check(self, node: str) -> None:
        require("pycdlib")
        situation = Situation(None, node, storages=self._cluster.storages)
        if planned := plan_vm(validate(VM, self._template.vm_options()), situation).vm:
            refuse_unfit(planned, self._installer)
        self._cluster.require_storage(self._step(node).storage, "iso", node)
        for volume in self._installer.volumes.values():
            self._cluster.require_storage(volume.partition(":")[0], "iso", node)
            listed_size(self._cluster, volume, node)

    def _check_privileges(self, vm: Vm, step: InstallWindows) -> None:
        """Left to Proxmox, a refusal would come after the install, or leave the answers on the storage."""
        api = self._cluster.api
        version = int(api.get("version")["version"].partition(".")[0])
        needed = step.privileges(f"/vms/{vm.vmid}")
        held = {where: api.privileges_at(where) for where in dict(needed)}
        for where, name in needed:
            if not any(each in held[where] for each in PRIVILEGES[name].any_of(version)):
                text = f"it lacks a privilege ({where}, {PRIVILEGES[name].named(version)})"
                raise refusal(step.summary, api.login.identity, 403, text, None)

    def _fetch(self, node: str) -> dict[str, str]:
        volumes = {}
        for key, download in self._template.downloads().items():
            is_packed = (file := file_in(download["url"])) and file[2]
            verify = bool(download["checksum"]) and not is_packed and not self._work.invocation.check_mode
            volumes[key] = self._work.apply(IMAGE, {**download, "node": node, "verify": verify})["volid"]
        return volumes

    def _upload(self, node: str, answers: str) -> None:
        with tempfile.NamedTemporaryFile(suffix=".iso") as file:
            file.write(answer_iso(self._installer))
            file.flush()
            self._work.put_iso(node, answers, src=file.name)

    def _start(self, vm: Vm, media: dict[str, str]) -> None:
        cds = [{"slot": CD_SLOTS[key], "iso": volume} for key, volume in media.items()]
        disks = [self._template.vm_options()["disks"][0], *cds]
        self._work.edit(vm, storage=self._template.storage, disks=disks, boot_order=_BOOT_ORDER, state="started")

    def _follow(self, tracker: Tracker, stage: str) -> dict[str, Any] | None:
        watch = SetupWatch(self._cluster.api, tracker, self._installer, lambda vm: BUILD.of(vm).get("stage") == stage)
        try:
            watch.follow()
        except Stuck as stuck:
            self._fail(tracker.last, stage, stuck)
            return None
        vm = tracker.last
        return self._seal(vm) if self._claim.advance(vm, stage, stage=_GENERALIZED) else None

    def _seal(self, vm: Vm) -> dict[str, Any]:
        self._work.steps.append(self._step(vm.node).summary)
        self._cluster.api.progress(f"{vm.name}: generalised; shutting down and converting")
        declared = self._template.vm_options()
        self._work.edit(vm, state="stopped", shutdown_timeout=declared.get("shutdown_timeout", _SHUTDOWN_SECONDS))
        self._work.edit(vm, unset=[*CD_SLOTS.values(), *(f"{slot}.link_down" for slot in vm.nics)])
        self._work.put_iso(vm.node, BUILD.of(vm)["answers"], state="absent")
        return self._work.finish(vm, declared)

    def _fail(self, vm: Vm, stage: str, stuck: Stuck) -> None:
        """Raises, unless another run has moved the build on."""
        if not self._claim.advance(vm, stage, stage=_FAILED, code=stuck.code):
            return
        self._remove_answers(vm.node, BUILD.of(vm)["answers"], ejecting=vm)
        kept = f"{vm} on {vm.node} is kept for a look at its console. The next run removes it and starts anew."
        raise Failure(stuck.code, stuck.cause, fix=f"{stuck.fix} {kept}")

    def _remove_answers(self, node: str, answers: str, ejecting: Vm | None = None) -> None:
        """On the way to reporting another failure."""
        try:
            if ejecting:
                self._work.edit(ejecting, disks=[{"slot": CD_SLOTS["answers"], "iso": "none"}], boot_order=_BOOT_ORDER)
            self._work.put_iso(node, answers, state="absent")
        except Failure as failure:
            self._work.invocation.warn(f"{answers} on {node} may hold secrets, and could not be removed: {failure}")

    def _tracker(self, vm: Vm) -> Tracker:
        return Tracker(self._cluster.api, Lookup(self._cluster, self._timeout), vm, self._timeout, self._template.owner)
