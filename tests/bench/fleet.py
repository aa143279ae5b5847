"""Fifty VMs with user-data: the whole of up, and one task."""

from support.modules import config_of, guests, writes

from .rig import NODES, node_hosts, require
from .rows import faster, within

UP = "drawbridge.proxmox.up"
SIZE = 50


def declared(rig, count, **groups):
    hosts = {f"web{n:04}": {"id": 1000 + n, "node": NODES[n % len(NODES)]} for n in range(count)}
    vm = {
        "vmid": "{{ id }}",
        "node": "{{ node }}",
        "clone": "debian-13",
        "memory": 2048,
        "cpu": {"cores": 2},
        "cloud_init": {
            "user": "ops",
            "ssh_keys": [rig.env["LAB_SSH_PUBLIC_KEY"]],
            "user_data": {"packages": ["nginx"]},
        },
    }
    return {
        "all": {"children": {"vms": {"hosts": hosts, "vars": {"provision_owner": "lab", "provision_vm": vm}}, **groups}}
    }


def up(rig):
    times = {name: [] for name in ("ours first", "ours again", "peer first", "peer again")}
    with rig.peer_tunnel() as tunnel:
        for _round in rig.rounds:
            times["ours first"].append(rig.play(UP, declared(rig, SIZE)))
            times["ours again"].append(unchanged(rig, UP, declared(rig, SIZE)))
            _check_and_clear(rig)
            for run in ("peer first", "peer again"):
                times[run].append(rig.play("peer-up.yml", declared(rig, SIZE, nodes=node_hosts()), env=tunnel))
                rig.lab.cluster.refresh_stats()
            _check_and_clear(rig)
    yield faster(f"`up`, {SIZE} VMs, nothing to change", times["ours again"], times["peer again"], 10)
    yield faster(f"`up`, {SIZE} VMs, first run", times["ours first"], times["peer first"], 5)


def one_task(rig):
    inventory = declared(rig, SIZE)
    rig.play(UP, inventory)
    pairs = [(unchanged(rig, "vm.yml", inventory), rig.play("debug.yml", inventory)) for _round in rig.rounds]
    yield within(f"One `vm` task, {SIZE} unchanged hosts", *zip(*pairs, strict=True), 2, "`debug`")


def unchanged(rig, playbook, inventory):
    rig.lab.cluster.refresh_stats()
    mark = len(rig.lab.requests())
    seconds = rig.play(playbook, inventory)
    require(not writes(rig.lab, mark) and "changed: [" not in rig.output, "a rerun changed something")
    return seconds


def _check_and_clear(rig):
    lab, found = rig.lab, guests(rig.lab)
    require(len(found) == SIZE, f"there are {len(found)} VMs")
    for vm in found:
        config = config_of(lab, vm)
        name = config["cicustom"].partition("user=local:snippets/")[2].split(",")[0]
        user_data = (lab.dir / "nodes" / vm["node"] / "snippets" / name).read_text()
        right = (vm["status"], int(config["memory"]), int(config["cores"])) == ("running", 2048, 2)
        require(right and "nginx" in user_data and vm["name"] in user_data, f"{vm['name']} is not as declared")
        lab.cluster.call("POST", f"/nodes/{vm['node']}/qemu/{vm['vmid']}/status/stop")
        lab.cluster.call("DELETE", f"/nodes/{vm['node']}/qemu/{vm['vmid']}")
    for snippet in lab.dir.glob("nodes/*/snippets/*"):
        snippet.unlink()
    lab.cluster.refresh_stats()
