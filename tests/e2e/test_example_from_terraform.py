"""examples/from-terraform, by its README, on VMs that are made as the bpg provider makes those of its main.tf."""

import re
from urllib.parse import quote

from support.examples import Example
from support.manual import ROOT
from support.modules import config_of, guests, vm, writes

DECLARED = re.findall(
    r'(\w+) += { node = "(\w+)", role = "(\w+)", memory = (\d+), disk = (\d+), address = "192.0.2.(\d+)" }',
    (ROOT / "examples/from-terraform/terraform/main.tf").read_text(),
)
# The provider spells out its defaults.
SETTINGS = {
    "agent": "enabled=1,fstrim_cloned_disks=0,type=virtio",
    "balloon": 0,
    "ciuser": "ops",
    "cores": 2,
    "cpu": "cputype=x86-64-v2-AES",
    "net0": "model=virtio,bridge=vmbr0,firewall=0",
    "numa": 0,
    "onboot": 1,
    "sockets": 1,
}
DISK = "aio=io_uring,backup=1,cache=none,discard=on,iothread=0,replicate=1,ssd=0"


def as_terraform_does(lab):
    call, key = lab.cluster.call, quote(lab.env["LAB_SSH_PUBLIC_KEY"], safe="")
    for vmid, (name, node, role, memory, size, number) in enumerate(DECLARED, start=101):
        path, address = f"/nodes/{node}/qemu/{vmid}", f"gw=127.20.0.1,ip=127.20.0.{number}/24"
        call("POST", "/nodes/pve1/qemu/9000/clone", newid=vmid, name=name, target=node, full=1)
        call("POST", f"{path}/move_disk", disk="scsi0", storage="local-lvm", delete=1)
        call("PUT", f"{path}/resize", disk="scsi0", size=f"{size}G")
        own = {"memory": memory, "tags": f"{role};prod", "ipconfig0": address, "sshkeys": key}
        call("PUT", f"{path}/config", scsi0=f"{call('GET', f'{path}/config')['scsi0']},{DISK}", **SETTINGS, **own)
        call("POST", f"{path}/status/start")
    for name, *_rest in DECLARED:
        vm(lab, name=name, wait_for_cloud_init=True)


def the_providers_variables(env):
    token = f"{env['PROXMOX_USER']}!{env['PROXMOX_TOKEN_ID']}={env['PROXMOX_TOKEN_SECRET']}"
    return dict.fromkeys(("PROXMOX_USER", "PROXMOX_TOKEN_ID", "PROXMOX_TOKEN_SECRET", "PROXMOX_PORT"), "") | {
        "PROXMOX_VE_ENDPOINT": f"https://{env['PROXMOX_HOST']}:{env['PROXMOX_PORT']}/",
        "PROXMOX_VE_API_TOKEN": token,
    }


def configs(lab):
    return {each["name"]: config_of(lab, each) | {"digest": None, "description": None} for each in guests(lab)}


def test_running_vms_are_imported_adopted_and_edited_without_a_restart(lab, tmp_path):
    as_terraform_does(lab)
    example, before, mark = Example("from-terraform", lab, tmp_path), configs(lab), len(lab.requests())
    example.env |= the_providers_variables(lab.env)

    example.follow("drawbridge.proxmox.import")
    example.follow("drawbridge.proxmox.plan -e provision_adopt=true")
    assert writes(lab, mark) == []
    example.follow("drawbridge.proxmox.up -e provision_adopt=true")
    example.follow("drawbridge.proxmox.plan -e plan_fail_on_drift=true")
    assert (len(writes(lab, mark)), configs(lab)) == (3, before)

    edited = example.follow("site.yml")
    assert [each.result["ping"] for each in edited.results if each.task == "Log in"] == ["pong"] * 3
    for name in ("web01", "web02"):
        before[name]["scsi0"] = before[name]["scsi0"].replace("size=20G", "size=30G")
    assert (len(writes(lab, mark)), configs(lab)) == (5, before)
    assert example.is_finished()
