"""Real Debian guests under OVMF on q35, cloned from a template that has its cloud-init drive on IDE."""

import os
from pathlib import Path

from lab import Lab
from lab.qemu.hypervisor import forwarded
from support.ansible import playbook
from support.fleet import UP, inventory

STATIC, LEASE = "192.0.2.41", "192.0.2.100"
LOOK = "ls -d /sys/firmware/efi; cat /sys/class/dmi/id/product_name /etc/note; readlink /sys/block/sr0"
INNER = "ip link add docker0 type bridge; ip address add 198.51.100.1/24 dev docker0; ip link set docker0 up"
BRIDGED = {
    "version": 2,
    "ethernets": {"port": {"match": {"name": "e*"}}},
    "bridges": {
        "lan": {"interfaces": ["port"], "macaddress": "02:00:00:00:00:42", "dhcp4": True, "parameters": {"stp": False}}
    },
}


def boot(address, cloud_init, **options):
    """The VM's addresses as `up` found them, after the checks that every such guest has to pass."""
    with Lab(image=Path(os.environ["GUEST_IMAGE"])) as lab:
        user_data = {"write_files": [{"path": "/etc/note", "content": "arrived\n"}], "bootcmd": [INNER]}
        login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "upgrade": False}
        vm = {"clone": "debian-13", "firmware": "ovmf", "machine": "q35", "efi_disk": {}, "timeout": 900, **options}
        vm["cloud_init"] = {**login, "user_data": user_data, **cloud_init}
        tasks = [
            {"name": "look", "ansible.builtin.raw": LOOK},
            {"name": "addresses", "ansible.builtin.debug": {"msg": "{{ provision_machine.addresses }}"}},
        ]
        plays = [{"import_playbook": UP}, {"hosts": "all", "gather_facts": False, "tasks": tasks}]
        fleet = inventory({"uefi": {"ansible_host": forwarded(address)}}, provision_vm=vm)
        run = playbook(lab.env, plays, inventory=fleet)
    assert run.rc == 0, run.output
    said = {each.task: each.result for each in run.results}
    efi, board, note, drive = said["look"]["stdout_lines"]
    assert (efi, note) == ("/sys/firmware/efi", "arrived")
    assert "Q35" in board
    assert "/virtio" in drive
    return said["addresses"]["msg"]


def test_snippets_arrive_and_the_address_is_found_on_a_bridge():
    assert boot(LEASE, {"network_data": BRIDGED}) == [LEASE]


def test_a_seed_iso_arrives_on_a_shared_controller():
    nics = [{"slot": "net0", "ip": f"{STATIC}/24", "gateway": "192.0.2.1"}]
    assert boot(STATIC, {"delivery": "iso"}, nics=nics, scsi_controller="virtio-scsi-pci") == [STATIC]
