"""The options of the vm module."""

from __future__ import annotations

from .._core.options import Option
from .._pve.guest.identity import UUID
from .cloud_init_options import CLOUD_INIT
from .device_options import DEVICES
from .setting import Setting

_IDENTITY = (
    Option(
        "name",
        "str",
        "Name of the VM. It finds the VM unless O(vmid) is given, and a new VM needs it.\n"
        "Without either, the task is for the VM of its host, which must exist and belong to C(provision_owner).",
    ),
    Option("vmid", "int", "Id of the VM. Without it, a new VM gets a free one."),
    UUID,
    Option("rename", "bool", "Give the VM O(vmid) the name O(name) instead of refusing the mismatch.", default=False),
    Option(
        "state",
        "str",
        "V(present) leaves the power as it is, and a new VM stopped.\n"
        "V(restarted) shuts down and starts, which applies pending changes.\n"
        "V(template) shuts down and converts, which cannot be undone.\n"
        "V(absent) pulls the plug, then destroys the VM, its disks and its user-data.",
        default="present",
        choices=("present", "started", "stopped", "restarted", "template", "absent"),
    ),
    Option(
        "node",
        "str",
        "Node to run on. A VM that is elsewhere migrates, live if it is running.\n"
        "Without it, new VMs spread over the eligible nodes in proportion to their uncommitted memory.",
    ),
    Option("pool", "str", "Resource pool that the VM belongs to."),
    Option(
        "ha",
        "bool",
        "Whether the VM is an HA resource, which the cluster starts on another node when its own fails.\n"
        "HA keeps it running or stopped as O(state) leaves it. V(false) takes it out of HA and leaves its power.",
    ),
    Option("owner", "str", "Mark a new VM as belonging to this owner, and refuse an existing VM without that mark."),
    Option("adopt", "bool", "Mark an existing VM for O(owner) instead of refusing it. Never removes.", default=False),
)

_ORIGIN = (
    Option("clone", "str", "Name or id of the template or VM to clone. It matters only while the VM does not exist."),
    Option("full_clone", "bool", "Copy the disks. Without it, a clone is linked wherever that is possible."),
    Option(
        "storage",
        "str",
        "Storage for a clone, which is then full, for new disks that name none, and for disks whose own storage the "
        "next O(node) lacks.",
    ),
)

_CPU = (
    Setting("cores", "int", "Cores per socket.", key="cores"),
    Setting("sockets", "int", "Number of sockets.", key="sockets"),
    Setting("type", "str", "CPU model, such as V(host) or V(x86-64-v3).", key="cpu", field="cputype"),
    Setting(
        "flags",
        "list",
        "CPU flags to turn on or off, such as V(+aes) or V(-pcid). V([]) removes them.",
        elements="str",
        key="cpu",
        field="flags",
    ),
    Setting("numa", "bool", "Whether the guest sees NUMA nodes.", key="numa"),
)

_STARTUP = (
    Setting("order", "int", "Position among the node's VMs; lower starts first.", key="startup", field="order"),
    Setting("up_delay", "int", "Seconds before the next VM starts.", key="startup", field="up"),
    Setting("down_delay", "int", "Seconds that the VM is given to shut down.", key="startup", field="down"),
)

