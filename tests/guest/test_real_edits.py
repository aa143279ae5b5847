"""Edits of the login and the network, on real Debian guests with a real cloud-init."""

import json
import os
from pathlib import Path

import pytest

from lab import Lab
from lab.keys import make_key
from lab.qemu.hypervisor import forwarded
from support.ansible import playbook
from support.fleet import UP, inventory, plan
from support.logins import log_in

OLD, NEW, OWN = map(make_key, ("old", "new", "own"))
HASH = "$6$salt$" + "a" * 86
RUNCMD = {"runcmd": ["echo ran >>/var/lib/runs"], "users": [{"name": "guest"}]}
# By host: its custom data, and the last byte of its first address.
HOSTS = {
    "by-snippet": ({"user_data": RUNCMD}, 31),
    "by-iso": ({"user_data": "#!/bin/sh\necho ran >>/var/lib/runs", "delivery": "iso"}, 41),
    "by-proxmox": ({}, 51),
}
LOOK = "sudo sh -c 'cat /etc/ssh/ssh_host_*.pub; cat /var/lib/runs; true'"


def address(host, moved):
    return f"192.0.2.{HOSTS[host][1] + moved}"


def fleet(moved, **login):
    def declared(host):
        nic = {"slot": "net0", "bridge": "vmbr0", "ip": f"{address(host, moved)}/24", "gateway": "192.0.2.1"}
        cloud_init = {"upgrade": False, "dns_servers": [f"192.0.2.{3 + moved}"], **HOSTS[host][0], **login}
        return {"provision_vm": {"clone": "debian-13", "timeout": 1500, "nics": [nic], "cloud_init": cloud_init}}

    return inventory({host: declared(host) for host in HOSTS}, roll_batch=3)


def run(lab, name, hosts):
    done = playbook(lab.env, name, inventory=hosts)
    assert done.rc == 0, done.output


def over_ssh(lab, host, key, user, command="true", *, moved=True):
    return log_in(lab, key, user, forwarded(address(host, moved)), command)


@pytest.fixture(scope="module")
def lab():
    with Lab(image=Path(os.environ["GUEST_IMAGE"])) as lab:
        yield lab


@pytest.fixture(scope="module")
def before(lab, tmp_path_factory):
    """What each guest showed before its edit and its restart."""
    run(lab, UP, fleet(False, ssh_keys=[OLD.public]))
    first = f"echo {OWN.public} >>.ssh/authorized_keys; ! id guest >/dev/null || sudo userdel guest; {LOOK}"
    seen = {host: over_ssh(lab, host, OLD, "debian", first, moved=False) for host in HOSTS}
    edited = fleet(True, ssh_keys=[NEW.public], user="ops", password=HASH)
    run(lab, UP, edited)
    assert all(each["restart"] for each in plan(lab, edited, tmp_path_factory.mktemp("plan"))[1]["vms"])
    run(lab, "drawbridge.proxmox.restart", edited)
    document = plan(lab, edited, tmp_path_factory.mktemp("plan"))[1]
    assert not document["drift"], json.dumps(document)
    return seen


@pytest.mark.parametrize("host", HOSTS)
def test_the_new_key_logs_in_at_the_new_address_and_only_the_old_one_is_refused(lab, before, host):
    tries = [(NEW, "ops"), (OLD, "ops"), (OLD, "debian"), (OLD, "root"), (OWN, "debian")]
    assert [over_ssh(lab, host, *each) is not None for each in tries] == [True, False, False, False, True]


@pytest.mark.parametrize("host", HOSTS)
def test_the_password_and_the_dns_server_arrive(lab, before, host):
    shown = over_ssh(lab, host, NEW, "ops", "sudo grep ^ops: /etc/shadow")
    assert shown.startswith(f"ops:{HASH}:")
    assert "192.0.2.4" in over_ssh(lab, host, NEW, "ops", "sudo netplan get")


@pytest.mark.parametrize("host", ["by-snippet", "by-iso"])
def test_the_host_keys_stay_and_nothing_of_the_first_boot_is_done_again(lab, before, host):
    assert before[host].endswith("\nran\n") and before[host].count("ran\n") == 1
    assert over_ssh(lab, host, NEW, "ops", f"{LOOK}; getent passwd guest || :") == before[host]
