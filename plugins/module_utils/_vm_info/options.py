"""The options of the vm_info module. The inventory plugin shares most of them."""

from __future__ import annotations

from .._core.options import Option
from .._pve.guest.model import HALTED

FILTERS = (
    Option(
        "name",
        "list",
        "Only VMs with one of these names. V(*), V(?) and V([0-9]) are wildcards, and case counts.",
        elements="str",
    ),
    Option("vmid", "list", "Only VMs with one of these ids.", elements="int"),
    Option("node", "list", "Only VMs on one of these nodes.", elements="str"),
    Option("pool", "list", "Only VMs in one of these pools. It needs C(Pool.Audit) on them.", elements="str"),
    Option("tags", "list", "Only VMs that have all of these tags.", elements="str"),
    Option(
        "status",
        "str",
        "Only VMs in this state. One that is powered on but stands still is not V(running), and has QEMU's state.",
        default="any",
        choices=("any", "running", "stopped", *HALTED),
    ),
    Option("owner", "str", "Only VMs that carry the ownership mark of this owner."),
)

AGENT_OPTIONS = (
    Option(
        "ask_agents",
        "bool",
        "Ask the guest agents of running VMs for their addresses, at most two at a time on each node.\n"
        "An agent that is enabled but silent costs 3 s. With V(false), only static cloud-init addresses are known.",
        default=True,
    ),
    Option(
        "read_host_keys",
        "bool",
        "Read an SSH host key through each agent that answers, except on Windows.",
        default=False,
        no_log=False,
    ),
)

OPTIONS = (
    *FILTERS,
    Option("template", "bool", "V(true) gives only templates, and V(false) none. If omitted, both kinds."),
    *AGENT_OPTIONS,
    Option("short", "bool", "Return RV(listing), with a line for each VM, in place of RV(vms).", default=False),
)
