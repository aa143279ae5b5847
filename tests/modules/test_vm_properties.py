"""For seeded pairs of an existing VM and a wanted one: the plan is true, converges, and loses nothing."""

import random
import re

from support.keys import public_key
from support.modules import both_versions, config_of, in_this_process, vm, writes

PAIRS_PER_VERSION = 160
KEYS = [public_key("one"), public_key("two words")]


def some(rng, chance, **choices):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < chance}


def existing(rng):
    """Raw keys, in the spellings that people and other tools use."""
    always = {"scsi0": f"{rng.choice(['local-lvm', 'shared'])}:{rng.choice([1, 4])}", "net0": "virtio,bridge=vmbr0"}
    return always | some(
        rng,
        0.4,
        memory=[512, "current=2048"],
        cores=[1, 2],
        cpu=["host", "cputype=host,flags=+aes", "kvm64"],
        balloon=[0, 256],
        ostype=["l26", "win11"],
        machine=["q35", "pc"],
        agent=["0", "enabled=false,fstrim_cloned_disks=1"],
        scsi1=["local-lvm:2,backup=off,cache=writeback", "shared:1,discard=on,ssd=1"],
        sata0=["local-lvm:1"],
        ide2=["shared:cloudinit"],
        ide0=["none,media=cdrom"],
        net0=["e1000,bridge=vmbr1,tag=5,firewall=1", "model=virtio,bridge=vmbr0,mtu=9000"],
        net1=["virtio=bc:24:11:00:00:aa,bridge=vmbr1"],
        ipconfig0=["ip=dhcp", "gw=127.20.0.1,ip=127.20.0.30/16"],
        tags=["b;A", "prod"],
        description=["Old notes\nin two lines"],
        cipassword=["old password"],
        onboot=[0, 1],
        hotplug=["0", "disk,network", "usb"],
        startup=["order=2,up=5"],
    )


def wanted(rng):
    flag = [True, False]
    disks = [
        {"slot": slot, "size": rng.choice([4, "6G", "4608M"])}
        | some(rng, 0.3, storage=["local-lvm", "shared"], discard=flag, backup=flag, cache=["none", "writeback"])
        for slot in rng.sample(["scsi0", "scsi1", "sata0", "virtio2"], rng.randrange(3))
    ]
    disks += rng.choice([[], [], [{"slot": "ide0", "iso": "none"}]])
    if rng.random() < 0.2 and all(disk["slot"] != "scsi1" for disk in disks):
        disks.append({"slot": "scsi1", "state": "detached"})
    nics = [
        {"slot": slot, "bridge": rng.choice(["vmbr0", "vmbr1"])}
        | some(rng, 0.3, vlan=[0, 5, 9], model=["virtio", "e1000"], firewall=flag, ip=["dhcp", "127.20.0.40/16"])
        for slot in rng.sample(["net0", "net1", "net2"], rng.randrange(3))
    ]
    cloud_init = some(
        rng, 0.5, user=["ops"], password=["old password", "new"], ssh_keys=[KEYS, []], dns_servers=[["127.0.0.53"]]
    )
    return {"disks": disks, "nics": nics} | some(
        rng,
        0.25,
        state=["started", "stopped", "present"],
        node=["pve1", "pve2"],
        memory=["1G", 2048, "512M"],
        balloon=[0, "256M"],
        cpu=[{"cores": 2}, {"type": "host", "sockets": 2}, {"numa": True}],
        ostype=["l26", "win11"],
        machine=["q35"],
        serial=flag,
        display=["std", "virtio"],
        on_boot=flag,
        protection=flag,
        startup=[{"order": 1}, {"down_delay": 30}],
        boot_order=[["scsi0"], ["net0", "scsi0"]],
        tags=[["a", "b"], [], "Prod"],
        description=["New notes", "Old notes\nin two lines\n"],
        cloud_init=[cloud_init],
        config=[{"cpulimit": 1.5}, {"tablet": False}, {"rng0": "source=/dev/urandom"}],
        unset=[["hotplug"], ["net0.mtu"]],
        restart_if_pending=[True],
    )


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
