"""The settings that choose and secure an SSH route. None means unset, so that the SSH config can decide."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .options import Option

HOST_KEY_POLICIES = ("strict", "accept-new", "off")

SSH_SETTINGS: tuple[Option, ...] = (
    Option(
        "bastion",
        "raw",
        "The SSH bastions (jump hosts) to go through, written as for C(ProxyJump), such as "
        "V(ops@a.example.com:2222,b.example.com). The API, SFTP, SSH to guests and WinRM all use them. V(none) means "
        "no bastion.\n"
        "It may also be a list of hops. Each is such a string, or a mapping with C(host), C(port), C(user), "
        "C(private_key_file), C(private_key), C(passphrase), C(password) and C(host_keys).\n"
        "To fail over between bastions, write a hop as V(a.example.com|b.example.com), give a list as its C(host), "
        "or make the hop itself a list.\n"
        "By default, each connection uses the C(ProxyJump) or C(ProxyCommand) that your SSH configuration has for "
        "its host.",
    ),
    Option(
        "socks_proxy",
        "str",
        "A SOCKS5 proxy through which the first bastion is reached, or every host if there is no bastion. Write it "
        "as V(socks5://user:password@proxy.example.com:1080). The login and the port are optional. The proxy "
        "resolves host names.",
        no_log=True,
    ),
    Option(
        "ssh_config",
        "path",
        "An OpenSSH configuration file to read instead of C(~/.ssh/config) and the system's, as with C(ssh -F).",
    ),
    Option(
        "ssh_user",
        "str",
        "The Linux account on the Proxmox VE nodes. The default is the C(User) in your SSH configuration, or else "
        "C(root).",
    ),
    Option(
        "ssh_port",
        "int",
        "The SSH port of the nodes. The default is the C(Port) in your SSH configuration, or else 22.",
    ),
    Option(
        "ssh_private_key_file",
        "path",
        "A private key for every bastion, node and guest that has no key setting of its own. It is tried before the "
        "keys of your SSH agent and your SSH configuration.",
        no_log=False,
    ),
    Option("ssh_private_key", "str", "Like C(ssh_private_key_file), but the key's text.", no_log=True),
    Option("ssh_passphrase", "str", "The passphrase of an encrypted private key.", no_log=True),
    Option(
        "ssh_password", "str", "The password of the account on the nodes. It is never sent to a bastion.", no_log=True
    ),
    Option(
        "ssh_sudo",
        "bool",
        "Read and write snippets with C(sudo), for an account on the nodes that cannot write to the snippet "
        "directory. docs/how-to/snippets.md has the sudo rules for it.",
    ),
    Option(
        "ssh_host_key_checking",
        "str",
        "V(strict) refuses a host whose key is not known. V(accept-new) records the key of a new host and refuses a "
        "changed one. V(off) accepts any key that is not revoked.\n"
        "By default, C(StrictHostKeyChecking) in your SSH configuration decides, and its C(ask) counts as V(strict).",
        choices=HOST_KEY_POLICIES,
        no_log=False,
    ),
    Option(
        "ssh_timeout",
        "int",
        "Seconds to wait for an SSH server to answer. It does not limit how long a command runs.\n"
        "By default, connecting may take 20 seconds, or the C(ConnectTimeout) in your SSH configuration, and an open "
        "connection may be silent for 45 seconds.",
    ),
    Option(
        "node_addresses",
        "dict",
        "Maps node names to the addresses for SSH, such as V({pve1: 192.0.2.11}). Set it if the addresses that the "
        "cluster reports cannot be reached.",
    ),
    Option(
        "node_socks_proxy",
        "str",
        "Like C(socks_proxy), but only for SSH to the nodes, and only if neither C(bastion) nor C(socks_proxy) is set.",
        no_log=True,
    ),
    Option("node_ssh_agent", "bool", "V(false) keeps the keys of your SSH agent from being offered to the nodes."),
)

_FOR_NODES_ONLY = (
    "ssh_user",
    "ssh_port",
    "ssh_password",
    "ssh_sudo",
    "node_addresses",
    "node_socks_proxy",
    "node_ssh_agent",
)
ROUTE_SETTINGS = tuple(option for option in SSH_SETTINGS if option.name not in _FOR_NODES_ONLY)

_HOP_SECRETS = ("private_key", "passphrase", "password")


def secrets_in(settings: Mapping[str, Any]) -> set[str]:
    """Return every secret among the SSH settings, those inside a list of bastions included."""
    found = [settings.get(option.name) for option in SSH_SETTINGS if option.no_log]
    found += (hop.get(name) for hop in _mappings_in(settings.get("bastion")) for name in _HOP_SECRETS)
    return {str(secret) for secret in found if secret}


def _mappings_in(value: object) -> list[Mapping[str, Any]]:
    if isinstance(value, (list, tuple)):
        return [mapping for item in value for mapping in _mappings_in(item)]
    return [value] if isinstance(value, Mapping) else []
