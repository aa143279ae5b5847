"""What of an edit waits, and how it gets into the guest."""

import random
import subprocess
from dataclasses import replace
from urllib.parse import quote

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.cloud_record import (
    CloudRecord,
    cloud_record,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.records import CLOUD, with_records
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.arrival.marks import key_digests, marks_of
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.arrival.plan import DriveEdit, born, edited
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.arrival.scripts import boothook
from support.keys import public_key

KEYS = [public_key(f"key{number}") for number in range(4)]
DATA = {"packages": ["nginx"]}


def sshkeys(*keys):
    return quote("\n".join(keys), safe="") or None


VM = Vm(
    100,
    "pve1",
    {"name": "web", "net0": "virtio=BC:24:11:00:00:01", "ipconfig0": "ip=dhcp", "sshkeys": sshkeys(KEYS[0])},
    running=True,
)


def drive(way="hook", data=None, **more):
    data = DATA if data is None else data
    return DriveEdit(way, {"user": marks_of("user", data)}, user_data=data, **more)


@pytest.mark.parametrize(
    ("config", "edit", "waits", "covers", "lacking"),
    [
        ({}, drive(), "", "", ""),
        ({"memory": "4096", "net0": "virtio=BC:24:11:00:00:01,tag=5"}, drive(), "", "", ""),
        ({"net0": "virtio=BC:24:11:00:00:02"}, drive(), "net0", "net0", ""),
        ({"name": "db"}, drive(), "name", "", ""),
        ({"name": "db"}, drive("none"), "name", "", ""),
        ({"name": "db", "cicustom": "user=a:b"}, drive("none"), "", "", "name"),
        ({"ciuser": "ops", "nameserver": "::1"}, drive(), "ciuser nameserver", "ciuser nameserver", ""),
        ({"ciuser": "ops"}, drive("anew"), "ciuser", "", ""),
        ({"ciuser": "ops"}, drive("none"), "", "", "ciuser"),
        ({"ciuser": "ops", "sshkeys": None}, drive(hides=frozenset({"user"})), "", "", ""),
        ({"ipconfig0": "ip6=auto"}, drive(hides=frozenset({"network"})), "", "", ""),
        ({"ipconfig0": "ip6=auto", "sshkeys": None}, drive("foreign"), "ipconfig0", "", ""),
        ({"ciupgrade": "0"}, drive(), "", "", ""),
        ({}, drive(data={**DATA, "bootcmd": ["true"]}), "bootcmd", "", ""),
        ({}, drive(data={**DATA, "ssh_authorized_keys": KEYS[1:]}), "sshkeys", "sshkeys", ""),
        ({}, drive(data="#cloud-config\npackages: [nginx]  # the same"), "", "", ""),
        ({}, drive(data={"packages": ["caddy"]}), "", "", "user_data"),
        ({}, drive(data=""), "", "", ""),
        ({}, drive(data="#!/bin/sh", ids=("a", "a.1")), "reprovision", "", ""),
        ({}, drive("foreign", "#!/bin/sh", ids=("a", "a.1")), "", "", "user_data"),
        ({"ipconfig0": "ip6=auto"}, drive("none", ids=("a", "a.1")), "ipconfig0 reprovision", "", ""),
        ({"ostype": "win11", "sshkeys": sshkeys(KEYS[1])}, drive("anew"), "sshkeys", "", ""),
        ({"ostype": "win11", "sshkeys": None}, drive("anew"), "", "", "sshkeys"),
        ({"ostype": "win11", "sshkeys": sshkeys(KEYS[1]), "cicustom": "user=a:b"}, drive("anew"), "", "", "sshkeys"),
        ({"ostype": "win11", "agent": "1", "ipconfig0": "ip6=auto"}, drive("anew"), "", "", ""),
        ({"ostype": "win11", "ipconfig0": "ip6=auto"}, drive("anew", "#ps1"), "ipconfig0 user_data", "", ""),
    ],
)
def test_what_waits(config, edit, waits, covers, lacking):
    record = edited(born(drive()), VM, VM.with_config(config), edit)
    assert (sorted(record.waits), sorted(record.covers), record.lacking) == tuple(
        map(str.split, (waits, covers, lacking))
    )


@pytest.mark.parametrize(("arrives", "covers"), [(False, {"ciuser", "nameserver"}), (True, {"nameserver"})])
def test_a_boothook_takes_over_what_the_last_has_not_done(arrives, covers):
    vm = VM.with_config({"ciuser": "ops"})
    first = edited(born(drive()), VM, vm, drive())
    first = first.with_arrived(first.waits) if arrives else first
    assert edited(first, vm, vm.with_config({"nameserver": "::1"}), drive()).covers == covers


def test_a_reprovision_that_is_taken_back_brings_nothing():
    other = {"packages": ["caddy"]}
    asked = edited(born(drive()), VM, VM, drive(data=other, ids=("a", "a.1")))
    undone = edited(asked, VM, VM, drive(data=other, ids=("a.1", "a")))
    assert (undone.waits, undone.lacking) == (set(), ["user_data"])


@pytest.mark.parametrize("way", ["hook", "anew"])
def test_a_key_that_a_rollback_has_brought_back_is_not_taken_away(way):
    rotated = edited(born(drive()), VM, VM.with_config({"sshkeys": sshkeys(KEYS[1])}), drive(way))
    assert rotated.retired and not edited(rotated, VM, VM, drive(way)).retired


def test_a_removal_is_still_owed_once_the_boothook_has_gone():
    after = VM.with_config({"sshkeys": None})
    assert edited(edited(born(drive()), VM, after, drive()), after, after, drive("anew")).blocked == {"removed_sshkeys"}


def test_an_account_that_user_data_named_is_remembered():
    record = edited(born(drive(data={"user": "alice"})), VM, VM, drive(data={"user": {"name": "bob"}}))
    assert record.accounts == {"alice", "bob"}


def test_a_new_disk_has_all_that_is_on_the_drive():
    record = edited(born(drive()), VM, VM.with_config({"sshkeys": None}), drive("anew", {"packages": []}))
    assert record.on_a_new_disk(VM).lacking == sorted(record.on_a_new_disk(VM).waits) == []


@pytest.mark.parametrize("seed", range(50))
def test_after_any_edits_a_boot_leaves_the_guest_with_just_the_declared_keys(seed):
    chance = random.Random(seed)
    vm, record, guest, stamp, declared = VM, born(drive()), key_digests(KEYS[:1]), "", KEYS[:1]
    for _step in range(12):
        match chance.choice(["keys", "keys", "user", "stop", "boot"]):
            case "keys" | "user" as what:
                declared = chance.sample(KEYS, chance.randrange(3)) if what == "keys" else declared
                after = vm.with_config({"sshkeys": sshkeys(*declared), "ciuser": f"u{chance.randrange(2)}"})
                record, vm = edited(record, vm, after, drive()), after
            case "stop":
                vm = replace(vm, running=False)
            case "boot":
                if record.edit != stamp:
                    guest -= record.retired
                    guest |= key_digests(declared) if record.covers & {"sshkeys", "ciuser"} else set()
                vm, record, stamp = replace(vm, running=True), record.with_arrived(record.waits), record.edit
                assert guest == key_digests(declared)
        record = record if vm.running else record.with_arrived(record.waits)
        stored = vm.with_config({"description": with_records("", {CLOUD: record.as_fields()}, 100, None)})
        assert cloud_record(stored) == record
        assert edited(record, vm, vm, drive()) == record


def test_the_stored_marks_keep_their_digests():
    assert marks_of("user", {**DATA, "bootcmd": ["true"], "ssh_authorized_keys": ["ssh-ed25519 AAAAC3 x"]}) == {
        "bootcmd_fb98164a",
        "user_87395bc5",
        "key_4b8f0fdda857",
    }


def test_a_users_text_stays_text_in_the_boothook():
    login = {"user": {"name": "o'ps $(x)"}, "password": "$6$'`x`", "ssh_authorized_keys": ['ssh-rsa AAAA "ü" {0} \\']}
    record = CloudRecord(edit="1", covers=frozenset({"ciuser"}), retired=frozenset("a"), accounts=frozenset({"a'b;c"}))
    hook = boothook(record, {**login, "runcmd": ["true"]})
    subprocess.run(["sh", "-n"], input=hook, text=True, check=True)
    writing = hook[hook.index("printf %s '") : hook.index(' >"$CLOUD_CFG"')]
    config = yaml.safe_load(subprocess.run(["sh"], input=writing, text=True, capture_output=True, check=True).stdout)
    assert login.items() <= config.items() and "runcmd" not in config
