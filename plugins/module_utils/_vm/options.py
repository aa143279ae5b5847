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
        "The name of the VM. The VM is looked up by it unless O(vmid) is given, and a new VM needs one.\n"
        "A task with neither works on the VM of its inventory host, which must exist and belong to "
        "C(provision_owner).",
    ),
    Option("vmid", "int", "The id of the VM. By default, a new VM gets a free one."),
    UUID,
    Option(
        "rename",
        "bool",
        "If the VM with this O(vmid) has another name, rename it to O(name). Otherwise the task fails.",
        default=False,
    ),
    Option(
        "state",
        "str",
        "V(present) neither starts nor stops the VM. A new VM stays off.\n"
        "V(started) starts it, and V(stopped) shuts it down.\n"
        "V(restarted) shuts it down and starts it again, which applies pending changes.\n"
        "V(template) shuts it down and converts it to a template. That cannot be undone.\n"
        "V(absent) powers it off without a shutdown, and destroys it with its disks and its cloud-init files.",
        default="present",
        choices=("present", "started", "stopped", "restarted", "template", "absent"),
    ),
    Option(
        "node",
        "str",
        "The node that the VM runs on. A VM on another node is migrated, live if it is running.\n"
        "By default, new VMs are spread over the suitable nodes, in proportion to the memory that each has left to "
        "assign.",
    ),
    Option("pool", "str", "The resource pool that the VM belongs to."),
    Option(
        "ha",
        "bool",
        "V(true) makes the VM a high-availability (HA) resource, which the cluster starts on another node if its own "
        "fails. HA keeps it running or stopped, according to O(state).\n"
        "V(false) takes it out of HA, and neither starts nor stops it.",
    ),
    Option(
        "owner",
        "str",
        "A name that says who manages the VM. It is written into a new VM's notes as an ownership mark. An existing "
        "VM without this owner's mark is refused.",
    ),
    Option(
        "adopt",
        "bool",
        "Take over an existing VM that lacks the mark of O(owner), instead of refusing it. It never allows such a VM "
        "to be removed.",
        default=False,
    ),
)

_ORIGIN = (
    Option(
        "clone",
        "str",
        "The name or id of the template or VM to clone. It is used when the VM is created.\n"
        "Changing it later leaves the VM alone, until you run the playbook C(rebuild).",
    ),
    Option(
        "full_clone",
        "bool",
        "V(true) copies the disks. By default, the clone is a linked clone wherever that is possible.",
    ),
    Option(
        "storage",
        "str",
        "The storage for a clone, which makes it a full clone, and for new disks that have no storage of their own.\n"
        "When the VM migrates to a O(node) that lacks a disk's storage, that disk moves here too.",
    ),
)

_CPU = (
    Setting("cores", "int", "The number of cores per socket.", key="cores"),
    Setting("sockets", "int", "The number of sockets.", key="sockets"),
    Setting("type", "str", "The CPU model, such as V(host) or V(x86-64-v3).", key="cpu", field="cputype"),
    Setting(
        "flags",
        "list",
        "CPU flags to turn on or off, such as V(+aes) or V(-pcid). V([]) removes all flags.",
        elements="str",
        key="cpu",
        field="flags",
    ),
    Setting("numa", "bool", "Whether the guest sees NUMA nodes.", key="numa"),
)

_STARTUP = (
    Setting(
        "order",
        "int",
        "The position in the node's start-up order. Lower numbers start first.",
        key="startup",
        field="order",
    ),
    Setting("up_delay", "int", "Seconds that the node waits before it starts the next VM.", key="startup", field="up"),
    Setting("down_delay", "int", "Seconds that the node gives this VM to shut down.", key="startup", field="down"),
)

