"""The options of the module preflight, and what the private modules _plan and _provision add to it and to vm."""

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
PLAN_OPTIONS = (
    Option("origins", "list", "For each of O(vms), the layer that gave each value.", elements="dict"),
    Option("template_owner", "str", "Whose O(templates) these are."),
    Option("ask_guests", "bool", "Whether to ask the running guests for their addresses and keys.", default=False),
    Option("owners", "list", "The owners whose other VMs are listed as orphans.", elements="str"),
    Option("job", "str", "The roll whose steps are planned too.", choices=("restart", "rebuild", "patch")),
    Option("patch", "list", "Names of the VMs that have tasks to be patched with.", elements="str"),
    Option("rebuild", "list", "Names of VMs that are to be rebuilt although they are not due.", elements="str"),
    Option("fingerprints", "bool", "Whether a digest will be made of the plan.", default=False),
)
PROVISION_OPTIONS = (
    Option("origins", "dict", "The layer that gave each value."),
    Option("planned", "dict", "The VM's entry in the fleet's plan, if there is one."),
    Option("bound", "bool", "Whether any step that O(planned) lacks is refused, and not only a harmful one."),
    Option("defers", "bool", "Whether a VM that has to restart, or that owes its checks, is left to the roll."),
    Option("rolling", "bool", "Whether this is a stage of the VM's roll."),
    Option("held", "dict", "The C(name) of the VM's template if that is missing, with its failure if it has failed."),
)
