"""Hundreds of VMs in a lab, made without Ansible."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import execute
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.broker import broker_socket

NODES = ("pve1", "pve2", "pve3")
OWNER = "lab"


def place(number):
    return {"name": f"web{number:04}", "vmid": 1000 + number, "node": NODES[number % len(NODES)]}


def settings(lab):
    cloud_init = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "user_data": {"packages": ["nginx"]}}
    return {"clone": "debian-13", "memory": 2048, "cpu": {"cores": 2}, "cloud_init": cloud_init}


def add_vms(lab, numbers):
    """Plain clones with our mark, by requests that no log shows."""
    for number in numbers:
        name, vmid, node = place(number).values()
        mark = f"drawbridge.proxmox: v1 owner={OWNER} vmid={vmid}"
        lab.cluster.call("POST", "/nodes/pve1/qemu/9000/clone", newid=vmid, name=name, target=node, description=mark)
        # Among a thousand random MACs, two are now and then the same.
        nic = f"virtio=BC:24:11:00:{number.to_bytes(2).hex(':')},bridge=vmbr0"
        lab.cluster.call("PUT", f"/nodes/{node}/qemu/{vmid}/config", net0=nic)
    lab.cluster.refresh_stats()


def converge(lab, numbers, run, state="started", forks=32):
    """One task of the vm module, with a thread for each fork."""
    invocation = Invocation(broker_socket=broker_socket, sharing=Sharing(run, secrets.token_hex()))

    def one(number):
        options = {**place(number), **settings(lab), "owner": OWNER, "state": state}
        return execute(VM, {**options, **resolve_settings(options, {}, lab.env)}, invocation)

    with ThreadPoolExecutor(forks) as threads:
        failures = [result["msg"] for result in threads.map(one, numbers) if result.get("failed")]
    assert not failures, failures[0]
    lab.cluster.refresh_stats()
