"""For seeded fleets and edits: a run makes exactly the changes that its plan listed, and the next plan is empty."""

import random

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.mark import without_mark
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.values import DRIVE, fields_of, same
from support.fleet import applied, planned
from support.modules import both_versions, config_of, guests, in_this_process, vm, writes
from support.random_vms import existing, wanted

FLEETS, SIZE = 10, 4
# What Proxmox changes by itself in the wake of another change.
DERIVED = {"digest", "boot", "machine", "vmgenid", "unused"}


@in_this_process
@both_versions
def test_a_run_makes_exactly_the_changes_of_its_plan(pve, subtests):
    pve.cluster.set_timing(shutdown=0)
    pve.env["PROXMOX_TOKEN_ID"], pve.env["PROXMOX_TOKEN_SECRET"] = pve.cluster.add_root_token()
    for seed in range(FLEETS):
        rng = random.Random(f"{pve.cluster.version}/{seed}")
        with subtests.test(seed=seed):
            fleet = [host(pve, rng, number) for number in range(SIZE)]
            check_run(pve, fleet)
            check_run(pve, [edited(rng, options) for options in fleet])
        for guest in guests(pve):
            vm(pve, vmid=guest["vmid"], protection=False)
            vm(pve, vmid=guest["vmid"], state="absent")


def host(pve, rng, number):
    """A VM that is to be adopted, or a new one."""
    options = {"name": f"vm{number}", "owner": "lab", "force_stop": True, "check_address": False, **wanted(rng)}
    if options.get("ostype") == "win11":
        options["restart_if_pending"] = True  # A running VM is refused a password without it.
    if rng.random() < 0.35:
        sized = [{**disk, "size": 30} if disk["slot"] == "scsi0" else disk for disk in options["disks"]]
        return {**options, "clone": "debian-13", "disks": sized}
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=1000 + number, name=options["name"], **existing(rng))
    if rng.random() < 0.5:
        pve.cluster.call("POST", f"/nodes/pve1/qemu/{1000 + number}/status/start")
    return {**options, "adopt": True}


def edited(rng, options):
    edits = {name: value for name, value in wanted(rng).items() if name not in ("disks", "nics", "ostype", "node")}
    return options if rng.random() < 0.3 else {**options, **edits, "restart_if_pending": True}


def state(pve):
    return {
        each["name"]: {**config_of(pve, each), "node": each["node"], "status": each["status"]} for each in guests(pve)
    }


def check_run(pve, fleet):
    before, mark = state(pve), len(pve.requests())
    first, again = (planned(pve, fleet, ignore=["duplicate_address"]) for _time in range(2))
    assert (first["problems"], writes(pve, mark)) == ([], []), fleet
    assert len({str([entry["fingerprint"] for entry in each["plan"]["vms"]]) for each in (first, again)}) == 1
    for options, entry in zip(fleet, first["plan"]["vms"], strict=True):
        result = applied(pve, options, entry)
        assert result["steps"] == [step["summary"] for step in entry["steps"]], (result, options)
    after = state(pve)
    for entry in first["plan"]["vms"]:
        check_changes(entry, before.get(entry["name"]), after[entry["name"]])
    for entry, later in zip(
        first["plan"]["vms"], planned(pve, fleet, ignore=["duplicate_address"])["plan"]["vms"], strict=True
    ):
        assert (later["action"], later["changes"], later["steps"]) == ("none", [], [])
        assert entry["restart"] or not later["restart"]


def check_changes(entry, before, after):
    listed = {change["key"]: change for change in entry["changes"]}
    assert entry["action"] == "create" if before is None else entry["action"] in ("none", "update", "adopt")
    for key, change in listed.items():
        assert key == "clone" or holds(key, change["after"], after.get(key)), (change, after)
        assert before is None or holds(key, change["before"], before.get(key)), (change, before)
    if before is not None:
        changed = {
            key for key in {*before, *after} if not same(key, text(key, before.get(key)), text(key, after.get(key)))
        }
        unlisted = {key for key in changed - set(listed) if key.rstrip("0123456789") not in DERIVED}
        assert (unlisted, set(listed) - changed - {"cipassword"}) == (set(), set()), (entry, before, after)


def text(key, value):
    return None if value is None else without_mark(str(value)) if key == "description" else str(value)


def holds(key, shown, stored):
    """Whether Proxmox has the value that the plan shows, but for what it chooses itself and what the plan hides."""
    if shown is None or stored is None or key in ("cipassword", "sshkeys"):
        return (shown is None) == (not text(key, stored))
    if not (DRIVE.fullmatch(key) or key.startswith("net")):
        return same(key, str(shown), text(key, stored)) or key in DERIVED
    expected, actual = fields_of(key, shown), fields_of(key, stored)
    if not actual.get("file", "").endswith(expected.pop("format", "")):
        return False
    storages = [fields.pop("file", "").partition(":")[0] for fields in (expected, actual)]
    return storages[0] == storages[1] and expected.items() <= actual.items()
