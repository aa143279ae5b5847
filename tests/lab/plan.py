"""The lab's fixed addresses, and the settings that its two processes share."""

import sys
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Literal

GATEWAY = "127.20.0.1"
BASTIONS = {"bastion": "127.20.0.2", "bastion2": "127.20.0.3"}
DOMAIN_CONTROLLER = "127.20.0.10"
NODES = {"pve1": "127.20.0.11", "pve2": "127.20.0.12", "pve3": "127.20.0.13"}
FIRST_LEASE = IPv4Address("127.20.1.1")
PREFIX = 16

# What gives each SSH host its own name, accounts and files: root's namespaces, a user namespace, or nothing.
Isolation = Literal["root", "user", "none"]


class LabUnavailable(Exception):
    """A part of the lab can't start; the text says why."""


@dataclass(frozen=True)
class Settings:
    directory: str
    pve: int
    rtt: float
    direct: bool
    windows: bool
    image: str | None  # the directory of a real Debian image, for Linux guests under QEMU
    isolation: Isolation
    entrances: dict[str, int]  # by bastion, the descriptor of its listening socket, which is made outside the namespace

    @property
    def private_network(self) -> bool:
        return self.isolation == "root" and not self.direct


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)
