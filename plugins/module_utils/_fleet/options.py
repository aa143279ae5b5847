"""The options of the preflight module."""

from __future__ import annotations

from .._core.options import Option

OPTIONS = (
    Option(
        "vms",
        "list",
        "The fleet. Each entry holds options of M(drawbridge.proxmox.vm), without connection settings.",
        elements="raw",
        default=[],
    ),
    Option(
        "templates",
        "raw",
        "Templates that the run builds where they are missing, in the form of the variable C(cloud_templates).\n"
        "Only those that a VM clones are checked.",
    ),
    Option(
        "agent_commands",
        "list",
        "Names of the VMs in which, if they run Windows, commands will be run through the guest agent.",
        elements="str",
        default=[],
    ),
    Option("ignore", "list", "Codes of problems that are to be warnings.", elements="str", default=[]),
)
