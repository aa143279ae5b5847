"""Batches, the roll record, and when a VM is due."""

import random

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.account import AccountRecord
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.mark import notes_of, with_account
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.due import why_due
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.record import Roll, Side, roll_of
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.slots import replaced_slots
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.steps import keep
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.batches import Turn, batches_of

MARK = "drawbridge.proxmox: v1 owner=lab vmid=100 uuid=a"
SOURCE = "drawbridge.proxmox source: v1 vmid=100 uuid=a id=9000 identity=t name=debian"
LINKED = "zfs:base-9000-disk-0/vm-100-disk-0"


def described(*lines, **config):
    return Vm(
        100, "pve1", {"smbios1": "uuid=a", "description": "\n\n".join(lines), "scsi0": "lvm:vm-100-disk-0", **config}
    )


def template(vmid, uuid):
    return Vm(vmid, "pve1", {"smbios1": f"uuid={uuid}"})


@pytest.mark.parametrize(
    ("turns", "batches"),
    [
        ([Turn(host) for host in "abc"], "a b c"),
        ([Turn(host, "2") for host in "abc"], "ab c"),
        ([Turn(host, "50%") for host in "abcde"], "ab cd e"),
        ([Turn(host, "1%") for host in "ab"], "a b"),
        ([*(Turn(host, "100%", "db") for host in "ab"), Turn("c", "100%")], "ac b"),
        ([Turn("a", "3"), Turn("b", "3"), Turn("c", "3", unfinished=True)], "c ab"),
        ([Turn("a"), *(Turn(host, "50%") for host in "bcde"), Turn("f")], "a bc de f"),
    ],
)
def test_batches(turns, batches):
    assert " ".join(map("".join, batches_of(turns))) == batches


def test_no_batch_breaks_a_limit_or_holds_two_of_a_spread():
    for seed in range(300):
        rng = random.Random(seed)
        turns = {
            str(n): Turn(str(n), rng.choice("1239"), rng.choice([None, "x", "y"]), rng.random() < 0.2)
            for n in range(rng.randrange(12))
        }
        batches = [[turns[host] for host in batch] for batch in batches_of(list(turns.values()))]
        assert sorted(turn.host for batch in batches for turn in batch) == sorted(turns)
        for batch in batches:
            spreads = [turn.spread for turn in batch if turn.spread]
            assert len(batch) <= min(int(turn.limit) for turn in batch) and len(set(spreads)) == len(spreads)
        owing = [{turn.unfinished for turn in batch} for batch in batches]
        assert owing == [{True}] * owing.count({True}) + [{False}] * owing.count({False})


@pytest.mark.parametrize(
    ("vm", "clone", "candidates", "reason"),
    [
        (described(SOURCE, MARK), "debian", [template(9000, "t")], None),
        (described(SOURCE, MARK), "renamed", [template(9000, "t")], None),
        (described(SOURCE, MARK), "debian", [template(9001, "u"), template(9000, "t")], None),
        (described(SOURCE, MARK), "Debian", [], None),
        (described(SOURCE, MARK), "9000", [], None),
        (described(SOURCE, MARK), "debian", [template(9000, "u")], "debian was built anew"),
        (described(SOURCE, MARK), "ubuntu", [], "it is a clone of debian, not of ubuntu"),
        (described(SOURCE.replace("100", "101"), MARK), "ubuntu", [template(9001, "u")], None),
        (described(MARK), "ubuntu", [template(9001, "u")], None),
        (described(MARK, scsi0=LINKED), "debian", [template(9000, "t")], None),
        (described(MARK, scsi0=LINKED), "gone", [], None),
        (described(MARK, scsi0=LINKED), "ubuntu", [template(9001, "u")], "it is a clone of VM 9000, not of ubuntu"),
        (described(f"{MARK} adopted=1", scsi0=LINKED), "ubuntu", [template(9001, "u")], None),
        (described(MARK, scsi1=LINKED), "ubuntu", [template(9001, "u")], None),
    ],
)
def test_due(vm, clone, candidates, reason):
    assert why_due(vm, clone, candidates) == reason


@pytest.mark.parametrize(
    ("config", "slots"),
    [
        ({"boot": "order=ide2;scsi0;net0", "ide2": "none,media=cdrom"}, {"scsi0": "scsi0"}),
        ({"boot": "order=virtio3", "virtio3": "lvm:x"}, {"virtio3": "scsi0"}),
        ({"bootdisk": "sata0", "sata0": "lvm:x", "efidisk0": "lvm:y"}, {"sata0": "scsi0", "efidisk0": "efidisk0"}),
        ({"boot": "order=scsi0;scsi1", "scsi1": "lvm:x"}, {"scsi0": "scsi0"}),
        ({"boot": "order=scsi1;scsi0", "scsi1": "lvm:x"}, None),
        ({"sata0": "lvm:x"}, None),
        ({"boot": "order=net0"}, None),
    ],
)
def test_the_boot_disk_is_never_guessed(config, slots):
    if slots:
        assert replaced_slots(described(**config), described()) == slots
    else:
        with pytest.raises(Failure, match="boot_disk_unclear"):
            replaced_slots(described(**config), described())


def test_the_record_reads_back_and_outlasts_an_account_record():
    old = Side({"scsi0": f"{LINKED},size=8G,ssd=1"}, {"name": "a b=c"}, {"cloud_init": "failed"})
    roll = Roll(
        "swap",
        "d b\nx=1",
        ("agent", "network"),
        True,
        True,
        True,
        "pve1",
        {"scsi0": "unused255"},
        old,
        Side({"tpmstate0": "x:y"}),
    )
    vm = described(keep(roll).edits[0].render(described("Mine", SOURCE, MARK)))
    later = described(with_account(vm, AccountRecord("corp", "DB")))
    assert (roll_of(later), notes_of(later), later.config["description"].splitlines()[-1]) == (roll, "Mine", MARK)
    assert SOURCE in later.config["description"]


@pytest.mark.parametrize("kind", ["source", "roll"])
def test_a_later_format_is_refused(kind):
    vm = described(f"drawbridge.proxmox {kind}: v2 vmid=100", MARK)
    with pytest.raises(Failure, match="mark_too_new"):
        why_due(vm, "a", []) or roll_of(vm)
