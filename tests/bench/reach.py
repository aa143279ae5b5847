"""A first command on fifty guests: our connection, which has to find them, against Ansible's, which is told."""

import json
from pathlib import Path

from support.ansible import BIN
from support.modules import writes

from .fleet import SIZE, UP, declared
from .rig import require
from .rows import faster, row

_PYTHON = {"ansible_python_interpreter": "/usr/bin/python3"}


def ping(rig):
    fleet = declared(rig, SIZE)
    rig.play(UP, fleet)
    rig.lab.cluster.refresh_stats()
    fleet["all"]["vars"] = {"ansible_connection": "drawbridge.proxmox.ssh", **_PYTHON}
    inventories = {"ours": rig.file("ours.json", fleet), "peer": rig.file("peer.json", _written_out(rig))}
    seconds, requests = {"ours": [], "peer": []}, 0
    for number in rig.rounds:
        for side in sorted(inventories, reverse=number % 2):
            mark = len(rig.lab.requests())
            seconds[side].append(rig.timed(BIN / "ansible", "-i", inventories[side], "all", "-m", "ping"))
            require(rig.output.count('"pong"') == SIZE and not writes(rig.lab, mark), f"{side} did not only ping")
            requests = max(requests, len(rig.lab.requests()) - mark)
    yield faster(f"`ping`, {SIZE} hosts, from cold", seconds["ours"], seconds["peer"], 1, "`ssh`")
    yield row("The same: requests per host", f"{requests / SIZE:.2f}", "", "", "at most 4", requests <= 4 * SIZE)


def _written_out(rig):
    """Ansible's plugin is given every address and key. Ours reads no known_hosts for a guest that it pins."""
    source = rig.file("all.vms.yml", {"plugin": "drawbridge.proxmox.vms", "read_host_keys": True})
    rig.timed(BIN / "ansible-inventory", "-i", source, "--list", "--output", listing := rig.scratch / "listing.json")
    found = json.loads(listing.read_text(), object_hook=lambda each: each.get("__ansible_unsafe", each))
    hosts = found["_meta"]["hostvars"]
    known = Path(rig.scratch, "known_hosts")
    known.write_text("".join(f"{each['ansible_host']} {each['proxmox_host_keys'][0]}\n" for each in hosts.values()))
    arguments = f"-o ProxyJump=bastion -o UserKnownHostsFile={known}"
    shared = {"ansible_connection": "ansible.builtin.ssh", "ansible_user": "ops", "ansible_ssh_common_args": arguments}
    addresses = {name: {"ansible_host": each["ansible_host"]} for name, each in hosts.items()}
    return {"all": {"vars": {**shared, **_PYTHON}, "hosts": addresses}}
