"""Brings one declared template about: finds it, or takes its turn at building it."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._core.waiting import attempts
from .._image.module import IMAGE
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE
from .._pve.session import Invocation, Session, open_session
from .._pve.sharing import Sharing
from .._runner import Plan, scrubbed, validate
from .._vm.dotted import without_fields_of
from .._vm.module import VM
from .._vm.steps import NewVm
from .claim import BuildClaim, building_note, unfinished
from .copies import copies_of
from .declaration import Template
from .drift import departures, outdated
from .from_image import FromImage
from .windows.from_installer import FromInstaller
from .windows.installer import Installer
from .work import Work

_LOST_THE_ID = ("vmid_taken", "vm_name_taken")
# These name the disk that a claim lacks, or would keep the claim from being withdrawn.
_NOT_ON_A_CLAIM = ("boot_order", "boot", "protection", "description")


def build_copies(template: Template, settings: Params, invocation: Invocation) -> list[dict[str, Any]]:
    """The result of each copy's build. Most templates have one."""
    try:
        timeout = validate(VM, {**template.vm_options(), **settings})["timeout"]
        with closing(open_session(settings, replace(invocation, sharing=Sharing()))) as session:
            copies = copies_of(session.cluster, template, timeout)
    except Failure as failure:
        raise scrubbed(VM, settings, failure) from None
    return [Build(copy, settings, invocation).run() for copy in copies]


class Build:
    def __init__(self, template: Template, settings: Params, invocation: Invocation) -> None:
        self._template = template
        self._settings = settings
        # A build changes the cluster between its readings, so none of them may be reused.
        self._invocation = replace(invocation, sharing=Sharing())
        self._work = Work(template, settings, self._invocation)
        self._ready = True
        self._outdated: list[str] = []

    def run(self) -> dict[str, Any]:
        """`ready` says whether the template can be cloned now. A failure is returned, with the steps that were done."""
        try:
            built = self._bring_about()
            result = {"vmid": built["vmid"], "node": built["node"], "ready": self._ready, "outdated": self._outdated}
        except Failure as failure:
            result = {**scrubbed(VM, self._settings, failure).as_failed(), "ready": False}
        return {"name": self._template.name, **result, "steps": self._work.steps, "diff": self._work.diffs}

    def _bring_about(self) -> dict[str, Any]:
        template, source = self._template, self._template.source
        params = validate(VM, {**template.vm_options(), **self._settings})
        patience = params["timeout"] + sum(validate(IMAGE, each)["timeout"] for each in template.downloads().values())
        with closing(open_session(params, self._invocation)) as session:
            cluster = session.cluster
            claim = BuildClaim(cluster, template, params["timeout"])
            way: FromImage | FromInstaller
            if isinstance(source, Installer):
                way, patience = (
                    FromInstaller(self._work, claim, cluster, source, params["timeout"]),
                    patience + source.timeout,
                )
            else:
                way = FromImage(self._work, claim)
            tell = cluster.api.waiting_for(f"the run that builds the template {template.name} to finish or fall idle")
            for _attempt in attempts(patience, first_pause=0.2, tell=tell):
                if built := self._try(cluster, claim, way):
                    return built
        raise unfinished(template.name, patience)

    def _try(self, cluster: Cluster, claim: BuildClaim, way: FromImage | FromInstaller) -> dict[str, Any] | None:
        """None while it is another run's turn."""
        vm = claim.find()
        if vm and vm.template:
            claim.await_conversion(vm)
            self._compare_image(cluster, vm)
            return self._work.apply(VM, self._template.options_of_built(vm, self._outdated))
        if self._invocation.check_mode:
            self._ready = False
            # Its name alone would lead to another copy.
            which = {"vmid": vm.vmid if vm else claim.id_to_claim()} if self._template.is_a_copy else {}
            return way.plan(vm, which)
        if vm:
            return way.resume(vm)
        vm = self._claim(claim, *way.hardware())
        return way.begin(vm) if vm else None

    def _compare_image(self, cluster: Cluster, vm: Vm) -> None:
        """No run replaces a template, since linked clones rest on it. A plan still must not be clean."""
        self._outdated = departures(cluster, self._template, vm)
        if not self._outdated:
            return
        self._invocation.warn(outdated(vm, self._outdated))
        if self._invocation.check_mode:
            self._work.steps.append(f"{vm.name} waits for a rebuild: its {' and '.join(self._outdated)} changed")

    def _claim(self, claim: BuildClaim, checked: Params, options: Params) -> Vm | None:
        vmid = claim.id_to_claim()
        if vmid is None:
            return None
        try:
            self._work.apply(CLAIM, {**checked, "vmid": vmid}, only_check=True)
            self._work.apply(CLAIM, {**_claim_options(options), "vmid": vmid, "description": building_note()})
        except Failure as failure:
            if failure.code not in _LOST_THE_ID or (self._template.vmid and claim.find() is None):
                raise
            return None
        vm = Vm(vmid, options["node"], {"name": self._template.name})
        if not claim.has_rival(vm):
            return vm
        self._work.withdraw(vm)
        return None


def _claim_options(options: Params) -> dict[str, Any]:
    config = {key: value for key, value in (options.get("config") or {}).items() if key not in _NOT_ON_A_CLAIM}
    kept = {name: value for name, value in options.items() if name not in _NOT_ON_A_CLAIM}
    return without_fields_of({**kept, "config": config, "disks": [], "state": "present"}, DRIVE.fullmatch)


def _prepare_claim(session: Session, params: Params) -> Plan[Any]:
    """As the module vm, which would go on to manage a VM that a rival has just made under the same id and name."""
    plan = VM.prepare(session, params)
    if not any(isinstance(step, NewVm) for step in plan.steps):
        raise Failure("vmid_taken", f"Another run has made VM {params['vmid']}.", fix="Run again.")
    return plan


CLAIM = replace(VM, prepare=_prepare_claim)