_HARDWARE = (
    Setting(
        "ostype",
        "str",
        "The guest's operating system, by Proxmox VE's name for it, such as V(l26) for Linux or V(win11).",
        key="ostype",
    ),
    Option("cpu", "dict", "The number and kind of CPUs.", options=_CPU),
    Option("memory", "raw", "The amount of memory, such as V(4G). A number without a unit is in MiB."),
    Option(
        "balloon",
        "raw",
        "The minimum memory that ballooning leaves to the guest, such as V(1G). V(0) removes the balloon device.",
    ),
    Setting(
        "firmware",
        "str",
        "V(seabios) is a legacy BIOS. V(ovmf) is UEFI, and should come with an O(efi_disk).",
        choices=("seabios", "ovmf"),
        key="bios",
    ),
    Option(
        "machine",
        "str",
        "The machine type, such as V(q35). A Windows VM keeps the machine version that Proxmox VE has fixed for it.",
    ),
    Setting("scsi_controller", "str", "The SCSI controller, such as V(virtio-scsi-single).", key="scsihw"),
    Setting("display", "str", "The display, such as V(std), V(virtio) or V(serial0).", key="vga", field="type"),
    Option(
        "serial",
        "bool",
        "Whether the VM has the serial port C(serial0), as a socket. Cloud images use it as their console.",
    ),
    Setting(
        "agent",
        "bool",
        "Whether Proxmox VE talks to a QEMU guest agent in the VM. It does not install the agent.",
        key="agent",
        field="enabled",
    ),
    Option("boot_order", "list", "The devices to boot from, in order, such as V([scsi0, net0]).", elements="str"),
    Setting("on_boot", "bool", "Whether the VM starts when its node boots.", key="onboot"),
    Option(
        "startup", "dict", "When the VM starts and stops, in relation to the other VMs of its node.", options=_STARTUP
    ),
    Setting("protection", "bool", "Whether Proxmox VE refuses to remove the VM and its disks.", key="protection"),
    Option(
        "tags",
        "list",
        "The VM's tags. The list replaces those that it has, and V([]) removes them all. Write them in lower case, "
        "unless the cluster's tags are case-sensitive.\n"
        "V(+name) adds one tag and V(-name) removes one. A list with only such entries leaves the other tags alone.",
        elements="str",
    ),
    Option(
        "keep_other_tags",
        "bool",
        "Keep the tags that people or other tools have added. The VM's notes record which tags came from O(tags), so "
        "a tag that you take out of that list is still removed.",
    ),
    Option(
        "description",
        "str",
        "The VM's notes, as the web interface shows them. The ownership mark is kept below your text.",
    ),
)

_RAW = (
    Option(
        "config",
        "dict",
        "Any key of the VM's configuration that has no option here, by Proxmox VE's name, such as V({cpulimit: "
        "1.5}). Values are compared by meaning, not as text, and a device keeps its MAC address or volume.\n"
        "A key with a dot, such as V(scsi0.werror), sets one field of a device and leaves its other fields alone.",
    ),
    Option(
        "unset",
        "list",
        "Configuration keys to remove, such as V(startup), or single fields, such as V(net0.mtu). Use Proxmox VE's "
        "names.",
        elements="str",
    ),
)

_BEHAVIOUR = (
    Option(
        "restart_if_pending",
        "bool",
        "Restart a running VM if a change takes effect only after a restart, or would unplug one of its NICs. "
        "Otherwise you get a warning.",
        default=False,
    ),
    Option("shutdown_timeout", "int", "Seconds to wait for the guest to shut down.", default=180),
    Option(
        "force_stop",
        "bool",
        "Power the VM off if it has not shut down within O(shutdown_timeout). Otherwise the task fails.",
        default=False,
    ),
    Option(
        "wait_for_address",
        "str",
        "Wait until the running guest has an IP address. Give V(ipv4), V(ipv6), V(any), or a subnet such as "
        "V(192.0.2.0/24).\n"
        "V(auto) waits for the static address that you declared, or else for any IPv4 address.\n"
        "V(linux) is like V(auto), but does not wait for a Windows guest, whose address may be set later.",
    ),
    Option(
        "wait_for_cloud_init",
        "bool",
        "Wait until cloud-init has finished in a Linux guest that is booting, and return the guest's SSH host keys.\n"
        "If the VM has no guest agent, wait until SSH answers at its static IP address.",
        default=False,
    ),
    Option(
        "accept_cloud_init_failure",
        "bool",
        "Accept a guest in which cloud-init has failed. This is recorded on the VM, so set it for one run.\n"
        "Until then, O(wait_for_cloud_init) fails in every run, unless cloud-init has run again from the start.",
        default=False,
    ),
    Option(
        "check_address",
        "bool",
        "Before a Linux VM starts, check whether another machine already answers SSH at its static IP address. If "
        "one does, its host key is never trusted as the guest's, and a VM without a guest agent is not started.\n"
        "The default is true in C(provision_vm), and otherwise the value of O(wait_for_cloud_init).\n"
        "Static addresses are also compared with those that other guests have configured, unless you set V(false).",
    ),
    Option(
        "timeout",
        "int",
        "The longest wait, in seconds, for each Proxmox VE task, for a lock, or for the guest.",
        default=600,
    ),
)

OPTIONS = (
    *_IDENTITY,
    *_ORIGIN,
    *_HARDWARE,
    *DEVICES,
    Option(
        "cloud_init",
        "dict",
        "The settings that cloud-init, or Cloudbase-Init on Windows, applies in the guest. A VM without a cloud-init "
        "drive gets one.",
        options=CLOUD_INIT,
    ),
    *_RAW,
    *_BEHAVIOUR,
)

# They make no sense in a declaration, so only a task of the module has them.
TASK_OPTIONS = (
    Option(
        "create",
        "bool",
        "Whether to create the VM if it does not exist. With V(false), the task fails instead.",
        default=True,
    ),
    Option(
        "grow",
        "list",
        "Existing disks to enlarge. V(scsi0:40G) grows the disk to that size.\n"
        "V(scsi0:+10G) adds that much, and does so B(on every run).",
        elements="str",
    ),
)
