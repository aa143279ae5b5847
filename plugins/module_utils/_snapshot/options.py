"""The options of the snapshot module."""

from __future__ import annotations

from .._core.options import Option
from .._pve.guest.identity import UUID

OPTIONS = (
    Option("name", "str", "Name of the VM. It finds the VM unless O(vmid) is given."),
    Option("vmid", "int", "Id of the VM. If O(name) is given too, the VM must have that name."),
    UUID,
    Option(
        "owner",
        "str",
        "Whose VM it is, as in C(provision_owner). Another owner's VM of that name is passed over, and one without "
        "this owner's mark is refused.",
    ),
    Option(
        "snapshot",
        "str",
        "Name of the snapshot, of 2 to 40 letters, digits, V(_) and V(-). It starts with a letter.",
        required=True,
    ),
    Option(
        "state",
        "str",
        "V(present) takes the snapshot unless one has that name. V(absent) removes it.\n"
        "V(rolled_back) powers the VM off and returns its disks and config to the snapshot. "
        "B(All that was written since is lost.) It does so on every run.",
        default="present",
        choices=("present", "absent", "rolled_back"),
    ),
    Option("description", "str", "Notes on the snapshot. An empty string removes them. If omitted, they stay."),
    Option(
        "ram", "bool", "Save a running VM's memory in a new snapshot, so that a rollback resumes it.", default=False
    ),
    Option(
        "start",
        "bool",
        "Whether the VM runs after a rollback. If omitted, it runs if it ran before.\n"
        "A snapshot with memory always resumes the VM, so V(false) is refused for it.",
    ),
    Option("timeout", "int", "Seconds that each Proxmox task or lock may take.", default=600),
)
