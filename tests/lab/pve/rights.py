"""The privileges that each config key and each volume asks for."""

from collections.abc import Iterable, Mapping

from .devices import Drive, nics
from .errors import ApiError
from .request import Request
from .schema.formats import split_list
from .schema.validation import parse
from .schema.vm_keys import DRIVES, family

CLOUD_INIT_KEYS = ["cicustom", "cipassword", "citype", "ciupgrade", "ciuser", "nameserver", "searchdomain", "sshkeys"]

_GROUPS = {
    "VM.Config.CPU": "cores cpu cpulimit cpuunits numa numa[n] smp sockets vcpus",
    "VM.Config.Memory": "allow-ksm balloon memory shares",
    "VM.Config.HWType": "acpi audio0 hotplug kvm machine rng0 scsihw smbios1 tablet vga watchdog",
    "VM.Config.Options": "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name "
    "onboot ostype protection reboot startdate startup tdf template",
    "VM.PowerMgmt": "freeze",
    "VM.Config.Disk": "boot bootdisk vmstatestorage",
    "VM.Config.Network": "net[n]",
    "VM.Config.Cloudinit VM.Config.Network": " ".join([*CLOUD_INIT_KEYS, "ipconfig[n]"]),
}
_ANY_OF = {key: privileges.split() for privileges, keys in _GROUPS.items() for key in keys.split()}
_JUDGED_BY_VALUE = {*DRIVES, "cdrom", "tags", "hostpci[n]", "serial[n]", "unused[n]", "usb[n]", "virtiofs[n]"}


def check_keys(request: Request, keys: Iterable[str]) -> None:
    for key in keys:
        if request.is_root or {key, family(key)} & _JUDGED_BY_VALUE:
            continue
        if family(key) not in _ANY_OF:
            raise ApiError(f"only root can set '{key}' config")
        request.require_on_vm(*_ANY_OF[family(key)])
        if key == "startup":
            request.require("/", "Sys.Modify")


def check_value(request: Request, key: str, value: str, verb: str = "modify") -> None:
    """Check a value that is being set, replaced or deleted."""
    if key in DRIVES:
        drive = Drive.parse(key, value)
        if drive.is_cloud_init:
            request.require_on_vm("VM.Config.Cloudinit")
        request.require_on_vm("VM.Config.CDROM" if drive.is_cdrom or drive.is_cloud_init else "VM.Config.Disk")
    elif key == "tags":
        request.require_on_vm("VM.Config.Options")
    elif family(key) == "net[n]":
        check_bridges(request, {key: value})
    else:
        check_device(request, key, value, verb)


def check_device(request: Request, key: str, value: str, verb: str) -> None:
    kind = family(key)
    if request.is_root or kind not in ("serial[n]", "usb[n]", "hostpci[n]"):
        return
    if kind == "serial[n]" and value != "socket":
        raise ApiError(f"only root can {verb} '{key}' config for real devices")
    device = {} if kind == "serial[n]" else parse(key, value)
    if kind == "usb[n]" and device.get("host", "spice").lower() != "spice":
        raise ApiError(f"only root can set '{key}' config for real devices")
    if kind == "hostpci[n]" and "host" in device:
        raise ApiError(f"only root can set '{key}' config for non-mapped devices")
    if "mapping" in device:
        request.require(f"/mapping/{'usb' if kind == 'usb[n]' else 'pci'}/{device['mapping']}", "Mapping.Use")
    request.require_on_vm("VM.Config.HWType")


def check_bridges(request: Request, config: Mapping[str, str]) -> None:
    for nic in nics(config).values():
        if "bridge" in nic:
            ranges = (each.split("-") for each in split_list(f"{nic.get('tag', '')};{nic.get('trunks', '')}"))
            for vlan in [f"/{tag}" for ends in ranges for tag in range(int(ends[0]), int(ends[-1]) + 1)] or [""]:
                request.require(f"/sdn/zones/localnetwork/{nic['bridge']}{vlan}", "SDN.Use")


def check_volume(request: Request, volid: str) -> None:
    if volid.startswith("/"):
        if not request.is_root:
            raise ApiError("Only root can pass arbitrary filesystem paths.")
        return
    name = request.state.storages.parse(volid)
    storage = f"/storage/{name.storage.name}"
    if request.may(storage, "Datastore.Allocate"):
        return
    if name.content in ("iso", "import"):
        request.require(storage, "Datastore.AllocateSpace", "Datastore.Audit")
    elif name.content == "images":
        request.require(storage, "Datastore.Audit")
        request.require(f"/vms/{name.owner}", "VM.Config.Disk")
    else:
        request.require(storage, "Datastore.Allocate")
