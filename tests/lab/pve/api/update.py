"""Changing a VM's config. It is not atomic: deletes go first, then one key after another."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from .. import disks, pending, rights, settings
from ..devices import Drive, boot_order, check_machine, normal_tags, pinned_machine
from ..errors import ApiError, bad_parameters
from ..request import Request
from ..routes import VM, on_vm, route
from ..schema.fields import DIGEST, FLAG, STORAGE, integer, required, text
from ..schema.formats import split_list
from ..schema.validation import parse
from ..schema.vm_keys import CONFIG, DRIVES, config_keys, family
from ..sha256_crypt import sha256_crypt
from ..vm import Vm, as_stored, is_windows, memory_mib
from ..workers import Worker, failed, spawn, wait

_KEY_LIST = text("pve-configid-list")
_FIELDS = {
    **CONFIG,
    "delete": _KEY_LIST,
    "digest": DIGEST,
    "force": FLAG | {"requires": "delete"},
    "revert": _KEY_LIST,
    "skiplock": FLAG,
}
_GROUPS = ("Disk", "CDROM", "CPU", "Memory", "Network", "HWType", "Options", "Cloudinit")
_ANY_CONFIG = on_vm(*(f"VM.Config.{group}" for group in _GROUPS))


@route("PUT", f"{VM}/config", _ANY_CONFIG, _FIELDS)
def update_now(request: Request) -> None:
    update = _prepare(request)
    with request.state.file_lock(request.node, request.vmid):
        update.run(lambda line: None)


@route("PUT", f"{VM}/unlink", on_vm("VM.Config.Disk"), {"idlist": required(_KEY_LIST), "force": FLAG})
def unlink(request: Request) -> None:
    update_now(replace(request, params=request.params | {"delete": request.params["idlist"]}))


@route(
    "POST",
    f"{VM}/config",
    _ANY_CONFIG,
    {**_FIELDS, "background_delay": integer(1, 30), "import-working-storage": STORAGE},
)
def update_in_task(request: Request) -> str | None:
    state, update = request.state, _prepare(request)
    with ExitStack() as stack:
        if state.version == 8:
            stack.enter_context(state.file_lock(request.node, request.vmid))
            update.checked_vm()
        inherited = stack.pop_all()

    def work(worker: Worker) -> None:
        with inherited if state.version == 8 else state.file_lock(request.node, request.vmid):
            worker.say(f"update VM {request.vmid}: {update}")
            worker.labour()
            update.run(worker.say)

    upid = spawn(request, "qmconfig", work)
    if "background_delay" not in request.params:
        return upid
    task = wait(state, upid, int(request.params["background_delay"]))
    if failed(task):
        raise ApiError(f"failed to update VM {request.vmid}: {task.result}")
    return None if task.result else upid


def _prepare(request: Request) -> "_Update":
    request.only_root("skiplock")
    values = settings.requested(request)
    deletes = ["ide2" if key == "cdrom" else key for key in split_list(request.params.get("delete", ""))]
    reverts = split_list(request.params.get("revert", ""))
    if not (values or deletes or reverts):
        raise ApiError("no options specified")
    for option, keys in (("revert", reverts), ("delete", deletes)):
        for key in keys:
            if key in values:
                raise bad_parameters({"delete": f"you can't use '-{key}' and -{option} {key}' at the same time"})
            if option == "delete" and key in reverts:
                raise bad_parameters({"revert": f"you can't use '-delete {key}' and -revert {key}' at the same time"})
            if key not in config_keys(request.state.version) and key not in ("meta", "parent", "vmstate"):
                raise bad_parameters({option: f"unknown option '{key}'"})
    rights.check_keys(request, deletes)
    settings.check_access(request, values)
    update = _Update(request, values, deletes, reverts)
    # 8 looks at the VM only once it has the file lock, so it waits for a clone where 9 refuses at once.
    if request.state.version == 9:
        update.checked_vm()
    return update


@dataclass
class _Update:
    request: Request
    values: dict[str, str]
    deletes: list[str]
    reverts: list[str]
    boot_order: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        shown = self.values | ({"delete": ",".join(self.deletes)} if self.deletes else {})
        return " ".join(f"-{key} {'<hidden>' if key == 'cipassword' else shown[key]}" for key in sorted(shown))

    def checked_vm(self) -> Vm:
        self.request.vm().check_digest(self.request.params.get("digest"))
        vm = self.request.unlocked_vm()
        if self.values.keys() & {"memory", "balloon"}:
            after = vm.config | vm.pending | self.values
            if int(after.get("balloon", 0)) > memory_mib(after.get("memory")):
                raise ApiError("balloon value too large (must be smaller than assigned memory)")
        return vm

    def run(self, say: Callable[[str], None]) -> None:
        state, vm = self.request.state, self.checked_vm()
        state.check_quorum()
        self.boot_order = vm.boot_order
        self.values |= {key: vm.config[key] for key in self.reverts if key in vm.config}
        self.deletes += [key for key in self.reverts if key in vm.pending and key not in vm.config]
        for key in self.deletes:
            if key in vm.config or key in vm.pending:
                self._delete(vm, key)
            else:
                say(f"cannot delete '{key}' - not set in current configuration!")
        for key, value in self.values.items():
            if vm.pending.get(key) != value:
                self._set(vm, key, value)
                vm.pending_deletes.pop(key, None)
        if vm.running:
            pending.hotplug(state, vm, [*self.deletes, *self.values])
        else:
            pending.apply_all(state, vm)

    def _delete(self, vm: Vm, key: str) -> None:
        request, value = self.request, (vm.pending | vm.config)[key]
        if family(key) == "unused[n]":
            self._destroy_unused(vm, Drive.parse(key, value))
            return
        if key in DRIVES:
            vm.check_protection(f"can't remove drive '{key}'")
        rights.check_value(request, key, value, "delete")
        if key in DRIVES and request.flag("force") and disks.owns(request.state, vm, drive := Drive.parse(key, value)):
            request.require(f"/storage/{drive.storage}", "Datastore.AllocateSpace")
        self._discard_pending(vm, key)
        if key in self.boot_order:
            self.boot_order.remove(key)
            vm.pending["boot"] = boot_order(self.boot_order)
        vm.pending_deletes[key] = request.flag("force")

    def _destroy_unused(self, vm: Vm, drive: Drive) -> None:
        vm.check_protection(f"can't remove unused disk '{drive.file}'")
        self.request.require_on_vm("VM.Config.Disk")
        self.request.require(f"/storage/{drive.storage}", "Datastore.AllocateSpace")
        disks.detach(self.request.state, vm, drive, destroy=True)
        del vm.config[drive.slot]

    def _discard_pending(self, vm: Vm, key: str) -> None:
        value = vm.pending.pop(key, None)
        if value and key in DRIVES:
            drive, attached = Drive.parse(key, value), vm.drives().get(key)
            if attached is None or attached.file != drive.file:
                disks.detach(self.request.state, vm, drive)

    def _set(self, vm: Vm, key: str, value: str) -> None:
        for checked in filter(None, (vm.config.get(key), value)):
            rights.check_value(self.request, key, checked)
        if key in DRIVES:
            value = self._drive(vm, Drive.parse(key, value))
        elif key == "tags":
            value = normal_tags(value, self.request.state.tag_style)
        elif key == "boot":
            value = self._boot(vm, value)
        elif key == "machine":
            check_machine(value)
        elif key == "ostype" and "machine" not in (*self.values, *self.deletes, *vm.pending):
            if machine := pinned_machine(vm.config.get("machine", ""), windows=is_windows(self.values)):
                vm.pending["machine"] = machine
        elif key == "cipassword":
            # The stored ostype decides, not one that arrives in the same request.
            if not is_windows(vm.config) and not re.match(r"\$(?:[156]|2[ay])(\$.+){2}", value):
                value = sha256_crypt(value)
            vm.config[key] = as_stored(key, value)
            return
        vm.pending[key] = as_stored(key, value)

    def _drive(self, vm: Vm, drive: Drive) -> str:
        old = vm.drives().get(drive.slot)
        if (
            old
            and drive.new_size is None
            and old.options.get("version", "v1.2") != drive.options.get("version", "v1.2")
        ):
            raise ApiError("cannot change TPM state version after creation")
        self._discard_pending(vm, drive.slot)
        provided = disks.provide(self.request.state, vm, drive)
        if self.boot_order and drive.is_removable and drive.slot not in self.boot_order:
            self.boot_order.append(drive.slot)
            vm.pending["boot"] = boot_order(self.boot_order)
        return str(provided)

    def _boot(self, vm: Vm, value: str) -> str:
        slots = split_list(parse("boot", value).get("order", ""))
        for slot in slots:
            if slot not in vm.config | vm.pending | self.values or slot in self.deletes:
                raise ApiError(f"invalid bootorder: device '{slot}' does not exist'")
        if slots and "bootdisk" in vm.config:
            vm.pending_deletes["bootdisk"] = False
        return boot_order(slots) if slots else value
