"""User-data on its way from Ansible to a guest, and guests that have no cloud-init."""

import pytest
import yaml

from lab.pve.qemu import read_seed_iso
from support.ansible import playbook
from support.modules import config_of, guests, vm, vm_failure

IGNITION = '{"ignition": {"version": "3.4.0"}}'
WAITS = {"state": "started", "wait_for_address": "auto", "wait_for_cloud_init": True, "timeout": 20}
BINARY = "{write_files: [{path: /a, content: !!binary /wD+gA==}]}"
DEEP = "{a: " * 300 + "1" + "}" * 300


@pytest.fixture(scope="module")
def lab(shared_lab):
    shared_lab.cluster.set_timing(agent_ping=0.01, task=0)
    shared_lab.cluster.add_template("flatcar")
    return shared_lab


def drive(lab, made):
    """The files of Proxmox's drive, or of the seed ISO."""
    config = config_of(lab, made)
    isos = [value.split(",")[0].partition(":")[2] for value in map(str, config.values()) if ":iso/" in value]
    if not isos:
        return lab.cluster.state.vms.get(made["vmid"])["cloud_init_files"]
    return read_seed_iso(next((lab.dir / "shared").rglob(isos[0].removeprefix("iso/"))))


@pytest.mark.parametrize(("part", "delivery"), [("user", "iso"), ("vendor", "snippet")])
def test_an_ignition_guest_gets_its_config_and_is_waited_for_in_every_run(lab, part, delivery):
    name, address = f"ignited-{part}", f"127.20.0.{60 + len(part)}"
    cloud_init = {f"{part}_data": IGNITION, "delivery": delivery, "user": "ops"}
    task = {"name": name, "clone": "flatcar", "nics": [{"slot": "net0", "ip": f"{address}/16"}], **WAITS}
    made = vm(lab, **task, cloud_init=cloud_init)
    assert drive(lab, made)[f"{part}-data"] == IGNITION and "is for Ignition" in made["warnings"][0]
    assert (made["addresses"], made["host_key_trust"]) == ([address], "agent")
    again = vm(lab, **task, cloud_init=cloud_init)
    assert (again["changed"], again["warnings"], again["host_keys"]) == (False, [], made["host_keys"])
    since = len(lab.requests())
    # As in a roll, which gives no data.
    assert vm(lab, name=name, **{**WAITS, "state": "restarted"})["host_keys"] == made["host_keys"]
    assert sum("file-read" in each["path"] for each in lab.requests()[since:]) < 12


def test_an_image_without_cloud_init_is_known_by_its_system(lab):
    made = vm(lab, name="bare", clone="flatcar", cloud_init={"ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}, **WAITS)
    assert (made["host_key_trust"], made["warnings"]) == ("agent", [])


def test_a_static_address_that_the_image_does_not_take_is_a_warning(lab):
    # A guest with cloud-init keeps its first address too, as long as its instance id stays.
    task = {"name": "leased", "clone": "debian-13", "cloud_init": {"user_data": IGNITION, "delivery": "iso"}, **WAITS}
    [leased] = vm(lab, **task)["addresses"]
    moved = vm(lab, **{**task, "state": "restarted", "timeout": 2}, nics=[{"slot": "net0", "ip": "127.20.0.70/16"}])
    assert moved["addresses"] == [leased] and any("not 127.20.0.70" in each for each in moved["warnings"])


def test_talos_has_no_host_key_to_wait_for(lab):
    cloud_init = {"user_data": "version: v1alpha1\nmachine: {type: worker}\n", "delivery": "iso"}
    made = vm(lab, name="talos", clone="debian-13", cloud_init=cloud_init, **WAITS)
    assert (made["host_key_trust"], made["warnings"]) == ("none", [])
    assert vm(lab, name="talos", **{**WAITS, "state": "restarted"})["host_key_trust"] == "none"


@pytest.mark.parametrize("delivery", ["snippet", "iso"])
def test_data_past_a_limit_is_refused_before_any_request(lab, delivery):
    since, cloud_init = len(lab.requests()), {"user_data": "a: b\n" * 400_000, "delivery": delivery}
    assert vm_failure(lab, name="big", clone="debian-13", cloud_init=cloud_init)["code"] == "user_data_too_large"
    assert lab.requests()[since:] == []
    assert not vm(lab, name="big", state="absent", cloud_init=cloud_init)["changed"]


def test_bytes_and_limits_through_ansible(lab, tmp_path):
    (tmp_path / "hosts.yml").write_text(f"""
all:
  hosts:
    layered: {{provision_vm__a: {{cloud_init: {{user_data: {BINARY} }} }} }}
    deep: {{provision_vm__a: {{cloud_init: {{user_data: {"{a: " * 65}1{"}" * 65} }} }} }}
  vars:
    provision_owner: lab
    provision_wait: false
    provision_vm: {{clone: debian-13, cloud_init: {{delivery: iso, user_data: {{packages: [a]}} }} }}
""")
    task = "drawbridge.proxmox.vm: {name: %s, clone: debian-13, cloud_init: {delivery: iso, user_data: %s}}"
    (tmp_path / "play.yml").write_text(f"""
- hosts: all
  gather_facts: false
  roles: [drawbridge.proxmox.provision]
- hosts: localhost
  gather_facts: false
  ignore_errors: true
  tasks:
  - {task % ("inside", BINARY)}
  - {task % ("apart", BINARY)}
    vars: {{proxmox_in_process: false}}
  - {task % ("written", DEEP)}
  - {task % ("named", '"{{ deep }}"')}
    vars: {{deep: {DEEP} }}
""")
    run = playbook(lab.env, tmp_path / "play.yml", inventory=tmp_path / "hosts.yml")
    codes = [each.result["code"] for each in run.results if "code" in each.result]
    assert codes == ["user_data_too_deep"] * 3, run.output
    made = {each["name"]: each for each in guests(lab)}
    for name in ("layered", "inside", "apart"):
        assert yaml.safe_load(drive(lab, made[name])["user-data"])["write_files"][0]["content"] == b"\xff\0\xfe\x80"
