"""The options of the vm module under cloud_init."""

from __future__ import annotations

from .._core.options import Option
from .setting import Setting

CLOUD_INIT = (
    Setting("user", "str", "The account to create. Cloudbase-Init ignores it.", key="ciuser"),
    Option("password", "str", "The account's password, or its V($5$), V($6$) or bcrypt hash for Linux.", no_log=True),
    Option(
        "store_password",
        "str",
        "Proxmox stores a Windows password in clear text. V(unless_agent) keeps it from Proxmox if the VM is Windows "
        "and has a guest agent, through which the role C(windows_bootstrap) sets it.\n"
        "Without it, V(always). The playbook C(up) chooses by itself.",
        choices=("always", "unless_agent"),
        no_log=False,
    ),
    Option(
        "ssh_keys",
        "list",
        "Public keys that may log in to the account. One that is taken out stops working at the next restart.",
        elements="str",
        no_log=False,
    ),
    Option("dns_servers", "list", "Addresses of the DNS servers.", elements="str"),
    Option("search_domains", "list", "DNS search domains.", elements="str"),
    Setting("upgrade", "bool", "Whether packages are upgraded at first boot, as Proxmox presets.", key="ciupgrade"),
    Option(
        "user_data",
        "raw",
        "Cloud-config as a mapping or as text, or anything else that cloud-init or Cloudbase-Init reads. The VM's "
        "name, user, password and keys still apply. An Ignition or Talos config goes alone. At most 1 MiB. "
        "V('') removes it.\n"
        "B(This option uses SSH), as do the next three, unless O(cloud_init.delivery=iso).",
    ),
    Option("vendor_data", "raw", "Vendor data, in the same forms."),
    Option("network_data", "raw", "Network config, as a mapping or as text. It replaces the NICs' IP settings."),
    Option("meta_data", "raw", "Further meta-data, as a mapping or as text."),
    Option(
        "delivery",
        "str",
        "How that data reaches the guest. V(snippet) writes files on the node over SSH. V(iso) uploads a seed ISO "
        "through the API, in place of Proxmox's drive.\n"
        "Without it, a VM keeps the delivery that it has, and a new one gets V(snippet).",
        choices=("snippet", "iso"),
    ),
    Option(
        "storage",
        "str",
        "Storage for that data. Without it, V(local) for snippets, and a shared one for an ISO or with O(ha=true).",
    ),
    Option(
        "drive_storage",
        "str",
        "Storage of Proxmox's cloud-init drive. One that is elsewhere moves, for which the VM has to be off.\n"
        "Without it, a new drive goes where a new disk would.",
    ),
    Option(
        "reprovision",
        "str",
        "Any text. With one that it has not had before, the guest provisions itself again at its next start, and gets "
        "new host keys.\n"
        "A guest with custom data otherwise takes only edits of its login, name, network and C(bootcmd).",
    ),
)
