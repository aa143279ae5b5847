"""Hundreds of VMs."""

import json
from functools import partial
from statistics import median
from urllib.parse import quote

from support.ansible import BIN
from support.crowd import add_vms, converge, place
from support.modules import guests

from .fleet import PLAN, declared, unchanged
from .rig import require
from .rows import faster, row, under, within

DOWN = "drawbridge.proxmox.down"
THOUSAND = 1000
PEER_CONCURRENCY = (8, 32, 128)


def growth(rig):
    seconds, requests = {}, {}
    for made, count in ((0, 100), (100, THOUSAND)):
        add_vms(rig.lab, range(made, count))
        converge(rig.lab, range(made, count), rig.scratch)
        plan = partial(unchanged, rig, PLAN, declared(rig, count))
        seconds[count], requests[count] = zip(*(rig.requests_of(plan) for _round in rig.rounds), strict=True)
    yield within("`plan`, 1,000 VMs: time", seconds[THOUSAND], seconds[100], 11, "100 VMs")
    yield within("The same: requests", requests[THOUSAND], requests[100], 11, "100 VMs", "requests")
    yield under("The same: peak memory of all its processes", rig.peak_mebibytes(plan), 500)


def down(rig):
    requests = {}
    for count, among, present in ((2, 30, range(0)), (20, 300, range(2, 30))):
        add_vms(rig.lab, (number for number in range(among) if number not in present))
        converge(rig.lab, range(count), rig.scratch)
        _seconds, requests[count] = rig.requests_of(partial(rig.play, DOWN, declared(rig, count), "-e", "confirm=true"))
        left = len(guests(rig.lab)), list(rig.lab.dir.glob("nodes/*/snippets/*"))
        require(left == (among - count, []), f"down left {left}")
    yield within("`down`, 20 VMs among 300", [requests[20]], [requests[2]], 12, "2 among 30", "requests")


def inventory(rig):
    _start_vms(rig)
    ours = [_list(rig, rig.file("ours.vms.yml", {"plugin": "drawbridge.proxmox.vms"})) for _round in rig.rounds]
    require(rig.lab.cluster.most_agent_calls_at_once() < 3, "agents held all three workers of a node")
    peer = {concurrency: [] for concurrency in PEER_CONCURRENCY}
    for _round in rig.peer_rounds:
        with rig.peer_tunnel() as tunnel:
            for concurrency, seconds in peer.items():
                seconds.append(_list(rig, rig.file("peer.proxmox.yml", _peer_source(rig, concurrency)), tunnel))
    best = min(peer, key=lambda concurrency: median(peer[concurrency] or [0]))
    yield faster("Inventory, 1,000 VMs with addresses", ours, peer[best], 2, f"peer with {best} threads")


def broker(rig):
    _start_vms(rig)
    source = rig.file("all.vms.yml", {"plugin": "drawbridge.proxmox.vms", "read_host_keys": True})
    rig.play("broker.yml", {"all": {"hosts": {}}}, "-i", source, "-u", "ops", "-e", f"scratch={rig.scratch}")
    first, second = (json.loads((rig.scratch / f"pass{n}.json").read_text()) for n in (1, 2))
    reached = {login["host"] for login in rig.lab.logins()} - {"bastion"}
    require(len(reached) == THOUSAND, f"{len(reached)} guests were reached")
    yield under("The broker's peak memory, SSH to 1,000 guests", second["broker_mib"], 200)
    for what in ("descriptors", "threads"):
        before, after = first[what], second[what]
        yield row(f"Its {what} after a second pass", after, f"first pass {before}", "", "no growth", after <= before)


def _start_vms(rig):
    add_vms(rig.lab, range(THOUSAND))
    keys = quote(rig.env["LAB_SSH_PUBLIC_KEY"], safe="")
    for each in map(place, range(THOUSAND)):
        where = f"/nodes/{each['node']}/qemu/{each['vmid']}"
        rig.lab.cluster.call("PUT", f"{where}/config", ciuser="ops", sshkeys=keys)
        rig.lab.cluster.call("POST", f"{where}/status/start")
    rig.lab.cluster.refresh_stats()


def _peer_source(rig, concurrency):
    address = "proxmox_agent_interfaces[1]['ip-addresses'][0] | split('/') | first"
    return {
        "plugin": "community.proxmox.proxmox",
        "url": f"https://{rig.env['PROXMOX_HOST']}:{rig.env['PROXMOX_PORT']}",
        "want_facts": True,
        "facts_concurrency": concurrency,
        "api_timeout": 60,
        "exclude_nodes": True,
        "compose": {"ansible_host": address},
    }


def _list(rig, source, env=None):
    listing = rig.scratch / "listing.json"
    seconds = rig.timed(BIN / "ansible-inventory", "-i", source, "--list", "--output", listing, env=env)
    hosts = json.loads(listing.read_text())["_meta"]["hostvars"].values()
    addresses = {json.dumps(each["ansible_host"]) for each in hosts if "ansible_host" in each}
    require(len(addresses) == THOUSAND, f"{source.name} gave {len(addresses)} addresses")
    return seconds
