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
        "The SSH bastions to go through, in ProxyJump syntax, such as V(ops@a.example.com:2222,b.example.com).\n"
        "Or a list of hops, each such a string or a mapping with C(host), C(port), C(user), C(private_key_file), "
        "C(private_key), C(passphrase), C(password) and C(host_keys).\n"
        "A hop may have alternatives, as V(a.example.com|b.example.com), as a list in C(host), or as a list in the "
        "list of hops. When one goes away, the next is used.\n"
        "The API, SFTP, guest SSH and WinRM all take this route. V(none) means no bastion.\n"
        "If unset, each takes the C(ProxyJump) or C(ProxyCommand) that the SSH configuration has for its host.",
    ),
    Option(
        "socks_proxy",
        "str",
        "A SOCKS5 proxy in front of the whole route, as V(socks5://user:password@proxy.example.com:1080). The login "
        "and the port are optional. The proxy resolves names.",
        no_log=True,
    ),
    Option(
        "ssh_config",
        "path",
        "The OpenSSH client configuration to read in place of the user's and the system's, as with C(ssh -F).",
    ),
    Option(
        "ssh_user",
        "str",
        "The Linux account on the nodes. If unset, the C(User) in the SSH configuration, or else C(root).",
    ),
    Option("ssh_port", "int", "The SSH port of the nodes. If unset, the C(Port) in the SSH configuration, or else 22."),
    Option(
        "ssh_private_key_file",
        "path",
        "A private key for every hop that is given none of its own. It is offered before those of the SSH agent and "
        "the SSH configuration.",
        no_log=False,
    ),
    Option("ssh_private_key", "str", "Like C(ssh_private_key_file), but the key's text.", no_log=True),
    Option("ssh_passphrase", "str", "The passphrase of an encrypted private key.", no_log=True),
    Option("ssh_password", "str", "The password of the account on the nodes. Never sent to a bastion.", no_log=True),
    Option(
        "ssh_sudo",
        "bool",
        "Read and write snippets with C(sudo), for an account on the nodes that may not write their directory. "
        "docs/how-to/snippets.md has the narrow rules that it needs.",
    ),
    Option(
        "ssh_host_key_checking",
        "str",
        "V(strict) refuses a host whose key is not known. V(accept-new) records the key of a new host and refuses a "
        "changed one. V(off) accepts any key that is not revoked.\n"
        "If unset, C(StrictHostKeyChecking) in the SSH configuration decides, and C(ask) means V(strict).",
        choices=HOST_KEY_POLICIES,
        no_log=False,
    ),
    Option(
        "ssh_timeout",
        "int",
        "Seconds to wait for an SSH server to answer. It does not limit how long a command runs.\n"
        "If unset, connecting may take the C(ConnectTimeout) in the SSH configuration or else 20, and an open "
        "connection may be silent for 45.",
    ),
    Option("node_addresses", "dict", "The SSH address of each node, by node name, where the cluster's own won't do."),
    Option(
        "node_socks_proxy", "str", "Like C(socks_proxy), but only for SSH to nodes without C(bastion).", no_log=True
    ),
    Option("node_ssh_agent", "bool", "V(false) offers none of the SSH agent's keys to the nodes."),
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
