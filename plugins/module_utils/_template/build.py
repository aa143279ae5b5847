"""Brings one declared template about, with the modules image and vm."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._core.waiting import attempts
from .._image.module import IMAGE
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._pve.session import Invocation, Session, open_session
from .._pve.sharing import Sharing
from .._runner import Module, Plan, execute, scrubbed, validate
from .._vm.module import VM
from .._vm.steps import NewVm
from .claim import BuildClaim, building_note, unfinished
from .declaration import Template
from .drift import departures, outdated

_LOST_THE_ID = ("vmid_taken", "vm_name_taken")
# These name the disk that a claim lacks, or would keep the claim from being withdrawn.
_NOT_ON_A_CLAIM = ("boot_order", "boot", "protection", "description")


class Build:
    def __init__(self, template: Template, settings: Params, invocation: Invocation) -> None:
        self._template = template
        self._settings = settings
        # A build changes the cluster between its readings, so none of them may be reused.
        self._invocation = replace(invocation, sharing=Sharing())
        self._steps: list[str] = []
        self._diffs: list[Any] = []
        self._ready = True
        self._outdated: list[str] = []

    def run(self) -> dict[str, Any]:
        """`ready` says whether the template can be cloned now. A failure is returned, with the steps that were done."""
        try:
            built = self._bring_about()
            result = {"vmid": built["vmid"], "node": built["node"], "ready": self._ready, "outdated": self._outdated}
        except Failure as failure:
            result = {**scrubbed(VM, self._settings, failure).as_failed(), "ready": False}
        return {"name": self._template.name, **result, "steps": self._steps, "diff": self._diffs}

    def _bring_about(self) -> dict[str, Any]:
        template = self._template
        params = validate(VM, {**template.vm_options(), **self._settings})
        patience = params["timeout"] + validate(IMAGE, template.image_options())["timeout"]
        with closing(open_session(params, self._invocation)) as session:
            cluster = session.cluster
            claim = BuildClaim(cluster, template, params["timeout"])
            tell = cluster.api.waiting_for(f"the run that builds the template {template.name} to finish or fall idle")
            for _attempt in attempts(patience, first_pause=0.2, tell=tell):
                if built := self._try(cluster, claim):
                    return built
        raise unfinished(template.name, patience)

    def _try(self, cluster: Cluster, claim: BuildClaim) -> dict[str, Any] | None:
        """None while it is another run's turn."""
        vm = claim.find()
        if vm and vm.template:
            claim.await_conversion(vm)
            self._compare_image(cluster, vm)
            return self._apply(VM, {**self._template.vm_options(), "vmid": vm.vmid})
        if self._invocation.check_mode:
            self._ready = False
            return self._plan(vm)
        if vm:
            return self._finish(vm, self._image_for(vm, claim)) if claim.take_over(vm) else None
        vm = self._claim(claim)
        if vm is None:
            return None
        try:
            volid = self._image_for(vm, claim)
            # Only the image tells whether it fits the declared disk.
            self._apply(VM, {**self._template.vm_options(import_from=volid), "vmid": vm.vmid}, only_check=True)
        except Failure:
            self._withdraw(vm)
            raise
        return self._finish(vm, volid)

    def _compare_image(self, cluster: Cluster, vm: Vm) -> None:
        """No run replaces a template, since linked clones rest on it. A plan still must not be clean."""
        self._outdated = departures(cluster, self._template, vm)
        if not self._outdated:
            return
        self._invocation.warn(outdated(vm, self._outdated))
        if self._invocation.check_mode:
            self._steps.append(f"{vm.name} waits for a rebuild: its {' and '.join(self._outdated)} changed")

    def _plan(self, vm: Vm | None) -> dict[str, Any]:
        if vm and "scsi0" in vm.config:
            return self._finish(vm, None)
        node = self._node(vm)
        image = self._apply(IMAGE, {**self._template.image_options(), "node": node})
        options = self._template.vm_options(import_from=image["volid"], with_disk=not image["changed"])
        return self._apply(VM, {**options, "node": node})

    def _claim(self, claim: BuildClaim) -> Vm | None:
        node = self._node(None)
        options = {**self._template.vm_options(with_disk=False), "node": node}
        vmid = claim.id_to_claim()
        if vmid is None:
            return None
        try:
            self._apply(CLAIM, {**options, "vmid": vmid}, only_check=True)
            self._apply(CLAIM, {**_claim_options(options), "vmid": vmid, "description": building_note()})
        except Failure as failure:
            if failure.code not in _LOST_THE_ID or (self._template.vmid and claim.find() is None):
                raise
            return None
        vm = Vm(vmid, node, {"name": self._template.name})
        if not claim.has_rival(vm):
            return vm
        self._withdraw(vm)
        return None

    def _withdraw(self, vm: Vm) -> None:
        """Remove the VM that this run has just made. If that fails, the next run takes it over."""
        with suppress(Failure):
            self._apply(VM, {"name": vm.name, "vmid": vm.vmid, "owner": self._template.owner, "state": "absent"})

    def _node(self, vm: Vm | None) -> str:
        """Without a declared node, the first that has the image's storage. This also checks the image's options."""
        options = {**self._template.image_options(), "node": self._template.node or (vm and vm.node)}
        return str(self._apply(IMAGE, options, only_check=True)["nodes"][0])

    def _image_for(self, vm: Vm, claim: BuildClaim) -> str | None:
        if "scsi0" in vm.config:
            return None
        where = {"node": self._template.node or vm.node, "verify": self._template.checksum is not None}
        volid = str(self._apply(IMAGE, {**self._template.image_options(), **where})["volid"])
        claim.note_image(vm)
        return volid

    def _finish(self, vm: Vm, volid: str | None) -> dict[str, Any]:
        """Proxmox does not boot from a disk that was added after the VM was made, unless it is told to."""
        options = self._template.vm_options(import_from=volid)
        raw = {*(options.get("config") or ()), *(options.get("unset") or ())}
        defaults = {"boot_order": ("boot", ["scsi0"]), "description": ("description", "")}
        options |= {name: value for name, (key, value) in defaults.items() if not options.get(name) and key not in raw}
        return self._apply(VM, {**options, "vmid": vm.vmid})

    def _apply(self, module: Module, options: Params, *, only_check: bool = False) -> dict[str, Any]:
        invocation = replace(self._invocation, check_mode=True) if only_check else self._invocation
        result = execute(module, {**options, **self._settings}, invocation)
        if not only_check:
            self._steps += result["steps"]
            self._diffs += [result["diff"]] if "diff" in result else []
        if result.get("failed"):
            raise Failure.from_result(result)
        return result


def _claim_options(options: Params) -> dict[str, Any]:
    config = {key: value for key, value in (options.get("config") or {}).items() if key not in _NOT_ON_A_CLAIM}
    kept = {name: value for name, value in options.items() if name not in _NOT_ON_A_CLAIM}
    return {**kept, "config": config, "disks": [], "state": "present"}


def _prepare_claim(session: Session, params: Params) -> Plan[Any]:
    """As the module vm, which would go on to manage a VM that a rival has just made under the same id and name."""
    plan = VM.prepare(session, params)
    if not any(isinstance(step, NewVm) for step in plan.steps):
        raise Failure("vmid_taken", f"Another run has made VM {params['vmid']}.", fix="Run again.")
    return plan


CLAIM = replace(VM, prepare=_prepare_claim)
