"""A fleet that an earlier release brought up, in the hands of this one."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

from lab.windows import computer_accounts
from support.ansible import playbook, task
from support.mirror import QCOW2
from support.modules import guests, writes

FIRST_RELEASE = "537ddc8"
UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
IMAGE_URL, IMAGE_NAME = "http://127.0.0.1/noble.img", "noble-fe01854a-noble.qcow2"
WHO = {"hosts": "running", "gather_facts": False, "tasks": [{"name": "who", "raw": 'echo "$(id -un)@$(uname -n)"'}]}


@pytest.fixture
def first_release(tmp_path):
    """The environment in which Ansible runs that release."""
    archive = ["git", "archive", FIRST_RELEASE, "galaxy.yml", "meta", "playbooks", "plugins", "roles"]
    exported = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if exported.returncode:
        pytest.skip(f"It needs a clone with the commit {FIRST_RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(exported.stdout)) as files:
        files.extractall(tmp_path / "ansible_collections/drawbridge/proxmox", filter="data")
    return {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path)}


def linux(lab, node, cloud_init, **options):
    login = {"user": "ops", "password": "Gue5t pa$$word", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    return {"provision_vm": {"clone": "debian-13", "node": node, "cloud_init": login | cloud_init, **options}}


def windows(lab):
    return {
        "provision_vm": {
            "clone": "windows-2025",
            "nics": [{"slot": "net0", "ip": "127.20.0.21/16", "gateway": "127.20.0.1"}],
            "cloud_init": {"dns_servers": [lab.env["LAB_DC_ADDRESS"]], "password": "Adm1n-secret-word"},
        },
        "windows_bootstrap_admin_password": "Adm1n-secret-word",
        "domain_join_domain": lab.env["LAB_DOMAIN"],
        "domain_join_user": lab.env["LAB_DOMAIN_ADMIN_USER"],
        "domain_join_password": lab.env["LAB_DOMAIN_ADMIN_PASSWORD"],
    }


def fleet(lab, **variables):
    # The keys are not in the order of the alphabet.
    data = {"user_data": {"timezone": "UTC", "packages": ["nginx"]}, "vendor_data": {"locale": "C.UTF-8"}}
    data_disk = {"slot": "scsi1", "size": 1, "storage": "local-lvm"}
    running = {
        "snippets": linux(lab, "pve1", data, tags=["Web", "prod"], disks=[data_disk]),
        "iso": linux(lab, "pve2", {**data, "delivery": "iso", "reprovision": "2"}),
        "Plain": linux(lab, "pve3", {}, agent=False, nics=[{"slot": "net0", "ip": "127.20.0.50/16"}]),
    }
    others = {"app01": windows(lab), "cold": {"provision_vm": {"clone": "noble", "state": "present"}}}
    shared = {"cloud_templates": {"noble": {"url": IMAGE_URL}}, **variables}
    return {"all": {"vars": shared, "hosts": others, "children": {"running": {"hosts": running}}}}


def stored(lab):
    return {path: path.read_bytes() for top in ("nodes", "shared") for path in lab.dir.glob(f"{top}/**/drawbridge-*")}


def test_the_first_release_s_fleet_is_unchanged_for_up_and_removed_whole_by_down(windows_lab, first_release, tmp_path):
    lab = windows_lab
    plays = [{"ansible.builtin.import_playbook": UP}, WHO]

    def run(plays, inventory, *args, env=None):
        done = playbook(lab.env | (env or {}), plays, "--forks=6", *args, inventory=inventory)
        assert done.rc == 0, done.output
        return done

    # The nodes reach no web server, so they already have the image.
    (tmp_path / IMAGE_NAME).write_bytes(QCOW2)
    assert task(lab.env, "image", src=str(tmp_path / IMAGE_NAME), node="pve1", storage="local")["changed"]
    # Only that release runs without an owner.
    run(plays, fleet(lab), env=first_release)
    files, mark, owned = stored(lab), len(lab.requests()), fleet(lab, provision_owner="drawbridge")
    assert len(files) == 4 and [account["sAMAccountName"] for account in computer_accounts(lab)] == ["APP01$"]

    again = run(plays, owned)
    assert [(each.host, each.task) for each in again.results if each.status == "changed" and each.task != "who"] == []
    assert [request for request in writes(lab, mark) if not request.endswith("/agent/exec")] == []
    answers = {each.result["stdout"].strip().lower() for each in again.results if each.task == "who"}
    assert (answers, stored(lab)) == ({"ops@snippets", "ops@iso", "ops@plain"}, files)

    run(DOWN, owned, "-e", "confirm=true")
    assert ([each["name"] for each in guests(lab)], stored(lab), computer_accounts(lab)) == (["noble"], {}, [])
    left = lab.cluster.call("GET", "/nodes/pve1/storage/local-lvm/content")
    assert [entry["volid"] for entry in left if ":vm-" in entry["volid"] and "cloudinit" not in entry["volid"]] == []
