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
        yield Setting(name, kind, f"Limit on {what}, in {counted} per second. V(0) means none.", field=name)
        yield Setting(f"{name}_max", kind, f"What a burst may reach, above O(disks[].{name}).", field=f"{name}_max")


_DISK_STORAGE = Option("storage", "str", "Storage of the disk. A disk that is elsewhere moves.")
DISK = (
    _slot("V(scsi0), V(virtio1), V(sata0) or V(ide2)"),
    Option(
        "state",
        "str",
        "V(detached) keeps the data as an unused disk. V(destroyed) deletes it.",
        default="present",
        choices=("present", "detached", "destroyed"),
    ),
    Option("size", "raw", "Size, such as V(80G). A bare number is GiB. A disk grows, and never shrinks."),
    _DISK_STORAGE,
    Option(
        "volume",
        "str",
        "An existing volume to attach to a free slot.\n"
        "With V(destroyed), the slot is emptied only if it holds this volume. A slot such as V(unused0) needs it.",
    ),
    Option("import_from", "str", "Volume to fill a new disk from, such as V(local:import/debian-13.qcow2)."),
    Option(
        "format",
        "str",
        "The disk's format. On a directory, NFS or CIFS storage a new disk is V(qcow2) without it, since only that "
        "has snapshots there. A disk in another format is converted.",
        choices=("raw", "qcow2", "vmdk"),
    ),
    Option("iso", "str", "Makes the slot a CD drive with this volume in it. V(none) ejects."),
    Option("serial", "str", "Serial number that the guest sees, of up to 20 characters. A change needs a restart."),
    Setting("cache", "str", "Cache mode, such as V(none) or V(writeback).", field="cache"),
    Option("discard", "bool", "Whether the guest's TRIM frees space on the storage."),
    Setting("iothread", "bool", "Whether the disk has its own I/O thread.", field="iothread"),
    Setting("ssd", "bool", "Whether the guest sees an SSD.", field="ssd"),
    Setting("backup", "bool", "Whether backups include the disk.", field="backup"),
    Setting("replicate", "bool", "Whether replication includes the disk.", field="replicate"),
    Setting("aio", "str", "How QEMU does the disk's I/O.", choices=("io_uring", "native", "threads"), field="aio"),
    *_limits("mbps", "float", "MiB"),
    *_limits("iops", "int", "operations"),
)
EFI_DISK = (
    _DISK_STORAGE,
    Option("pre_enrolled_keys", "bool", "Whether a new disk gets the Secure Boot keys.", default=True, no_log=False),
)
TPM = (_DISK_STORAGE, Option("version", "str", "Version of a new TPM.", default="v2.0", choices=("v1.2", "v2.0")))

_DEVICE_STATE = Option("state", "str", "Whether the device exists.", default="present", choices=("present", "absent"))
NIC = (
    _slot("V(net0)"),
    _DEVICE_STATE,
    Setting("bridge", "str", "Bridge or SDN vnet. A new NIC needs it.", field="bridge"),
    Option("vlan", "int", "VLAN tag. V(0) means untagged."),
    Setting(
        "trunks",
        "list",
        "VLANs that pass through tagged, each an id or a range such as V(100-199). V([]) removes them.",
        elements="str",
        field="trunks",
    ),
    Setting("rate", "float", "Most megabytes per second. V(0) means no limit.", field="rate"),
    Setting("model", "str", "Model of the card. A new NIC is V(virtio) without it.", field="model"),
    Option("mac", "str", "MAC address. Without it, a NIC keeps the one it has or gets a new one."),
    Setting("firewall", "bool", "Whether Proxmox's firewall filters the NIC.", field="firewall"),
    Setting("mtu", "int", "MTU of a virtio NIC. V(1) takes the bridge's.", field="mtu"),
    Setting("queues", "int", "Number of packet queues.", field="queues"),
    Setting("link_down", "bool", "Whether the cable is pulled.", field="link_down"),
    Option("ip", "str", "IPv4 address with prefix length, or V(dhcp). Set through cloud-init."),
    Option("gateway", "str", "IPv4 gateway."),
    Option("ip6", "str", "IPv6 address with prefix length, V(dhcp) or V(auto). Set through cloud-init."),
    Option("gateway6", "str", "IPv6 gateway."),
)
_MAPPING = Setting("mapping", "str", "Name of the cluster's resource mapping.", field="mapping")
PCI = (
    _slot("V(hostpci0)"),
    _DEVICE_STATE,
    _MAPPING,
    Setting("pcie", "bool", "Whether it is a PCI Express device, which needs a V(q35) machine.", field="pcie"),
    Setting("primary_gpu", "bool", "Whether it is the guest's main display.", field="x-vga"),
    Setting("mdev", "str", "Type of mediated device.", field="mdev"),
)
USB = (_slot("V(usb0)"), _DEVICE_STATE, _MAPPING, Setting("usb3", "bool", "Whether it is USB 3.", field="usb3"))

DEVICES = (
    Option("disks", "list", "Disks and CD drives. Slots that are not listed stay.", elements="dict", options=DISK),
    Option("efi_disk", "dict", "The disk for UEFI variables. V({}) adds one.", options=EFI_DISK),
    Option("tpm", "dict", "The TPM. V({}) adds one.", options=TPM),
    Option("nics", "list", "Network cards. Slots that are not listed stay.", elements="dict", options=NIC),
    Option("pci", "list", "Mapped PCI devices.", elements="dict", options=PCI),
    Option("usb", "list", "Mapped USB devices.", elements="dict", options=USB),
)
