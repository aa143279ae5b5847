"""Fifty VMs with user-data: up, plan, and one task."""

from support.crowd import place, settings
from support.modules import config_of, guests, writes

from .rig import node_hosts, require
from .rows import faster, within

UP = "drawbridge.proxmox.up"
PLAN = "drawbridge.proxmox.plan"
SIZE = 50


def declared(rig, count, **groups):
    hosts = {each["name"]: {"id": each["vmid"], "node": each["node"]} for each in map(place, range(count))}
    vm = {"vmid": "{{ id }}", "node": "{{ node }}", **settings(rig.lab)}
    return {
        "all": {"children": {"vms": {"hosts": hosts, "vars": {"provision_owner": "lab", "provision_vm": vm}}, **groups}}
    }


def up(rig):
    inventory = declared(rig, SIZE)
    first, peer, floor, again = [], [], [], {UP: [], PLAN: []}
    for _round in rig.rounds:
        first.append(rig.play(UP, inventory))
        for playbook, seconds in again.items():
            seconds.append(unchanged(rig, playbook, inventory))
        floor.append(rig.play("debug.yml", inventory))
        _check_and_clear(rig)
    for name, playbook in (("up", UP), ("plan", PLAN)):
        yield within(f"`{name}`, {SIZE} VMs, nothing to change", again[playbook], floor, 2, "`debug`")
    for _round in rig.peer_rounds:
        with rig.peer_tunnel() as tunnel:
            peer.append(rig.play("peer-up.yml", declared(rig, SIZE, nodes=node_hosts()), env=tunnel))
        _check_and_clear(rig)
    yield faster(f"`up`, {SIZE} VMs, first run", first, peer, 8)


def one_task(rig):
    inventory = declared(rig, SIZE)
    rig.play(UP, inventory)
    pairs = [(unchanged(rig, "vm.yml", inventory), rig.play("debug.yml", inventory)) for _round in rig.rounds]
    yield within(f"One `vm` task, {SIZE} unchanged hosts", *zip(*pairs, strict=True), 2, "`debug`")


def unchanged(rig, playbook, inventory):
    rig.lab.cluster.refresh_stats()
    mark = len(rig.lab.requests())
    seconds = rig.play(playbook, inventory, "-e", "plan_fail_on_drift=true")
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
