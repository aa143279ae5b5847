"""Windows VMs as a test needs to find them, made without Ansible. Each has a number, as in `domain.inventory`."""

import itertools
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.account import AccountRecord
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.ledger import Ledger
from lab import Lab
from support.domain import LOCAL_PASSWORD, accounts, address, disk, modify
from support.forks import cluster_of
from support.modules import vm
from support.winrm import Guest, join

_NUMBERS = itertools.count(20)


def make_vm(lab: Lab, **options: Any) -> int:
    """A guest that is started needs `await_winrm`."""
    number = next(_NUMBERS)
    declared = {
        "name": f"vm{number}",
        "owner": "lab",
        "clone": "windows-2025-ready",
        "state": "started",
        "nics": [{"slot": "net0", "ip": f"{address(number)}/16"}],
        "cloud_init": {"password": LOCAL_PASSWORD, "dns_servers": [lab.env["LAB_DC_ADDRESS"]]},
    }
    vm(lab, **declared | options)
    return number


def await_winrm(lab: Lab, *numbers: int) -> None:
    for number in numbers:
        poll = f"until timeout 1 bash -c ': </dev/tcp/{address(number)}/5985'; do sleep 0.2; done"
        assert lab.run_inside(["bash", "-c", poll]).returncode == 0


def join_by_hand(lab: Lab, *numbers: int) -> None:
    join(lab, *(Guest(f"vm{number}", address(number), disk(lab, number)) for number in numbers))


def add_account(lab: Lab, dn: str, more: str = "") -> None:
    """A computer account that no machine has used."""
    name = dn.removeprefix("CN=").partition(",")[0]
    record = f"dn: {dn}\nchangetype: add\nobjectClass: computer\nsAMAccountName: {name}$\nuserAccountControl: 4096\n"
    modify(lab, record + more)


def claim_account(lab: Lab, number: int, name: str | None = None) -> None:
    """Leave the record and the mark that the role's own join does."""
    name, cluster = name or f"vm{number}", cluster_of(lab)
    account, ledger = accounts(lab)[name], Ledger(cluster, Lookup(cluster, 60).find(f"vm{number}", None))
    ledger.write(AccountRecord(lab.env["LAB_DOMAIN"], name, account["objectSid"]))
    modify(lab, f"dn: {account['dn']}\nchangetype: modify\nreplace: description\ndescription: {ledger.holder().mark}\n")
