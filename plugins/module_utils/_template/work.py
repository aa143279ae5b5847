"""Runs the modules image and vm for one template, and keeps what they have done."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.diffs import headed
from .._core.errors import Failure
from .._core.options import Params
from .._image.module import IMAGE
from .._pve.guest.model import Vm
from .._pve.guest.records import BUILD
from .._pve.session import Invocation
from .._runner import Module, execute
from .._vm.module import VM
from .declaration import Template


class Work:
    def __init__(self, template: Template, settings: Params, invocation: Invocation) -> None:
        self.template = template
        self.invocation = invocation
        self.steps: list[str] = []
        self.diffs: list[Any] = []
        self._settings = settings

    def apply(self, module: Module, options: Params, *, only_check: bool = False) -> dict[str, Any]:
        invocation = replace(self.invocation, check_mode=True) if only_check else self.invocation
        result = execute(module, {**options, **self._settings}, invocation)
        if not only_check:
            self.steps += result["steps"]
            self.diffs += [headed(result["diff"], self.template.name)] if "diff" in result else []
        if result.get("failed"):
            raise Failure.from_result(result)
        return result

    def edit(self, vm: Vm, **options: Any) -> dict[str, Any]:
        """Only these options, of all that are declared."""
        which = {"name": vm.name, "vmid": vm.vmid, "uuid": vm.uuid, "owner": self.template.owner}
        return self.apply(VM, {**which, "timeout": self.template.vm.get("timeout"), **options})

    def withdraw(self, vm: Vm) -> None:
        """Remove the VM that this run has just made. If that fails, the next run takes it over."""
        with suppress(Failure):
            self.edit(vm, state="absent")

    def discard(self, vm: Vm) -> None:
        """Remove what an earlier build has left. The VM goes last, since its record names the rest."""
        if answers := BUILD.of(vm).get("answers"):
            self.put_iso(vm.node, answers, state="absent")
        self.edit(vm, state="absent")

    def put_iso(self, node: str, volume: str, **options: str) -> None:
        storage, _separator, name = volume.partition(":iso/")
        self.apply(IMAGE, {"name": name, "storage": storage, "node": node, "content": "iso", "force": True, **options})

    def finish(self, vm: Vm, options: Params) -> dict[str, Any]:
        """Proxmox does not boot from a disk that was added after the VM was made, unless it is told to."""
        raw = {*(options.get("config") or ()), *(options.get("unset") or ())}
        defaults = {"boot_order": ("boot", ["scsi0"]), "description": ("description", "")}
        more = {name: value for name, (key, value) in defaults.items() if not options.get(name) and key not in raw}
        return self.apply(VM, {**options, **more, "vmid": vm.vmid})
