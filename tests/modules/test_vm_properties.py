"""For seeded pairs of an existing VM and a wanted one: the plan is true, converges, and loses nothing."""

import random
import re

from support.modules import both_versions, config_of, in_this_process, vm, writes
from support.random_vms import existing, wanted

PAIRS_PER_VERSION = 160


def macs(config):
    return {key: re.search(r"(?i)([0-9a-f]{2}:){5}..", value)[0] for key, value in config.items() if key[:3] == "net"}


def disks(config):
    drives = {key: value for key, value in config.items() if re.fullmatch(r"(scsi|sata|virtio|unused)\d+", key)}
    return {key: value.split(",")[0] for key, value in drives.items()}


@in_this_process
@both_versions
def test_check_mode_predicts_the_run_which_converges_and_loses_nothing(pve, subtests):
    pve.cluster.set_timing(shutdown=0)
    pve.env["PROXMOX_TOKEN_ID"], pve.env["PROXMOX_TOKEN_SECRET"] = pve.cluster.add_root_token()
    for seed in range(PAIRS_PER_VERSION):
        with subtests.test(seed=seed):
            check_pair(pve, random.Random(f"{pve.cluster.version}/{seed}"), vmid=1000 + seed)
        vm(pve, vmid=1000 + seed, protection=False)
        vm(pve, vmid=1000 + seed, state="absent")  # A later one may have its address.


def check_pair(pve, rng, vmid):
    raw, task = existing(rng), {"vmid": vmid, "force_stop": True, **wanted(rng)}
    if task.get("ostype") == "win11" and "password" in task.get("cloud_init", {}):
        task["restart_if_pending"] = True  # A running VM is refused without it.
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=vmid, name=f"vm{vmid}", **raw)
    if rng.random() < 0.5:
        pve.cluster.call("POST", f"/nodes/pve1/qemu/{vmid}/status/start")
    before = config_of(pve, {"node": "pve1", "vmid": vmid})

    mark = len(pve.requests())
    predicted = vm(pve, **task, check=True)
    assert writes(pve, mark) == []
    real = vm(pve, **task)
    for key in ("changed", "steps", "diff", "node", "status", "pending"):
        assert real.get(key) == predicted.get(key), (key, raw, task)
    assert bool(writes(pve, mark)) == real["changed"]

    mark = len(pve.requests())
    assert vm(pve, **task)["steps"] == [], (raw, task)
    assert writes(pve, mark) == []

    after = config_of(pve, real)
    assert macs(before).items() <= macs(after).items()
    moved = {disk["slot"]: disk["storage"] for disk in task["disks"] if "storage" in disk}
    in_use = {*disks(after).values(), *disks(config_of(pve, real, current=1)).values()}
    for slot, volume in disks(before).items():
        assert volume in in_use or disks(after)[slot].startswith(f"{moved[slot]}:"), (slot, raw, task)
