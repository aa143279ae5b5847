"""The playbook rebuild on a real Debian guest."""

import json
import os
from pathlib import Path

from lab import Lab
from lab.qemu.hypervisor import forwarded
from support.ansible import playbook
from support.fleet import UP, inventory
from support.modules import vm

ADDRESS = "192.0.2.31"
# The user-data runs again on the new disk, and so must not format a disk that has a file system.
MOUNT = (
    "blkid /dev/vdb || mke2fs -q -t ext4 /dev/vdb; mkdir -p /srv/data; mount /dev/vdb /srv/data; chown ops /srv/data"
)


def test_a_file_on_the_data_disk_survives_and_one_on_the_boot_disk_does_not(tmp_path):
    before, after = tmp_path / "before.yml", tmp_path / "after.yml"
    write = "echo kept >/srv/data/file && echo lost >file && sync && ls /srv/data/file file"
    before.write_text(json.dumps([{"name": "write", "ansible.builtin.raw": write}]))
    after.write_text(
        json.dumps([{"name": "read", "ansible.builtin.raw": "cat /srv/data/file; test -e file || echo gone"}])
    )
    with Lab(image=Path(os.environ["GUEST_IMAGE"])) as lab:
        vm(lab, name="debian-next", clone="debian-13", state="template", full_clone=True)
        login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "upgrade": False}
        options = {
            "clone": "{{ template }}",
            "timeout": 900,
            "disks": [{"slot": "scsi1", "size": "1G"}],
            "nics": [{"slot": "net0", "ip": f"{ADDRESS}/24", "gateway": "192.0.2.1"}],
            "cloud_init": {**login, "user_data": {"runcmd": [MOUNT]}},
        }
        hosts = {"db": {"ansible_host": forwarded(ADDRESS), "roll_before": str(before), "roll_after": str(after)}}
        fleet = inventory(hosts, provision_vm=options)
        made = playbook(lab.env, UP, "-e", "template=debian-13", inventory=fleet)
        assert made.rc == 0, made.output
        run = playbook(
            lab.env, "drawbridge.proxmox.rebuild", "-e", "template=debian-next confirm=true", inventory=fleet
        )
    assert run.rc == 0, run.output
    said = {each.task: each.result["stdout"].split() for each in run.results if each.task in ("write", "read")}
    assert said == {"write": ["/srv/data/file", "file"], "read": ["kept", "gone"]}
