"""Gives a claimed VM its disk by importing a cloud image."""

from __future__ import annotations

from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._image.module import IMAGE
from .._pve.guest.model import Vm
from .._pve.guest.records import BUILD
from .._vm.module import VM
from .claim import BuildClaim
from .work import Work


class FromImage:
    def __init__(self, work: Work, claim: BuildClaim) -> None:
        self._work = work
        self._claim = claim
        self._template = work.template
        self._image = work.template.downloads()["url"]

    def hardware(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options to check before the VM is made, and those to make it with."""
        options = {**self._template.vm_options(with_disk=False), "node": self._node(None)}
        return options, options

    def plan(self, vm: Vm | None, which: Params) -> dict[str, Any]:
        if vm and "scsi0" in vm.config:
            return self._finish(vm, None)
        node = self._node(vm)
        image = self._work.apply(IMAGE, {**self._image, "node": node})
        options = self._template.vm_options(import_from=image["volid"], with_disk=not image["changed"])
        return self._work.apply(VM, {**options, **which, "node": node})

    def begin(self, vm: Vm) -> dict[str, Any] | None:
        try:
            volid = self._image_for(vm)
            # Only the image tells whether it fits the declared disk.
            self._work.apply(VM, {**self._template.vm_options(import_from=volid), "vmid": vm.vmid}, only_check=True)
        except Failure:
            self._work.withdraw(vm)
            raise
        return self._finish(vm, volid)

    def resume(self, vm: Vm) -> dict[str, Any] | None:
        if not self._claim.take_over(vm):
            return None
        if BUILD.of(vm):  # It was declared as Windows then.
            self._work.discard(vm)
            return None
        return self._finish(vm, self._image_for(vm))

    def _node(self, vm: Vm | None) -> str:
        """Without a declared node, the first that has the image's storage. This also checks the image's options."""
        options = {**self._image, "node": self._template.node or (vm and vm.node)}
        return str(self._work.apply(IMAGE, options, only_check=True)["nodes"][0])

    def _image_for(self, vm: Vm) -> str | None:
        if "scsi0" in vm.config:
            return None
        where = {"node": self._template.node or vm.node, "verify": self._image["checksum"] is not None}
        volid = str(self._work.apply(IMAGE, {**self._image, **where})["volid"])
        self._claim.note_image(vm)
        return volid

    def _finish(self, vm: Vm, volid: str | None) -> dict[str, Any]:
        return self._work.finish(vm, self._template.vm_options(import_from=volid))
