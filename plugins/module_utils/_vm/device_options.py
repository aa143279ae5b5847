"""The options of the vm module for disks, NICs and mapped devices."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.options import Option
from .setting import Setting


def _slot(examples: str) -> Option:
    return Option("slot", "str", f"Where the device is attached, such as {examples}.", required=True)


def _limits(unit: str, kind: str, counted: str) -> Iterator[Setting]:
    for way, what in (("", "reads and writes together"), ("_rd", "reads"), ("_wr", "writes")):
        name = unit + way
        yield Setting(name, kind, f"The limit on {what}, in {counted} per second. V(0) removes it.", field=name)
        yield Setting(
            f"{name}_max", kind, f"The higher limit for short bursts above O(disks[].{name}).", field=f"{name}_max"
        )


_DISK_STORAGE = Option("storage", "str", "The storage of the disk. A disk on another storage is moved.")
DISK = (
    _slot("V(scsi0), V(virtio1), V(sata0) or V(ide2)"),
    Option(
        "state",
        "str",
        "V(detached) takes the disk out of its slot, and keeps its data as an unused disk. V(destroyed) deletes the "
        "data.",
        default="present",
        choices=("present", "detached", "destroyed"),
    ),
    Option(
        "size",
        "raw",
        "The size, such as V(80G). A number without a unit is in GiB. A disk can grow, and a smaller size is refused.",
    ),
    _DISK_STORAGE,
    Option(
        "volume",
        "str",
        "An existing volume to attach to a free slot, such as V(local-lvm:vm-101-disk-1).\n"
        "With O(disks[].state=destroyed), the disk is destroyed only if it is this volume. A slot such as V(unused0) "
        "requires it.",
    ),
    Option(
        "import_from",
        "str",
        "An image to copy into a new disk, such as V(local:import/debian-13.qcow2). An existing disk is left alone.",
    ),
    Option(
        "format",
        "str",
        "The disk's format. A disk in another format is converted.\n"
        "On directory, NFS and CIFS storage, the default for a new disk is V(qcow2), since only that format has "
        "snapshots there.",
        choices=("raw", "qcow2", "vmdk"),
    ),
    Option(
        "iso",
        "str",
        "Makes the slot a CD drive with this ISO in it, such as V(local:iso/debian-13.iso). V(none) ejects the ISO.",
    ),
    Option(
        "serial",
        "str",
        "The serial number that the guest sees, of up to 20 characters. A change takes effect after a restart.",
    ),
    Setting("cache", "str", "The cache mode, such as V(none) or V(writeback).", field="cache"),
    Option("discard", "bool", "Whether the guest's TRIM frees space on the storage."),
    Setting("iothread", "bool", "Whether the disk has its own I/O thread.", field="iothread"),
    Setting("ssd", "bool", "Whether the guest sees an SSD.", field="ssd"),
    Setting("backup", "bool", "Whether backups include the disk.", field="backup"),
    Setting("replicate", "bool", "Whether replication includes the disk.", field="replicate"),
    Setting(
        "aio",
        "str",
        "How QEMU does the disk's I/O. A change takes effect after a restart.",
        choices=("io_uring", "native", "threads"),
        field="aio",
    ),
    *_limits("mbps", "float", "MiB"),
    *_limits("iops", "int", "operations"),
)
EFI_DISK = (
    _DISK_STORAGE,
    Option(
        "pre_enrolled_keys",
        "bool",
        "Whether a new EFI disk comes with the Secure Boot keys.",
        default=True,
        no_log=False,
    ),
)
TPM = (_DISK_STORAGE, Option("version", "str", "The version of a new TPM.", default="v2.0", choices=("v1.2", "v2.0")))

_DEVICE_STATE = Option(
    "state", "str", "V(absent) removes the device.", default="present", choices=("present", "absent")
)
NIC = (
    _slot("V(net0)"),
    _DEVICE_STATE,
    Setting("bridge", "str", "The bridge or SDN VNet, such as V(vmbr0). A new NIC requires it.", field="bridge"),
    Option("vlan", "int", "The VLAN tag. V(0) means untagged."),
    Setting(
        "trunks",
        "list",
        "The VLANs that reach the guest with their tags, each an id or a range such as V(100-199). V([]) removes "
        "them. The token needs C(SDN.Use) on each.",
        elements="str",
        field="trunks",
    ),
    Setting("rate", "float", "The rate limit, in megabytes per second. V(0) removes the limit.", field="rate"),
    Setting(
        "model",
        "str",
        "The model of the card, such as V(e1000). The default for a new NIC is V(virtio).",
        field="model",
    ),
    Option("mac", "str", "The MAC address. By default, an existing NIC keeps its own and a new NIC gets a random one."),
    Setting("firewall", "bool", "Whether Proxmox VE's firewall filters the NIC.", field="firewall"),
    Setting("mtu", "int", "The MTU of a virtio NIC. V(1) uses the MTU of the bridge.", field="mtu"),
    Setting("queues", "int", "The number of packet queues (multiqueue).", field="queues"),
    Setting("link_down", "bool", "V(true) disconnects the NIC, as if its cable were pulled.", field="link_down"),
    Option(
        "ip",
        "str",
        "The IPv4 address with its prefix length, such as V(192.0.2.21/24), or V(dhcp). It is set through cloud-init.",
    ),
    Option("gateway", "str", "The IPv4 gateway."),
    Option(
        "ip6",
        "str",
        "The IPv6 address with its prefix length, V(dhcp), or V(auto) for SLAAC. It is set through cloud-init.",
    ),
    Option("gateway6", "str", "The IPv6 gateway."),
)
_MAPPING = Setting("mapping", "str", "The name of the device among the cluster's resource mappings.", field="mapping")
PCI = (
    _slot("V(hostpci0)"),
    _DEVICE_STATE,
    _MAPPING,
    Setting("pcie", "bool", "Whether it is a PCI Express device, which needs a V(q35) machine.", field="pcie"),
    Setting("primary_gpu", "bool", "Whether it is the guest's main display.", field="x-vga"),
    Setting("mdev", "str", "The type of mediated device, such as a vGPU profile.", field="mdev"),
)
USB = (_slot("V(usb0)"), _DEVICE_STATE, _MAPPING, Setting("usb3", "bool", "Whether it is USB 3.", field="usb3"))

DEVICES = (
    Option(
        "disks",
        "list",
        "Disks and CD drives. Slots that you do not list are left alone.",
        elements="dict",
        options=DISK,
    ),
    Option(
        "efi_disk", "dict", "The disk that stores UEFI variables. V({}) adds one with the defaults.", options=EFI_DISK
    ),
    Option("tpm", "dict", "The Trusted Platform Module. V({}) adds one with the defaults.", options=TPM),
    Option("nics", "list", "Network cards. Slots that you do not list are left alone.", elements="dict", options=NIC),
    Option("pci", "list", "PCI devices to pass through, by their resource mappings.", elements="dict", options=PCI),
    Option("usb", "list", "USB devices to pass through, by their resource mappings.", elements="dict", options=USB),
)