_HARDWARE = (
    Setting("ostype", "str", "Guest system as Proxmox names it, such as V(l26) or V(win11).", key="ostype"),
    Option("cpu", "dict", "The processor.", options=_CPU),
    Option("memory", "raw", "Memory, such as V(4G). A bare number is MiB."),
    Option("balloon", "raw", "The least memory that ballooning may leave. V(0) removes the balloon device."),
    Setting("firmware", "str", "V(ovmf) is UEFI, and wants O(efi_disk).", choices=("seabios", "ovmf"), key="bios"),
    Option("machine", "str", "Machine type, such as V(q35). On Windows, the version that Proxmox pinned stays."),
    Setting("scsi_controller", "str", "SCSI controller, such as V(virtio-scsi-single).", key="scsihw"),
    Setting("display", "str", "Display, such as V(std), V(virtio) or V(serial0).", key="vga", field="type"),
    Option("serial", "bool", "Whether the first serial port exists, as a socket."),
    Setting("agent", "bool", "Whether Proxmox talks to a QEMU guest agent.", key="agent", field="enabled"),
    Option("boot_order", "list", "The slots to boot from, in order.", elements="str"),
    Setting("on_boot", "bool", "Whether the VM starts with its node.", key="onboot"),
    Option("startup", "dict", "The VM's place in its node's start-up.", options=_STARTUP),
    Setting("protection", "bool", "Whether Proxmox refuses to remove the VM and its disks.", key="protection"),
    Option(
        "tags",
        "list",
        "All the VM's tags, in lower case unless the cluster keeps case. V([]) removes them.\n"
        "V(+name) adds a tag and V(-name) removes one. A list of only those leaves the others.",
        elements="str",
    ),
    Option(
        "keep_other_tags",
        "bool",
        "Leave the tags that someone else added. The VM's notes record which ones O(tags) gave, so that one of those "
        "still goes when it leaves the list.",
    ),
    Option("description", "str", "The VM's notes. An ownership mark is kept below them."),
)

_RAW = (
    Option(
        "config",
        "dict",
        "Any other Proxmox key. Values compare by meaning, and keep their MAC or volume.\n"
        "A key with a dot, such as V(scsi0.werror), sets that one field, beside what the options give the device.",
    ),
    Option("unset", "list", "Proxmox keys to remove, or fields of them such as V(net0.mtu).", elements="str"),
)

_BEHAVIOUR = (
    Option(
        "restart_if_pending",
        "bool",
        "Restart a running VM whose changes need it, or would pull out one of its NICs, instead of warning.",
        default=False,
    ),
    Option("shutdown_timeout", "int", "Seconds that the guest is given to shut down.", default=180),
    Option("force_stop", "bool", "Pull the plug after O(shutdown_timeout) instead of failing.", default=False),
    Option(
        "wait_for_address",
        "str",
        "Wait until a running guest has an address: V(ipv4), V(ipv6), V(any), or one in a subnet.\n"
        "V(auto) waits for the address that cloud-init is to set, or else for IPv4. V(linux) does the same, "
        "but does not wait for a Windows guest, whose address may be set later.",
    ),
    Option(
        "wait_for_cloud_init",
        "bool",
        "Wait until cloud-init has finished in a Linux guest that is booting, and return the guest's host keys.\n"
        "Without a guest agent, wait until SSH answers at its static address.",
        default=False,
    ),
    Option(
        "accept_cloud_init_failure",
        "bool",
        "Keep a guest whose cloud-init has failed as it is. That is recorded on the VM, so give it once.\n"
        "Until then, O(wait_for_cloud_init) fails in every run, unless the guest has been provisioned afresh.",
        default=False,
    ),
    Option(
        "check_address",
        "bool",
        "Before a Linux VM starts, see whether SSH already answers at its static address. A VM without a guest agent "
        "is then not started, and that host key is never taken for the guest's.\n"
        "Without it, the same as O(wait_for_cloud_init).",
    ),
    Option("timeout", "int", "Seconds that each Proxmox task, lock or wait for the guest may take.", default=600),
)

OPTIONS = (
    *_IDENTITY,
    *_ORIGIN,
    *_HARDWARE,
    *DEVICES,
    Option("cloud_init", "dict", "First-boot settings. A VM without a cloud-init drive gets one.", options=CLOUD_INIT),
    *_RAW,
    *_BEHAVIOUR,
)

# They make no sense in a declaration, so only a task of the module has them.
TASK_OPTIONS = (
    Option("create", "bool", "Whether a VM that does not exist is made. With V(false), the task fails.", default=True),
    Option(
        "grow",
        "list",
        "Existing disks to enlarge, each as V(scsi0:40G) for that size, or as V(scsi0:+10G) for that much more.\n"
        "The second form grows the disk B(on every run).",
        elements="str",
    ),
)
