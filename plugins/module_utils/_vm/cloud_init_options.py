"""The options of the vm module under cloud_init."""

from __future__ import annotations

from .._core.options import Option
from .setting import Setting

CLOUD_INIT = (
    Setting("user", "str", "The account to create in the guest. Cloudbase-Init ignores it.", key="ciuser"),
    Option(
        "password",
        "str",
        "The account's password. For Linux it may also be a V($5$), V($6$) or bcrypt hash.",
        no_log=True,
    ),
    Option(
        "store_password",
        "str",
        "Proxmox VE stores a Windows password in clear text. With V(unless_agent), the password of a Windows VM with "
        "a guest agent is not sent to Proxmox VE, and the role C(windows_bootstrap) sets it through the agent.\n"
        "The default is V(always) in a task. The playbook C(up) uses V(unless_agent) where it runs that role.",
        choices=("always", "unless_agent"),
        no_log=False,
    ),
    Option(
        "ssh_keys",
        "list",
        "The public keys that may log in to the account. A key that you remove stops working after the next restart.",
        elements="str",
        no_log=False,
    ),
    Option("dns_servers", "list", "The IP addresses of the DNS servers.", elements="str"),
    Option("search_domains", "list", "The DNS search domains.", elements="str"),
    Setting(
        "upgrade",
        "bool",
        "Whether packages are upgraded at the first boot. Proxmox VE does so by default.",
        key="ciupgrade",
    ),
    Option(
        "user_data",
        "raw",
        "Your own cloud-config, as a mapping or as text, or anything else that cloud-init or Cloudbase-Init reads, "
        "up to 1 MiB. V('') removes it.\n"
        "The VM's name, user, password and keys still apply, except with an Ignition or Talos configuration, which "
        "is passed on alone.\n"
        "B(This option needs SSH to the node), unless O(cloud_init.delivery=iso). So do O(cloud_init.vendor_data), "
        "O(cloud_init.network_data) and O(cloud_init.meta_data).",
    ),
    Option("vendor_data", "raw", "Vendor data, in the same forms as O(cloud_init.user_data)."),
    Option(
        "network_data",
        "raw",
        "A network configuration, as a mapping or as text. It replaces the IP settings in O(nics).",
    ),
    Option("meta_data", "raw", "Additional meta-data, as a mapping or as text."),
    Option(
        "delivery",
        "str",
        "How your user, vendor, network and meta-data reach the guest.\n"
        "V(snippet) writes them as files on the node, over SSH.\n"
        "V(iso) uploads them as a small ISO through the API. That seed ISO replaces Proxmox VE's cloud-init drive.\n"
        "By default, an existing VM keeps its method and a new VM uses V(snippet).",
        choices=("snippet", "iso"),
    ),
    Option(
        "storage",
        "str",
        "The storage for the snippets or the seed ISO. The default is V(local) for snippets. For an ISO, or with "
        "O(ha=true), it is a shared storage.",
    ),
    Option(
        "drive_storage",
        "str",
        "The storage of Proxmox VE's cloud-init drive. A drive on another storage is moved, for which the VM must be "
        "off or restart.\n"
        "By default, a new drive goes where a new disk would.",
    ),
    Option(
        "reprovision",
        "str",
        "Set this to any new text, such as a date, to make cloud-init run again from the beginning at the VM's next "
        "start. The guest then gets new SSH host keys.\n"
        "Without that, a guest with your own cloud-init data picks up only changes to its login, name, network and "
        "C(bootcmd).",
    ),
)
