"""The templates that a new cluster starts with, and those that a test can add."""

import uuid

from .devices import QEMU, new_mac
from .disks import CLOUD_INIT_SIZE
from .state import State
from .storage import Volume
from .vm import Vm

_WINDOWS = {"ostype": "win11", "memory": "4096", "cores": "2", "machine": f"pc-q35-{QEMU}+pve1"}
# lab/windows/images.py says what is installed on the Windows ones.
_TEMPLATES = {
    "debian-13": (9000, 4, {"ostype": "l26", "memory": "1024", "cores": "1", "serial0": "socket"}),
    "windows-2025": (9001, 60, _WINDOWS),
    "windows-2025-cloudbase": (9002, 60, _WINDOWS),
    "windows-2025-ready": (9003, 60, _WINDOWS),
    "windows-2025-copied": (9004, 60, _WINDOWS),
    "windows-11": (9005, 60, _WINDOWS),
    "flatcar": (9010, 8, {"ostype": "l26", "memory": "2048", "cores": "1"}),
}


def add_templates(state: State, node: str) -> None:
    for name in ("debian-13", "windows-2025"):
        add_template(state, node, name)


def add_template(state: State, node: str, name: str) -> int:
    vmid, gib, own = _TEMPLATES[name]
    disk = Volume(gib << 30, "qcow2", image=name)
    seed = Volume(CLOUD_INIT_SIZE, "qcow2")
    config = {
        "name": name,
        "template": "1",
        "agent": "enabled=1",
        "boot": "order=scsi0",
        "scsihw": "virtio-scsi-single",
        "scsi0": state.storages.allocate(node, "shared", vmid, disk, name=f"base-{vmid}-disk-0") + f",size={gib}G",
        "ide2": state.storages.allocate(node, "shared", vmid, seed, name=f"vm-{vmid}-cloudinit") + ",media=cdrom",
        "net0": f"virtio={new_mac()},bridge=vmbr0",
        "ipconfig0": "ip=dhcp",
        "meta": f"creation-qemu={QEMU}.0,ctime=1767225600",
        "smbios1": f"uuid={uuid.uuid4()}",
        "vmgenid": str(uuid.uuid4()),
    }
    state.vms[vmid] = Vm(vmid, node, config | own)
    return vmid
