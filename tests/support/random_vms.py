"""Seeded VMs as a cluster may have them, and options that a user may give for them."""

from support.keys import public_key

KEYS = [public_key("one"), public_key("two words")]
FIELDS = [{"cpu.hidden": True, "vga.memory": 32}, {"scsi0.shared": 0, "agent.fstrim_cloned_disks": "yes"}]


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
        | some(rng, 0.2, aio=["threads", "io_uring"], mbps_rd=[0, 12.5], iops=[0, 500])
        for slot in rng.sample(["scsi0", "scsi1", "sata0", "virtio2"], rng.randrange(3))
    ]
    disks += rng.choice([[], [], [{"slot": "ide0", "iso": "none"}]])
    if rng.random() < 0.2 and all(disk["slot"] != "scsi1" for disk in disks):
        disks.append({"slot": "scsi1", "state": "detached"})
    nics = [
        {"slot": slot, "bridge": rng.choice(["vmbr0", "vmbr1"])}
        | some(rng, 0.3, vlan=[0, 5, 9], model=["virtio", "e1000"], firewall=flag, ip=["dhcp", "127.20.0.40/16"])
        | some(rng, 0.2, rate=[0, 12.5], trunks=[[], [7, "20-30"]])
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
        cpu=[{"cores": 2}, {"type": "host", "sockets": 2}, {"numa": True}, {"flags": ["-pcid", "+aes"]}],
        ostype=["l26", "win11"],
        machine=["q35"],
        serial=flag,
        display=["std", "virtio"],
        on_boot=flag,
        protection=flag,
        startup=[{"order": 1}, {"down_delay": 30}],
        boot_order=[["scsi0"], ["net0", "scsi0"]],
        tags=[["a", "b"], [], "Prod", ["+new", "-prod"]],
        keep_other_tags=flag,
        description=["New notes", "Old notes\nin two lines\n"],
        cloud_init=[cloud_init],
        config=[{"cpulimit": 1.5}, {"tablet": False}, {"rng0": "source=/dev/urandom"}, *FIELDS],
        unset=[["hotplug"], ["net0.mtu"]],
        restart_if_pending=[True],
    )
