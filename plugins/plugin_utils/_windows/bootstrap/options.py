"""The variables of the role windows_bootstrap."""

from __future__ import annotations

from ....module_utils._core.options import Option
from ..._controller.host_variables import Role

WINDOWS_BOOTSTRAP = Role(
    "windows_bootstrap",
    (
        Option(
            "admin_password",
            "raw",
            "The password of the built-in administrator, of up to 127 printable characters. The account is enabled "
            "too.\n"
            "The default is C(cloud_init.password) in C(provision_vm). If neither is set, the account is left alone.",
            no_log=True,
        ),
        Option(
            "update_password",
            "str",
            "V(always) sets the password again if something has changed it.\n"
            "V(on_create) sets it only once, for hosts on which LAPS takes over. Give those hosts a domain account "
            "to log in with.",
            default="always",
            choices=("always", "on_create"),
        ),
        Option(
            "method",
            "str",
            "How the role reaches the guest.\n"
            "V(agent) uses the QEMU guest agent, and needs no network.\n"
            "V(winrm) is for a template in which WinRM already works. It cannot change IP addresses.\n"
            "V(auto) is V(agent) if the VM has a guest agent configured, and otherwise V(winrm).\n"
            "V(none) skips the host.",
            default="auto",
            choices=("auto", "agent", "winrm", "none"),
        ),
        Option(
            "initial_password",
            "raw",
            "The template's administrator password, for the method V(winrm). It is tried if the guest rejects "
            "C(windows_bootstrap_admin_password).",
            no_log=True,
        ),
        Option(
            "name",
            "str",
            "The computer name, of at most 15 letters, digits and hyphens.\n"
            "The default is C(domain_controller_name), C(domain_join_name), or the inventory name up to its first "
            "dot.",
        ),
        Option(
            "credssp",
            "bool",
            "Whether WinRM accepts CredSSP.\n"
            "By default, CredSSP is turned on if C(ansible_winrm_transport) includes it, and is otherwise left "
            "alone.",
        ),
        Option(
            "http",
            "bool",
            "Whether to open an HTTP listener beside the HTTPS one. An existing listener is never removed.\n"
            "The default is true if the inventory sets port 5985 or the scheme V(http).",
        ),
        Option(
            "allow_from",
            "list",
            "The IP addresses and subnets from which the role's firewall rules allow WinRM. Behind bastions, list "
            "the last one.",
            default=["Any"],
            elements="str",
        ),
        Option(
            "disks",
            "list",
            "The data disks to bring online. Each is found by its serial number, and is formatted only if it is "
            "blank. An entry has these keys.\n"
            "C(slot) is a disk of the VM, such as V(scsi1).\n"
            "C(letter) is the drive letter, from V(D) to V(Z).\n"
            "C(label) is optional, and has up to 32 characters. An empty one removes the label.\n"
            "C(file_system) is optional, and is V(ntfs) or V(refs). By default, a blank disk gets NTFS.",
            default=[],
            elements="dict",
        ),
        Option(
            "extend",
            "bool",
            "Whether the system volume and the data volumes are extended when their disks have grown.",
            default=True,
        ),
        Option("timeout", "int", "Seconds to wait for the first boot, and again for a restart.", default=1200),
    ),
    others=("result",),
)
